"""The SDK refuses a whole result for one bad item. Here a bad item costs only itself."""

from collections.abc import Callable
from typing import Any

from mcp_types.methods import validate_server_result
from pydantic import ValidationError

from mcphost.content import text_block
from mcphost.data import Json, dumps

_ITEMS = {
    "tools/list": ("tools", "tool"),
    "resources/list": ("resources", "resource"),
    "resources/templates/list": ("resourceTemplates", "resource template"),
    "resources/read": ("contents", "part of a resource"),
    "prompts/list": ("prompts", "prompt"),
    "prompts/get": ("messages", "prompt message"),
    "tools/call": ("content", "part of a result"),
}
# The spec tells clients to assume these where a server leaves them out.
_DEFAULTS = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}


def repair(method: str, version: str, result: Json, warn: Callable[[str], None]) -> Json:
    def fault(candidate: Json) -> str | None:
        try:
            validate_server_result(method, version, candidate)
        except ValidationError as error:
            return first_fault(error)
        return None

    if method not in _ITEMS or result.get("resultType", "complete") != "complete" or not fault(result):
        return result
    key, noun = _ITEMS[method]
    result = _DEFAULTS | {name: value for name, value in result.items() if value is not None}
    items = result.get(key, [])
    if not isinstance(items, list) or fault(result | {key: []}):
        return result
    kept: list[Any] = []
    for item in items:
        if not (reason := fault(_DEFAULTS | {key: [item]})):
            kept.append(item)
        elif method == "tools/call":
            kind = item.get("type") if isinstance(item, dict) else None
            warn(f"sent content of type {dumps(kind)} that is not valid MCP. It is passed on as text")
            kept.append(text_block(f"[unsupported content] {dumps(item)}"))
        else:
            name = f" {dumps(item['name'])}" if isinstance(item, dict) and "name" in item else ""
            warn(f"lists an invalid {noun}{name}, which is left out ({reason})")
    return result | {key: kept}


def first_fault(error: ValidationError) -> str:
    detail = error.errors(include_input=False)[0]
    return f"{'.'.join(map(str, detail['loc'][-2:]))}: {detail['msg']}"

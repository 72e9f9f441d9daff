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
    if method not in _ITEMS or result.get("resultType", "complete") != "complete":
        return result
    if not _fault(method, version, result):
        return result

    key, noun = _ITEMS[method]
    result = _DEFAULTS | {name: value for name, value in result.items() if value is not None}
    items = result.get(key, [])
    if not isinstance(items, list) or _fault(method, version, result | {key: []}):
        return result  # the fault is not in an item

    kept = []
    for item in items:
        fault = _fault(method, version, _DEFAULTS | {key: [item]})
        if not fault:
            kept.append(item)
        elif method == "tools/call":
            warn(f"sent content of type {_type_of(item)} that is not valid MCP. It is passed on as text")
            kept.append(text_block(f"[unsupported content] {dumps(item)}"))
        else:
            warn(f"lists an invalid {_describe(noun, item)}, which is left out ({fault})")
    return result | {key: kept}


def _fault(method: str, version: str, result: Json) -> str | None:
    try:
        validate_server_result(method, version, result)
    except ValidationError as error:
        return first_fault(error)
    return None


def _type_of(item: Any) -> str:
    if isinstance(item, dict):
        return dumps(item.get("type"))
    return "null"


def _describe(noun: str, item: Any) -> str:
    if isinstance(item, dict) and "name" in item:
        return f"{noun} {dumps(item['name'])}"
    return noun


def first_fault(error: ValidationError) -> str:
    detail = error.errors(include_input=False)[0]
    place = ".".join(str(key) for key in detail["loc"][-2:])
    return f"{place}: {detail['msg']}"

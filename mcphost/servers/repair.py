"""The SDK refuses a whole result for one bad item. Here a bad item costs only itself."""

from collections.abc import Callable
from typing import Any

from mcp_types.methods import validate_server_result
from pydantic import ValidationError

from mcphost.content import text_block
from mcphost.content.blobs import declared_blob
from mcphost.content.results import Content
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
    if method == "initialize" and not result.get("capabilities"):
        return result | {"capabilities": {}}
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
        if method == "tools/list":
            item = _mended_tool(item, version)
        fault = _item_fault(method, version, item)
        if not fault:
            kept.append(item)
        elif method == "tools/call":
            warn(f"sent content of type {_type_of(item)} that is not valid MCP. It is passed on all the same")
            kept.append(_as_valid_block(item))
        else:
            warn(f"lists an invalid {_describe(noun, item)}, which is left out ({fault})")
    return result | {key: kept}


def _mended_tool(tool: Any, version: str) -> Any:
    """The tool without the slips that leave no doubt about how to call it."""
    if not isinstance(tool, dict) or not _item_fault("tools/list", version, tool):
        return tool
    mended = tool | {"inputSchema": _mended_schema(tool.get("inputSchema") or {})}
    if _item_fault("tools/list", version, mended):
        mended.pop("outputSchema", None)  # older revisions want an object at its root, and no call depends on it
    return mended


def _mended_schema(schema: Any) -> Any:
    """Arguments are always an object, whether or not the schema says so."""
    if not isinstance(schema, dict):
        return schema
    declared = schema.get("type") or ["object"]
    if not isinstance(declared, list):
        declared = [declared]
    if "object" not in declared:
        return schema
    mended = schema | {"type": "object"}
    for keyword in ("properties", "required"):
        if not mended.get(keyword):  # PHP writes an empty object as [], and Go an empty list as null
            mended.pop(keyword, None)
    return mended


def _as_valid_block(item: Any) -> Json:
    blob = declared_blob(item)
    if blob:
        return {"type": "resource", "resource": {"uri": "about:blank", "mimeType": blob.mime_type, "blob": blob.data}}
    without_base64 = Content({"structuredContent": item}).parts()
    return text_block(" ".join(["[unsupported content]", *without_base64]))


def _item_fault(method: str, version: str, item: Any) -> str | None:
    key, _ = _ITEMS[method]
    return _fault(method, version, _DEFAULTS | {key: [item]})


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

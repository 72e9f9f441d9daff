"""An answer's schema in the subset that structured output takes. The answer is still checked against the original."""

from typing import Any

from mcphost.data import Json

_KEPT = {"type", "title", "description", "enum", "const", "required", "$ref"}
# The API refuses most of these, and leaving them out only admits more.
_LEFT_OUT = {
    *("$schema", "$id", "$comment", "default", "examples"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "pattern", "format"),
    *("minItems", "maxItems", "uniqueItems"),
}
_SCHEMAS_BY_NAME = {"properties", "$defs", "definitions"}
_SAYS_WHAT_IT_IS = {"type", "enum", "const", "anyOf", "$ref"}


class _InexpressibleError(Exception):
    """Held to the subset, the model could not write some answer that the schema asks for."""


def output_format(schema: Json) -> Json | None:
    """None for a schema that the subset cannot express."""
    try:
        return {"type": "json_schema", "schema": _convert(schema)}
    except _InexpressibleError:
        return None


def _convert(node: Any) -> Json:
    if not isinstance(node, dict) or _SAYS_WHAT_IT_IS.isdisjoint(node):
        raise _InexpressibleError
    converted: Json = {}
    for keyword, value in node.items():
        if keyword in _KEPT:
            converted[keyword] = value
        elif keyword in _SCHEMAS_BY_NAME:
            converted[keyword] = {name: _convert(inner) for name, inner in value.items()}
        elif keyword == "anyOf":
            converted[keyword] = [_convert(option) for option in value]
        elif keyword == "items":
            converted[keyword] = _convert(value)
        elif keyword == "additionalProperties" and value is False:
            converted[keyword] = False
        elif keyword not in _LEFT_OUT:
            raise _InexpressibleError
    if _may_be(node, "array") and "items" not in node:
        raise _InexpressibleError
    if _may_be(node, "object"):
        _close(converted)
    return converted


def _may_be(node: Json, kind: str) -> bool:
    types = node.get("type", [])
    if isinstance(types, str):
        return types == kind
    return kind in types


def _close(node: Json) -> None:
    """The API takes only objects that name all of their properties."""
    named = set(node.get("properties", ()))
    if not named or not named.issuperset(node.get("required", ())):
        raise _InexpressibleError
    node["additionalProperties"] = False

"""Gemini's subset of JSON Schema, and the way round what it cannot say.

The subset has no type lists, no enums but of strings, no value without a type and no `additionalProperties`, so Gemini
answers `{}` for a free-form object. Such an object gets one more property, in which the model writes JSON text, and
`unpacked` turns that back before anything else sees the call. A bare string would not do: it could not be told from a
real one where either is allowed, and it cannot stand at the root.
"""

from typing import Any

from msgspec import structs

from mcphost.data import Json, dumps, loads
from mcphost.models.merging import ANNOTATIONS
from mcphost.schema.shape import JSON_TYPES
from mcphost.steps import ToolRequest

JSON_TEXT = "mcphost_json"

_BOUNDS = {
    "string": ("minLength", "maxLength"),
    "number": ("minimum", "maximum"),
    "integer": ("minimum", "maximum"),
    "array": ("minItems", "maxItems"),
}


def parameters(copy: Json) -> Json:
    """The copy that other providers get, in Gemini's subset."""
    return _object(copy)


def unpacked(request: ToolRequest) -> ToolRequest:
    """`request` with its JSON text turned back. Text that cannot be read makes the call malformed."""
    try:
        arguments = loads(dumps(_unpack(request.arguments)))  # the text and its place may be too deep together
    except ValueError:
        arguments = None
    if isinstance(arguments, dict):
        return structs.replace(request, arguments=arguments)
    return structs.replace(request, arguments={}, malformed=dumps(request.arguments))


def _unpack(value: Any) -> Any:
    if isinstance(value, list):
        return [_unpack(item) for item in value]
    if not isinstance(value, dict):
        return value
    named = {name: _unpack(item) for name, item in value.items() if name != JSON_TEXT}
    written = value.get(JSON_TEXT)
    if written in (None, ""):
        return named
    if isinstance(written, str):
        written = loads(written)
    if not named:
        return written
    if not isinstance(written, dict):
        raise ValueError("other properties must be an object")
    if any(named[name] != written[name] for name in named.keys() & written.keys()):
        raise ValueError("a property has two values")
    return named | written


def _convert(node: Json) -> Json:
    options = _options(node)
    nullable = {"type": "null"} in options
    options = [option for option in options if option != {"type": "null"}]
    if not options:
        options = [{"type": "string", "description": "Always null"}]
    if nullable:  # it has a meaning only beside a type
        options[0]["nullable"] = True
    if len(options) == 1:
        return options[0] | _annotations(node)
    return {"anyOf": options} | _annotations(node)


def _options(node: Json) -> list[Json]:
    """One schema for each type that `node` admits."""
    if "anyOf" in node:
        return _options_of_a_union(node["anyOf"])
    types = _types(node)
    if not types:
        return _options_of_an_untyped_value(node)
    return [_of_type(name, node) for name in types]


def _options_of_a_union(members: list[Json]) -> list[Json]:
    options: list[Json] = []
    for member in members:
        own = _options(member)
        if own[0]["type"] != "null":
            own[0] |= _annotations(member)
        options += [option for option in own if option not in options]
    return options


def _options_of_an_untyped_value(node: Json) -> list[Json]:
    options = []
    if "items" in node:
        options.append(_of_type("array", node))
    holder = _object(node)
    holder["properties"][JSON_TEXT] = _text("For an object or an array: the whole value, as JSON text")
    holder.pop("required", None)  # or the text could not stand alone
    options.append(holder)
    return options + [{"type": name} for name in ("string", "number", "boolean", "null")]


def _types(node: Json) -> list[str]:
    declared = node.get("type")
    if isinstance(declared, str):
        return [declared]
    if declared:
        return list(declared)
    return list(dict.fromkeys(JSON_TYPES.get(type(value), "null") for value in node.get("enum", ())))


def _of_type(name: str, node: Json) -> Json:
    if name == "object":
        return _inner_object(node)
    schema: Json = {"type": name}
    schema |= {key: node[key] for key in _BOUNDS.get(name, ()) if key in node}
    if name == "array":
        schema["items"] = _convert(node.get("items", {}))
    if name == "string" and _string_choices(node):
        schema["enum"] = _string_choices(node)
    return schema


def _object(node: Json) -> Json:
    properties = {name: _convert(schema) for name, schema in node.get("properties", {}).items()}
    others = node.get("additionalProperties", "properties" not in node)
    if others:
        properties[JSON_TEXT] = _text(_about_others(others, has_named=bool(properties)))
    schema: Json = {"type": "object", "properties": properties}
    if "required" in node:
        schema["required"] = node["required"]
    return schema


def _inner_object(node: Json) -> Json:
    schema = _object(node)
    if not schema["properties"]:  # Gemini refuses that, except at the root
        schema["properties"][JSON_TEXT] = _text("Leave this out")
    return schema


def _about_others(others: Json | bool, *, has_named: bool) -> str:
    about = 'This object, as JSON text such as {"key": "value"}'
    if has_named:
        about = 'Any other properties, as JSON text such as {"key": "value"}'
    if isinstance(others, dict):
        about += f". Each value has the schema {dumps(others)}"
    return about


def _text(description: str) -> Json:
    return {"type": "string", "description": description}


def _string_choices(node: Json) -> list[str]:
    return [value for value in node.get("enum", ()) if isinstance(value, str)]


def _annotations(node: Json) -> Json:
    """An enum of anything but strings goes into the description."""
    annotations = {key: node[key] for key in ANNOTATIONS if key in node}
    if node.get("enum", []) != _string_choices(node):
        annotations["description"] = f"{node.get('description', '')} (one of {dumps(node['enum'])})".strip()
    return annotations

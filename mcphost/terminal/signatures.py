"""A tool's arguments, written the way a programmer reads them."""

from mcphost.data import Json, dumps
from mcphost.schema.shape import branches, defaults, enum_values, follow, properties, types
from mcphost.text import shorten
from mcphost.tools import Tool

_MOST_CHOICES = 6


def signature(tool: Tool) -> str:
    schema = tool.schema
    required = required_names(schema)
    fields = []
    for name, field in properties(schema).items():
        fields.append(f"{marked(name, required=name in required)}: {_type(field, schema)}")
    return f"{tool.name}({', '.join(fields)})"


def marked(name: str, *, required: bool) -> str:
    if required:
        return name
    return f"{name}?"


def required_names(schema: Json) -> list[str]:
    """One that has a default can be left out, whatever the schema says."""
    filled = defaults(schema)
    return [name for name in follow(schema, schema).get("required") or () if name not in filled]


def argument_rows(schema: Json) -> list[tuple[str, str, str, str]]:
    """Each argument's name and type, whether it is needed, and what it is for."""
    required = required_names(schema)
    rows = []
    for name, written in properties(schema).items():
        field = follow(written, schema)
        need = ""
        if name in required:
            need = "required"
        elif "default" in field:
            need = f"default {dumps(field['default'])}"
        rows.append((name, _type(written, schema), need, f"{field.get('description', '')} {_shape(field, schema)}"))
    return rows


def _shape(field: Json, root: Json) -> str:
    """The fields of an object, or of a list's objects."""
    inner = properties(field.get("items", field), root)
    if not inner:
        return ""
    listed = ", ".join(f"{name}: {_type(part, root)}" for name, part in inner.items())
    return shorten(f"{{{listed}}}", 400)


def _type(field: Json, root: Json) -> str:
    choices = enum_values(field, root)
    if 0 < len(choices) <= _MOST_CHOICES:
        return "|".join(map(dumps, choices))
    names = []
    for kind in types(field, root):
        if kind == "array":
            names.append(_list_type(field, root))
        elif kind != "null":
            names.append(kind)
    return "|".join(names) or "any"


def _list_type(field: Json, root: Json) -> str:
    for branch in branches(field, root):
        if "items" in branch:
            kinds = types(branch["items"], root)
            if len(kinds) == 1:
                return f"{kinds[0]}[]"
            break
    return "array"

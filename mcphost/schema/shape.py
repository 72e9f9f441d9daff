"""Reading a JSON Schema: its references, branches, properties and types."""

from typing import Any
from urllib.parse import unquote

from mcphost.data import Json

_MOST_REFERENCES = 32  # in a chain, which may be a cycle
JSON_TYPES = {
    bool: "boolean",
    int: "integer",
    float: "number",
    list: "array",
    dict: "object",
    type(None): "null",
    str: "string",
}


def follow(node: Any, root: Json) -> Json:
    """`node` with a `$ref` into `root` followed. A reference that leads nowhere gives the open schema."""
    for _ in range(_MOST_REFERENCES):
        if not isinstance(node, dict):
            break
        reference = node.get("$ref")
        if not isinstance(reference, str):
            return node
        siblings = {key: value for key, value in node.items() if key != "$ref"}
        node = look_up(reference, root) | siblings
    return {}


def look_up(reference: str, root: Json) -> Json:
    """The schema that a JSON Pointer into `root` names, or the open schema."""
    if reference != "#" and not reference.startswith("#/"):
        return {}
    target: Any = root
    for part in unquote(reference).split("/")[1:]:
        if isinstance(target, list):
            target = {str(index): item for index, item in enumerate(target)}
        if not isinstance(target, dict):
            return {}
        key = part.replace("~1", "/").replace("~0", "~")
        target = target.get(key)
    if isinstance(target, dict):
        return target
    return {}


def branches(node: Any, root: Json) -> list[Json]:
    """`node` and every schema that it combines through `anyOf`, `oneOf` and `allOf`."""
    found = [follow(node, root)]
    opened: set[int] = set()  # a union may refer to itself, or be reached in many ways
    for schema in found:
        for key in ("anyOf", "oneOf", "allOf"):
            members = schema.get(key)
            if isinstance(members, list) and id(members) not in opened:
                opened.add(id(members))
                found.extend(follow(member, root) for member in members)
    return found


def properties(node: Any, root: Json | None = None) -> Json:
    """The properties of an object's schema, from all of its branches."""
    if root is None:
        root = node
    choices: dict[str, list[Any]] = {}
    for branch in branches(node, root):
        declared = branch.get("properties")
        if not isinstance(declared, dict):
            continue
        for name, schema in declared.items():
            schemas = choices.setdefault(name, [])
            if schema not in schemas:
                schemas.append(schema)
    return {name: _any_of(schemas) for name, schemas in choices.items()}


def _any_of(schemas: list[Any]) -> Any:
    if len(schemas) == 1:
        return schemas[0]
    return {"anyOf": schemas}


def types(node: Any, root: Json) -> list[str]:
    """The JSON types that a schema names. Empty where it names none."""
    names: list[str] = []
    for branch in branches(node, root):
        names += _own_types(branch)
    return list(dict.fromkeys(names))


def _own_types(schema: Json) -> list[str]:
    """Those that it declares, or else those of the values that it allows."""
    declared = schema.get("type", [])
    values = schema.get("enum")
    if "const" in schema:
        values = [schema["const"]]
    if not declared and isinstance(values, list):
        return [JSON_TYPES[type(value)] for value in values]
    if isinstance(declared, list):
        return [str(name) for name in declared]
    return [str(declared)]


def enum_values(node: Any, root: Json) -> list[Any]:
    values: list[Any] = []
    for branch in branches(node, root):
        values += branch.get("enum") or ()
    return values


def defaults(schema: Json) -> Json:
    fields = {key: follow(field, schema) for key, field in properties(schema).items()}
    return {key: field["default"] for key, field in fields.items() if field.get("default") is not None}


def with_defaults(arguments: Json, schema: Json) -> Json:
    """As the server will take them: it uses its default for an argument that is left out or null."""
    left_out = {key: value for key, value in defaults(schema).items() if arguments.get(key) is None}
    return arguments | left_out


def secret_properties(schema: Json) -> set[str]:
    """The names of the properties, at any depth, that the schema marks as secret."""
    names: set[str] = set()
    nodes: list[Any] = [schema]
    for node in nodes:
        if isinstance(node, list):
            nodes.extend(node)
        if not isinstance(node, dict):
            continue
        nodes.extend(node.values())
        declared = node.get("properties")
        if isinstance(declared, dict):
            names.update(name for name, field in declared.items() if is_marked_secret(field, schema))
    return names


def is_marked_secret(node: Any, root: Json) -> bool:
    """As pydantic marks a SecretStr, and OpenAPI a password."""
    return any(branch.get("writeOnly") is True or branch.get("format") == "password" for branch in branches(node, root))

"""Checking values against a JSON Schema, and reading text as the type that a schema wants."""

import shlex
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import jsonschema_rs

from mcphost.errors import UsageError
from mcphost.util.data import Json, dumps, loads
from mcphost.util.text import shorten, suggest

_MAX_UNFOLDED = 1_000_000
_JSON_TYPES = {
    bool: {"boolean"},
    int: {"integer", "number"},
    float: {"number"},
    list: {"array"},
    dict: {"object"},
    type(None): {"null"},
    str: {"string"},
}


@lru_cache(maxsize=256)
def _validator(schema: str, formats: bool) -> jsonschema_rs.Validator | str:
    """A validator, or why there is none. It is offline, because a server's `$ref` could name any address."""
    try:
        if '"$ref"' in schema and _unfolded_size(loads(schema)) > _MAX_UNFOLDED:
            return f"its references unfold to over {_MAX_UNFOLDED:,} parts"
        return jsonschema_rs.validator_for(schema, validate_formats=formats, offline=True)
    except (ValueError, RecursionError, jsonschema_rs.ReferencingError) as error:
        return str(error).partition("\n")[0]


def _unfolded_size(root: Json) -> int:
    """A few references that each use the next one twice would keep a validator busy for years."""
    sizes: dict[str, int] = {}

    def size(node: Any) -> int:
        if not isinstance(node, dict):
            return sum(map(size, node)) if isinstance(node, list) else 0
        if isinstance(ref := node.get("$ref"), str) and ref not in sizes:
            sizes[ref] = 0  # what a cycle adds
            sizes[ref] = size(follow({"$ref": ref}, root))
        inner = [value for key, value in node.items() if key not in ("$defs", "definitions")]
        return 1 + size(inner) + (sizes[ref] if isinstance(ref, str) else 0)

    return size(root)


def schema_fault(schema: Json) -> str | None:
    validator = _validator(dumps(schema), False)
    return validator if isinstance(validator, str) else None


def problems(schema: Json, value: Any, *, formats: bool = False) -> str:
    """What is wrong with `value`, or "". A schema that cannot be read leaves the judging to its server."""
    validator = _validator(dumps(schema), formats)
    if isinstance(validator, str):
        return ""
    found = []
    for error, _ in zip(validator.iter_errors(value), range(5), strict=False):
        where = ".".join(map(str, error.instance_path))
        message = error.message if len(error.message) < 300 else f"{error.message[:100]}…{error.message[-150:]}"
        found.append(f"{where}: {message}" if where else message)
    return "; ".join(found)


def follow(node: Any, root: Json) -> Json:
    """`node` with a `$ref` into `root` followed. A reference that leads nowhere gives the open schema."""
    for _ in range(32):
        if not isinstance(node, dict):
            break
        if not isinstance(ref := node.get("$ref"), str):
            return node
        target: Any = root if ref == "#" or ref.startswith("#/") else None
        for part in ref.split("/")[1:]:
            key = part.replace("~1", "/").replace("~0", "~")
            if isinstance(target, list):
                target = {str(index): item for index, item in enumerate(target)}
            target = target.get(key) if isinstance(target, dict) else None
        node = (target if isinstance(target, dict) else {}) | {k: v for k, v in node.items() if k != "$ref"}
    return {}


def branches(node: Any, root: Json) -> list[Json]:
    """`node` and every schema that it combines through `anyOf`, `oneOf` and `allOf`."""
    found = [follow(node, root)]
    for schema in found:
        for key in ("anyOf", "oneOf", "allOf"):
            if isinstance(schema.get(key), list) and len(found) < 100:  # a union may refer to itself
                found.extend(follow(branch, root) for branch in schema[key])
    return found


def properties(node: Any, root: Json | None = None) -> Json:
    """The properties of an object's schema, from all of its branches."""
    merged: Json = {}
    for branch in branches(node, node if root is None else root):
        for name, schema in branch["properties"].items() if isinstance(branch.get("properties"), dict) else ():
            merged[name] = {"anyOf": [merged[name], schema]} if merged.get(name, schema) != schema else schema
    return merged


def types(node: Any, root: Json) -> list[str]:
    """The JSON types that a schema names. Empty where it names none."""
    names: list[str] = []
    for branch in branches(node, root):
        declared = branch.get("type", [])
        values = [branch["const"]] if "const" in branch else branch.get("enum")
        if not declared and isinstance(values, list):
            declared = [min(_JSON_TYPES[type(value)]) for value in values]
        names += map(str, declared if isinstance(declared, list) else [declared])
    return list(dict.fromkeys(names))


def enum_values(node: Any, root: Json) -> list[Any]:
    return [value for branch in branches(node, root) for value in branch.get("enum") or ()]


def coerce(value: Any, node: Any, root: Json) -> Any:
    """Read strings inside `value` as JSON, only where the schema rules out a string."""
    if isinstance(value, str) and (wanted := types(node, root)) and "string" not in wanted:
        try:
            value = loads(value.strip().lower() if value.strip().lower() in ("true", "false") else value)
        except ValueError:
            return value
    if isinstance(value, dict):
        known = properties(node, root)
        return {key: coerce(item, known[key], root) if key in known else item for key, item in value.items()}
    if isinstance(value, list):
        items = [branch["items"] for branch in branches(node, root) if "items" in branch]
        return [coerce(item, items[0], root) for item in value] if len(items) == 1 else value
    return value


def _without_blanks(arguments: Json, schema: Json) -> Json:
    """Without the nulls that can only mean "not given"."""
    if None not in arguments.values():
        return arguments
    typed = {key for key, field in properties(schema).items() if "null" not in (types(field, schema) or ["null"])}
    return {key: value for key, value in arguments.items() if value is not None or key not in typed}


def defaults(schema: Json) -> Json:
    fields = {key: follow(field, schema) for key, field in properties(schema).items()}
    return {key: field["default"] for key, field in fields.items() if field.get("default") is not None}


def argument_problems(schema: Json, arguments: Json) -> str:
    """The spec allows null for an optional argument, and some servers require one that has a default. Both pass."""
    given = _without_blanks(arguments, schema)
    return problems(schema, given) and problems(schema, defaults(schema) | given)


def tidied(arguments: Json, schema: Json) -> Json:
    """A model's arguments as it meant them."""
    return _without_blanks(coerce(arguments, schema, schema), schema)


def split_pairs(pairs: list[str], known: Iterable[str] = ()) -> dict[str, str]:
    values: dict[str, str] = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not (key and equals):
            name = next((name for name in known if name not in values), None)
            hint = (
                f"Did you mean {name}={shlex.quote(shorten(pair, 60))}?" if name else "Quote a value that has spaces."
            )
            raise UsageError(f"'{shorten(pair, 60)}' is not KEY=VALUE. {hint}")
        if key in values:
            raise UsageError(f"'{key}' is given twice. For a list, write {key}='[\"one\", \"two\"]'.")
        values[key] = value
    return values


def typed_pairs(pairs: list[str], schema: Json) -> Json:
    """`KEY=VALUE` words as arguments. A key that the schema does not name is a typo, unless it invites others."""
    known = properties(schema)
    others = schema.get("additionalProperties", "patternProperties" in schema or not known)
    arguments: Json = {}
    for key, text in split_pairs(pairs, known).items():
        if key not in known and others is False:
            raise UsageError(f"There is no argument '{key}'. {suggest(key, known)}")
        node = known.get(key, others)
        value = coerce(text, node, schema)
        if isinstance(value, str) and set(types(node, schema)) - {"null"} == {"array"} and not text.startswith("["):
            value = coerce([text], node, schema)
        arguments[key] = value
    return arguments


def json_arguments(text: str) -> Json:
    try:
        arguments = loads(text)
    except ValueError as error:
        raise UsageError(f"The arguments are not JSON: {error}. Write them like '{{\"a\": 1}}', or as a=1.") from None
    if not isinstance(arguments, dict):
        raise UsageError("The arguments must be a JSON object, like '{\"a\": 1}'.")
    return arguments

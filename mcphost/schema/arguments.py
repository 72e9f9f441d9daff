"""A tool's arguments: reading text as the types that its schema wants, and checking them."""

import json
import shlex
from collections.abc import Iterable
from typing import Any

from mcphost.data import Json, loads
from mcphost.errors import UsageError
from mcphost.schema.shape import branches, defaults, follow, properties, types
from mcphost.schema.slips import mend_slips, read_json
from mcphost.schema.validation import fits, problems, schema_fault
from mcphost.text import shorten, suggest


def coerce(value: Any, node: Any, root: Json) -> Any:
    """What a user typed, with its strings read as JSON only where the schema rules out a string."""
    if isinstance(value, str) and _rules_out("string", node, root):
        try:
            value = read_json(value)
        except ValueError:
            return value
    if isinstance(value, dict):
        return _coerce_fields(value, node, root)
    if isinstance(value, list):
        return _coerce_items(value, node, root)
    return value


def _coerce_fields(fields: Json, node: Any, root: Json) -> Json:
    known = properties(node, root)
    coerced = dict(fields)
    for key, value in fields.items():
        if key in known:
            coerced[key] = coerce(value, known[key], root)
    return coerced


def _coerce_items(items: list[Any], node: Any, root: Json) -> list[Any]:
    schemas = [branch["items"] for branch in branches(node, root) if "items" in branch]
    if len(schemas) != 1:
        return items
    return [coerce(item, schemas[0], root) for item in items]


def _rules_out(type_name: str, node: Any, root: Json) -> bool:
    wanted = types(node, root)
    return bool(wanted) and type_name not in wanted


def argument_problems(schema: Json, arguments: Json) -> str:
    """The spec allows null for an optional argument, and some servers require one that has a default. Both pass."""
    given = _without_blanks(arguments, schema)
    if fits(schema, given):
        return ""
    return problems(schema, defaults(schema) | given)


def _without_blanks(arguments: Json, schema: Json) -> Json:
    """Without the nulls that can only mean "not given"."""
    if None not in arguments.values():
        return arguments
    blanks = _null_keys(arguments, schema) - _needed_keys(schema)
    return {key: value for key, value in arguments.items() if key not in blanks}


def _null_keys(arguments: Json, schema: Json) -> set[str]:
    """The arguments that are null though their type forbids it."""
    keys = set()
    for key, field in properties(schema).items():
        if key in arguments and arguments[key] is None and _rules_out("null", field, schema):
            keys.add(key)
    return keys


def _needed_keys(schema: Json) -> set[str]:
    """The arguments that are required and have no default."""
    required = follow(schema, schema).get("required")
    if not isinstance(required, list):
        return set()
    return set(map(str, required)) - defaults(schema).keys()


def coerce_arguments(arguments: Json, schema: Json) -> Json:
    """A model's arguments as it meant them. Those that are valid as written are never changed."""
    if schema_fault(schema) is None and fits(schema, arguments):
        return arguments
    mended = mend_slips(arguments, schema)
    # A required argument that has a default is as good as optional.
    defaulted = _null_keys(mended, schema) & defaults(schema).keys()
    return {key: value for key, value in mended.items() if key not in defaulted}


def split_pairs(pairs: list[str], known: Iterable[str] = ()) -> dict[str, str]:
    values: dict[str, str] = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not (key and equals):
            unset = [name for name in known if name not in values]
            raise _not_a_pair(pair, unset)
        if key in values:
            raise UsageError(f"'{key}' is given twice. For a list, write {key}='[\"one\", \"two\"]'.")
        values[key] = value
    return values


def _not_a_pair(word: str, unset: list[str]) -> UsageError:
    shown = shorten(word, 60)
    if unset:
        return UsageError(f"'{shown}' is not KEY=VALUE. Did you mean {unset[0]}={shlex.quote(shown)}?")
    return UsageError(f"'{shown}' is not KEY=VALUE. Quote a value that has spaces.")


def typed_pairs(pairs: list[str], schema: Json) -> Json:
    """`KEY=VALUE` words as arguments. A key that the schema does not name is a typo, unless it invites others."""
    known = properties(schema)
    invites_others = "patternProperties" in schema or not known
    others = schema.get("additionalProperties", invites_others)
    arguments: Json = {}
    for key, text in split_pairs(pairs, known).items():
        if key not in known and others is False:
            raise UsageError(f"There is no argument '{key}'. {suggest(key, known)}")
        arguments[key] = _typed(text, known.get(key, others), schema)
    return arguments


def _typed(text: str, node: Any, root: Json) -> Any:
    value = coerce(text, node, root)
    wants_a_list = set(types(node, root)) - {"null"} == {"array"}
    if wants_a_list and isinstance(value, str) and not text.startswith("["):
        return coerce([text], node, root)
    return value


def json_arguments(text: str) -> Json:
    try:
        arguments = loads(text)
    except ValueError as error:
        raise UsageError(f"The arguments are not JSON: {error}. Write them like '{{\"a\": 1}}', or as a=1.") from None
    if not isinstance(arguments, dict):
        raise UsageError("The arguments must be a JSON object, like '{\"a\": 1}'.")
    return arguments


def plain_arguments(arguments: Json | None) -> Json:
    """A copy of a program's arguments that is sure to be JSON, and that the program can no longer change."""
    try:
        return json_arguments(json.dumps(arguments or {}, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise UsageError(f"The arguments are not JSON: {error}. Pass plain values.") from error

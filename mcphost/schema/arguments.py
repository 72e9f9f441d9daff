"""A tool's arguments: reading text as the types that its schema wants, and checking them."""

import json
import shlex
from collections.abc import Iterable
from typing import Any

from mcphost.data import Json, loads
from mcphost.errors import UsageError
from mcphost.schema.shape import branches, defaults, properties, types
from mcphost.schema.validation import fits, problems
from mcphost.text import shorten, suggest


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


def argument_problems(schema: Json, arguments: Json) -> str:
    """The spec allows null for an optional argument, and some servers require one that has a default. Both pass."""
    given = _without_blanks(arguments, schema)
    if fits(schema, given):
        return ""
    return problems(schema, defaults(schema) | given)


def coerce_arguments(arguments: Json, schema: Json) -> Json:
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


def plain_arguments(arguments: Json | None) -> Json:
    """A copy of a program's arguments that is sure to be JSON, and that the program can no longer change."""
    try:
        return json_arguments(json.dumps(arguments or {}, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise UsageError(f"The arguments are not JSON: {error}. Pass plain values.") from error

"""A tool's arguments: reading text as the types that its schema wants, and checking them."""

import json
import shlex
from collections.abc import Collection
from typing import Any, NamedTuple

from mcphost.data import Json, as_text, dumps, loads, read_json
from mcphost.errors import UsageError
from mcphost.schema.shape import branches, defaults, follow, properties, types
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
    from mcphost.schema.slips import mend_slips

    mended = mend_slips(arguments, schema)
    # A required argument that has a default is as good as optional.
    defaulted = _null_keys(mended, schema) & defaults(schema).keys()
    return {key: value for key, value in mended.items() if key not in defaulted}


class _Pair(NamedTuple):
    text: str
    is_json: bool  # written as KEY:=JSON


def pair_key(word: str, known: Collection[str]) -> str:
    """The key of KEY=VALUE or KEY:=JSON. A known name that itself ends in a colon keeps it."""
    key = word.partition("=")[0]
    if key in known:
        return key
    return key.removesuffix(":")


def _read_pairs(words: list[str], known: Collection[str]) -> dict[str, _Pair]:
    pairs: dict[str, _Pair] = {}
    for word in words:
        written_key, equals, text = word.partition("=")
        key = pair_key(word, known)
        if not (key and equals):
            unset = [name for name in known if name not in pairs]
            raise _not_a_pair(word, unset)
        if key in pairs:
            raise UsageError(f"'{key}' is given twice. For a list, write {key}='[\"one\", \"two\"]'.")
        pairs[key] = _Pair(text, is_json=key != written_key)
    return pairs


def _json_value(key: str, text: str) -> Any:
    try:
        return loads(text)
    except ValueError as error:
        raise UsageError(
            f"What follows {key}:= is not JSON: {error}. Put JSON in single quotes, or write {key}=VALUE for text."
        ) from None


def split_pairs(pairs: list[str], known: Collection[str] = ()) -> dict[str, str]:
    """A prompt's arguments, which are always text."""
    values = {}
    for key, pair in _read_pairs(pairs, known).items():
        value = pair.text
        if pair.is_json:
            value = _json_value(key, pair.text)
        if not isinstance(value, str):
            raise UsageError(f"A prompt's arguments are text. Write {key}=VALUE.")
        values[key] = value
    return values


def _not_a_pair(word: str, unset: list[str]) -> UsageError:
    shown = shorten(word, 60)
    if unset:
        return UsageError(f"'{shown}' is not KEY=VALUE. Did you mean {unset[0]}={shlex.quote(shown)}?")
    return UsageError(f"'{shown}' is not KEY=VALUE. Quote a value that has spaces.")


def typed_pairs(pairs: list[str], schema: Json) -> Json:
    """`KEY=VALUE` and `KEY:=JSON` words as arguments. A key that the schema neither names nor invites is a typo."""
    known = properties(schema)
    invites_others = "patternProperties" in schema or not known
    others = schema.get("additionalProperties", invites_others)
    arguments: Json = {}
    for key, pair in _read_pairs(pairs, known).items():
        if key not in known and others is False:
            raise UsageError(f"There is no argument '{key}'. {suggest(key, known)}")
        if pair.is_json:
            arguments[key] = _json_value(key, pair.text)
        else:
            arguments[key] = _typed(pair.text, known.get(key, others), schema)
    return arguments


def written_pair(key: str, value: Any, schema: Json) -> str:
    """The word that gives an argument this value, quoted for a shell."""
    if isinstance(value, str) or _rules_out("string", properties(schema)[key], schema):
        return f"{key}={shlex.quote(as_text(value))}"
    return f"{key}:={shlex.quote(dumps(value))}"


def types_beside_text(node: Any, root: Json) -> list[str]:
    """The types that only `KEY:=JSON` can give an argument, because `KEY=VALUE` is read as text for it."""
    allowed = types(node, root)
    if not allowed:
        return ["any"]
    if "string" not in allowed:
        return []
    return [name for name in allowed if name != "string"]


def _typed(text: str, node: Any, root: Json) -> Any:
    value = coerce(text, node, root)
    wants_a_list = set(types(node, root)) - {"null"} == {"array"}
    if wants_a_list and isinstance(value, str) and not text.startswith("["):
        return coerce([text], node, root)
    return value


class NotArgumentsError(UsageError):
    """`problem` is the cause alone, for where the advice about a command line does not apply."""

    def __init__(self, problem: str, advice: str) -> None:
        super().__init__(f"{problem}. {advice}")
        self.problem = problem


def json_arguments(text: str) -> Json:
    try:
        arguments = loads(text)
    except ValueError as error:
        advice = "Write them like '{\"a\": 1}', or as a=1."
        raise NotArgumentsError(f"The arguments are not JSON: {error}", advice) from None
    if not isinstance(arguments, dict):
        raise NotArgumentsError("The arguments must be a JSON object", "Write them like '{\"a\": 1}'.")
    return arguments


def plain_arguments(arguments: Json | None) -> Json:
    """A copy of a program's arguments that is sure to be JSON, and that the program can no longer change."""
    try:
        return json_arguments(json.dumps(arguments or {}, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise UsageError(f"The arguments are not JSON: {error}. Pass plain values.") from error

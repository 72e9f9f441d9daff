"""What a schema allows at one place in a value, with its unions laid out as a list of choices.

This reads only types, listed values and structure. It may allow what the validator refuses, so it can tell that a value
is wrong, but not that it is right.
"""

from typing import Any

from mcphost.data import Json
from mcphost.schema.shape import JSON_TYPES, follow
from mcphost.schema.validation import fits

Choice = list[Json]  # schemas that all hold at once

_MOST_STEPS = 2000


def choices_of(rivals: list[list[Any]], root: Json) -> list[Choice]:
    """The ways to satisfy any one of `rivals`, each of which is a list of schemas that all hold."""
    found: list[Choice] = []
    unfinished: list[tuple[Choice, list[Any]]] = [([], schemas) for schemas in _distinct(rivals)]
    for _ in range(_MOST_STEPS):
        if not unfinished:
            return found
        choice, waiting = unfinished.pop()
        if not waiting:
            found.append(choice)
            continue
        node, *rest = waiting
        if node is False:
            continue
        schema = follow(node, root)
        for members in _ways_through(schema):
            unfinished.append(([*choice, schema], rest + members))
    return [[]]  # A union that holds itself, or a vast one, is taken to allow anything.


def _ways_through(schema: Json) -> list[list[Any]]:
    """For each way through the schema's own unions, the schemas that hold as well."""
    ways = [_listed(schema, "allOf")]
    for keyword in ("anyOf", "oneOf"):
        members = _listed(schema, keyword)
        if not members:
            continue
        longer: list[list[Any]] = []
        for way in ways:
            longer += [[*way, member] for member in members]
        ways = longer
    return ways


def field_choices(choices: list[Choice], key: str, root: Json) -> list[Choice]:
    rivals = []
    for choice in choices:
        schemas = []
        for schema in choice:
            schemas += _field_schemas(schema, key)
        rivals.append(_distinct(schemas))
    return choices_of(rivals, root)


def _field_schemas(schema: Json, key: str) -> list[Any]:
    found = []
    declared = _mapped(schema, "properties")
    if key in declared:
        found.append(declared[key])
    for pattern, field in _mapped(schema, "patternProperties").items():
        if fits({"pattern": pattern}, key):  # Python's own matching could take for ever on a server's pattern.
            found.append(field)
    return found or [schema.get("additionalProperties", True)]


def item_choices(choices: list[Choice], position: int, root: Json) -> list[Choice]:
    rivals = []
    for choice in choices:
        schemas = [_item_schema(schema, position) for schema in choice]
        rivals.append(_distinct(schemas))
    return choices_of(rivals, root)


def _item_schema(schema: Json, position: int) -> Any:
    leading = _listed(schema, "prefixItems")
    others = schema.get("items", True)
    if isinstance(others, list):  # a tuple, as drafts before 2020 wrote it
        leading = others
        others = schema.get("additionalItems", True)
    if position < len(leading):
        return leading[position]
    return others


def allowing(choices: list[Choice], value: Any) -> list[Choice]:
    """The choices that allow `value`, whatever is inside it."""
    return [choice for choice in choices if _all_allow(choice, value)]


def _all_allow(choice: Choice, value: Any) -> bool:
    return all(_allows_type(schema, value) and _allows_value(schema, value) for schema in choice)


def _allows_type(schema: Json, value: Any) -> bool:
    wanted = schema.get("type")
    if not isinstance(wanted, list):
        wanted = [wanted]
    if not wanted or any(name not in JSON_TYPES.values() for name in wanted):
        return True
    actual = JSON_TYPES.get(type(value))
    if actual == "integer" or (actual == "number" and value.is_integer()):
        return "integer" in wanted or "number" in wanted
    return actual in wanted


def _allows_value(schema: Json, value: Any) -> bool:
    if "const" in schema:
        return _is_same(schema["const"], value)
    listed = _listed(schema, "enum")
    return not listed or any(_is_same(member, value) for member in listed)


def _is_same(one: Any, other: Any) -> bool:
    if isinstance(one, bool) != isinstance(other, bool):  # Python takes True for 1.
        return False
    return bool(one == other)


def required_keys(choice: Choice) -> list[str]:
    keys: list[str] = []
    for schema in choice:
        keys += map(str, _listed(schema, "required"))
    return keys


def is_optional(choice: Choice, key: str) -> bool:
    """Whether the choice names this field, and does without it."""
    declared = any(key in _mapped(schema, "properties") for schema in choice)
    return declared and key not in required_keys(choice)


def _listed(schema: Json, keyword: str) -> list[Any]:
    value = schema.get(keyword)
    if isinstance(value, list):
        return value
    return []


def _mapped(schema: Json, keyword: str) -> Json:
    value = schema.get(keyword)
    if isinstance(value, dict):
        return value
    return {}


def _distinct(items: list[Any]) -> list[Any]:
    """Without this, the choices of a recursive union would multiply at each level of a value."""
    kept: list[Any] = []
    for item in items:
        if item not in kept:
            kept.append(item)
    return kept

"""Mending the slips in a model's arguments that have one reading. Any other is left for the validator to name."""

from typing import Any

from mcphost.data import Json, dumps, loads, read_json
from mcphost.schema.choices import (
    Choice,
    allowing,
    choices_of,
    field_choices,
    is_optional,
    item_choices,
    required_keys,
)


def mend_slips(arguments: Json, schema: Json) -> Json:
    choices = choices_of([[schema]], schema)
    return _mend_object(arguments, allowing(choices, arguments), schema)


def _mend(value: Any, choices: list[Choice], root: Json) -> Any:
    readings = _readings(value, choices, root)
    if len(readings) != 1:
        return value
    meant = readings[0]
    if isinstance(meant, dict):
        return _mend_object(meant, allowing(choices, meant), root)
    if isinstance(meant, list):
        return _mend_list(meant, allowing(choices, meant), root)
    return meant


def _mend_list(items: list[Any], choices: list[Choice], root: Json) -> list[Any]:
    mended = []
    for position, item in enumerate(items):
        mended.append(_mend(item, item_choices(choices, position, root), root))
    return mended


def _mend_object(fields: Json, choices: list[Choice], root: Json) -> Json:
    if len(choices) > 1:
        possible = [choice for choice in choices if _could_be_meant(choice, fields, root)]
        choices = possible or choices
    mended: Json = {}
    for key, value in fields.items():
        allowed = field_choices(choices, key, root)
        is_stray_null = value is None and not allowing(allowed, None)
        if is_stray_null and any(is_optional(choice, key) for choice in choices):
            continue
        mended[key] = _mend(value, allowed, root)
    return mended


def _could_be_meant(choice: Choice, fields: Json, root: Json) -> bool:
    """A branch of a union is ruled out by a missing field, or by one that no mending would make fit, like its tag."""
    if any(key not in fields for key in required_keys(choice)):
        return False
    for key, value in fields.items():
        if value is None and is_optional(choice, key):
            continue
        if not _readings(value, field_choices([choice], key, root), root):
            return False
    return True


def _readings(value: Any, choices: list[Choice], root: Json) -> list[Any]:
    """What the value may stand for here. A value that is allowed stands for itself alone."""
    if allowing(choices, value):
        return [value]
    retyped = _retyped(value, choices)
    list_choices = allowing(choices, [value])
    if not list_choices or not _is_one_item(value):
        return retyped
    first_item = item_choices(list_choices, 0, root)
    if allowing(first_item, value):
        return [*retyped, [value]]
    if retyped:  # One slip is a nearer reading than two.
        return retyped
    return [[item] for item in _retyped(value, first_item)]


def _retyped(value: Any, choices: list[Choice]) -> list[Any]:
    """The value with its quotes taken off or put on, if that is allowed here."""
    if isinstance(value, str):
        try:
            other = read_json(value)
        except ValueError:
            return []
    elif isinstance(value, bool | int):  # Not a fraction: 3.10 has already been read as 3.1.
        other = dumps(value)
    else:
        return []
    if not allowing(choices, other):
        return []
    return [other]


def _is_one_item(value: Any) -> bool:
    """Whether a value that stands in place of a list can only be its one item, rather than none or several."""
    if value is None or value == {} or isinstance(value, list):
        return False
    if not isinstance(value, str):
        return True
    text = value.strip()
    if text.lower() in ("", "null", "none", "{}") or text.startswith("["):
        return False
    if text.startswith("{"):
        return _is_json(text)
    return "," not in text and "\n" not in text


def _is_json(text: str) -> bool:
    try:
        loads(text)
    except ValueError:
        return False
    return True

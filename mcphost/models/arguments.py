"""Reading the arguments that a model wrote. A slip is mended only where it has one reading."""

import json
from typing import Any

from mcphost.data import MAX_DEPTH, Json, digest, loads

_FORGIVING = json.JSONDecoder(strict=False)  # it takes a raw line break or tab in a string


def parse_arguments(text: str) -> Json:
    """Raises ValueError, which says what is wrong with `text`."""
    first, *others = _values(text)
    if any(digest(other) != digest(first) for other in others):
        raise ValueError(f"{len(others) + 1} different JSON values, where one object belongs")
    if not isinstance(first, dict):
        raise ValueError("not a JSON object")
    return first


def what_is_wrong(malformed: str) -> str:
    """Why a call's `malformed` text was not taken, for the model to mend it."""
    try:
        parse_arguments(malformed)
    except ValueError as error:
        return str(error)
    return "a property has two values, or the JSON text in one cannot be read"  # see `gemini` and `parameter_names`


def one_object(text: str) -> Json | None:
    """None unless `text` is a complete JSON object, and no more."""
    try:
        first, *others = _values(text)
    except ValueError:
        return None
    if others or not isinstance(first, dict):
        return None
    return first


def _values(text: str) -> list[Any]:
    try:
        return [loads(text)]
    except ValueError:
        pass
    values: list[Any] = []
    position = 0
    text = text.strip()
    while position < len(text) or not values:
        value, position = _next_value(text, position)
        values.append(value)
    return values


def _next_value(text: str, position: int) -> tuple[Any, int]:
    """The value at or after `position`, and where it ends."""
    while text[position : position + 1].isspace():
        position += 1
    try:
        value, end = _FORGIVING.raw_decode(text, position)
        return loads(json.dumps(value)), end  # `loads` refuses what else `json` forgives, such as NaN
    except json.JSONDecodeError as error:
        raise ValueError(f"not JSON ({error.msg.removesuffix(' at')} at character {error.pos + 1})") from None
    except RecursionError:
        raise ValueError(f"nested deeper than {MAX_DEPTH} levels") from None

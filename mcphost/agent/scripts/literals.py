"""Some servers, the SQLite one among them, print their rows as Python does, which is not JSON.

This file is never imported. It runs in the script's interpreter, so the host spends no time or memory on it. It must
keep to the Python that Monty has.
"""

import json
import math
import re
from typing import Any

_MAX_LENGTH = 1_000_000  # characters. Each may be a token, which takes some of the script's memory
_MAX_DEPTH = 200
_STRING = r"""u?'[^'\\\n]*(?:\\.[^'\\\n]*)*'|u?"[^"\\\n]*(?:\\.[^"\\\n]*)*\""""
# A quote that is never closed takes all the rest, as an empty token. Trying each later quote would take minutes.
# So do three quotes, which Python never prints, and which would be misread as several strings.
_TOKEN = r"""u?(?:'{3}|"{3})[\s\S]*|(""" + _STRING + r"""|[-+.\w]+|[^\s'"])|['"][\s\S]*"""
_ESCAPE = r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[0-7]{1,3}|.)"
_ESCAPED = {"\\": "\\", "'": "'", '"': '"', "a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}
_CONSTANTS = {"None": None, "True": True, "False": False}
_CLOSERS = {"[": "]", "(": ")", "{": "}"}


def from_literal(text: str) -> Any:
    """The value as JSON would hold it. None if the text is no literal, or holds what JSON cannot."""
    if len(text) > _MAX_LENGTH:
        return None
    tokens = re.findall(_TOKEN, text)
    tokens.reverse()  # the next one is the last
    try:
        value = _take_value(tokens, 0)
    except (ValueError, IndexError):
        return None
    if tokens:
        return None
    return value


def _take_value(tokens: list[str], depth: int) -> Any:
    token = tokens.pop()
    if token in _CLOSERS and depth == _MAX_DEPTH:
        raise ValueError("too deep")
    if token == "{":
        return _take_dict(tokens, depth + 1)
    if token in _CLOSERS:
        return _take_list(tokens, _CLOSERS[token], depth + 1)
    if token in _CONSTANTS:
        return _CONSTANTS[token]
    if not _is_string(token):
        return _number(token)
    pieces = [_unquoted(token)]
    while _is_string(tokens[-1]):  # pprint breaks a long string up
        pieces.append(_unquoted(tokens.pop()))
    return "".join(pieces)


def _take_list(tokens: list[str], closer: str, depth: int) -> Any:
    items = []
    has_comma = False
    while tokens[-1] != closer:
        items.append(_take_value(tokens, depth))
        if tokens[-1] != closer:
            _take_mark(tokens, ",")
            has_comma = True
    tokens.pop()
    if closer == ")" and items and not has_comma:
        return items[0]
    return items


def _take_dict(tokens: list[str], depth: int) -> dict[str, Any]:
    fields = {}
    while tokens[-1] != "}":
        key = _as_key(_take_value(tokens, depth))
        _take_mark(tokens, ":")
        fields[key] = _take_value(tokens, depth)
        if tokens[-1] != "}":
            _take_mark(tokens, ",")
    tokens.pop()
    return fields


def _take_mark(tokens: list[str], mark: str) -> None:
    if tokens.pop() != mark:
        raise ValueError("a mark is missing")


def _as_key(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, (list, dict)):
        raise ValueError("JSON has no such key")
    return json.dumps(value)


def _number(token: str) -> int | float:
    if "." not in token and "e" not in token.lower():
        return int(token, 0)
    number = float(token)
    if not math.isfinite(number):
        raise ValueError("JSON has no such number")
    return number


def _is_string(token: str) -> bool:
    return len(token) > 1 and token[-1] in "'\""


def _unquoted(token: str) -> str:
    inside = token.removeprefix("u")[1:-1]
    if "\\" not in inside:
        return inside
    pieces = re.split(_ESCAPE, inside)
    for position in range(1, len(pieces), 2):
        pieces[position] = _unescaped(pieces[position])
    return "".join(pieces)


def _unescaped(escape: str) -> str:
    if escape in _ESCAPED:
        return _ESCAPED[escape]
    if escape[0] in "01234567":
        return chr(int(escape, 8))
    if escape[0] in "xuUN":
        return chr(int(escape[1:], 16))  # a ValueError if the digits are missing
    return "\\" + escape

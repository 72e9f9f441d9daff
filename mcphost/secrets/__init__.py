"""Masking secrets, so that no error, listing or log repeats one: those this process has seen, and any that shows."""

import os
import re
from collections.abc import Collection, Iterable
from typing import Any
from urllib.parse import unquote

from mcphost.data import dumps, loads
from mcphost.patterns import lazy_pattern
from mcphost.secrets.credentials import find_credentials
from mcphost.secrets.names import is_secret_argument, names_a_password, sounds_secret

MASK = "***"
_SHORT = 6  # a shorter text also occurs by chance, inside other words
_SWITCHES = {"0", "1", "true", "false", "yes", "no", "on", "off", "none", "null"}
_SCHEME = lazy_pattern(r"(?i)^(?:bearer|basic|token) +")
_LABELS = {"name", "key", "header", "field", "label", "variable", "element"}  # as in {"name": …, "value": …}
_CONTENTS = {"value", "values", "val", "text", "content", "data"}
_ONE_NAME = lazy_pattern(r"[\w. -]{1,80}")
_LONGEST_JSON = 1_000_000  # a longer one is only searched as text

_replacements: dict[str, str] = {}  # longest first, since one secret may hold another


def remember(value: str, *, certain: bool = False) -> None:
    """Mask `value` from now on. A short one counts only if it is `certain` to be secret, unlike a header's "eu"."""
    # "Bearer abc" may come back from a server as just "abc".
    for secret in (value, _SCHEME.sub("", value)):
        if not secret.strip() or "${" in secret or secret.lower() in _SWITCHES:
            continue
        if certain or len(secret) >= _SHORT:
            remember_as(secret, MASK)


def remember_as(text: str, shown: str) -> None:
    """Show `shown` wherever `text` would be."""
    global _replacements
    if text == shown or text in _replacements:
        return
    # A new table, because another thread may be reading the old one.
    pairs = [*_replacements.items(), (text, shown)]
    _replacements = dict(sorted(pairs, key=lambda pair: len(pair[0]), reverse=True))


def remember_in(name: str, value: str) -> None:
    """Remember `value` if its name says that it is secret, and any credentials inside it."""
    if name in ("PWD", "OLDPWD") or _names_a_file(value):
        return
    if sounds_secret(name):
        remember(value, certain=names_a_password(name))
    for start, end in find_credentials(value, prose=True):
        in_a_url = value[end : end + 1] == "@"
        remember(value[start:end], certain=in_a_url)
        remember(unquote(value[start:end]))


def _names_a_file(value: str) -> bool:
    return value.startswith(("/", "~")) and os.path.exists(os.path.expanduser(value))


def known() -> list[str]:
    return list(_replacements)


def redact_known(text: str) -> str:
    """Without the remembered secrets, and otherwise as it is."""
    for secret, shown in _replacements.items():
        if len(secret) >= _SHORT:
            text = text.replace(secret, shown)
        elif secret in text:
            literal = re.escape(secret)
            text = re.sub(rf"{literal}(?<!\w{literal})(?!\w)", MASK, text)
    return text


def redact(text: str) -> str:
    """A message without remembered secrets, and without the credentials that show in it."""
    return _redact_text(text, prose=True)


def _redact_text(text: str, *, prose: bool) -> str:
    if redact_known(text) != text:
        # A known secret may be the very word "password", whose mask would hide that another secret follows it.
        spans = [span for span in find_credentials(text, prose=prose) if not _touches_a_known_secret(text, *span)]
        text = redact_known(_mask_spans(text, spans))
    return _mask_spans(text, find_credentials(text, prose=prose))


def _touches_a_known_secret(text: str, start: int, end: int) -> bool:
    """Masking such a span first could leave a part of that secret in sight."""
    for secret in _replacements:
        reach = len(secret) - 1
        if secret in text[max(start - reach, 0) : end + reach]:
            return True
    return False


def _mask_spans(text: str, spans: Iterable[tuple[int, int]]) -> str:
    kept = []
    position = 0
    for start, end in spans:
        kept.append(text[position:start])
        position = end
    kept.append(text[position:])
    return MASK.join(kept)


def redact_json(value: Any, marked: Collection[str] = ()) -> Any:
    """A copy without secrets, nor the values of keys such as `password` and of those that are `marked` as secret."""
    if isinstance(value, dict):
        return _redact_object(value, marked)
    if isinstance(value, list):
        return _redact_list(value, marked)
    if isinstance(value, str):
        return _redact_string(value)
    return value


def secret_keys(table: dict[str, Any], marked: Collection[str] = ()) -> set[str]:
    """The keys of an object whose values are secret."""
    keys = {key for key in table if key in marked or is_secret_argument(key)}
    labels = [item for key, item in table.items() if key.lower() in _LABELS]
    if any(_is_secret_label(label) for label in labels):
        keys |= {key for key in table if key.lower() in _CONTENTS}
    return keys


def _is_secret_label(label: Any) -> bool:
    return isinstance(label, str) and _ONE_NAME.fullmatch(label) is not None and is_secret_argument(label)


def _redact_object(table: dict[str, Any], marked: Collection[str]) -> dict[str, Any]:
    hidden = secret_keys(table, marked)
    copy = {}
    for key, item in table.items():
        if key in hidden and item is not None and not isinstance(item, bool):
            copy[redact(key)] = MASK
        else:
            copy[redact(key)] = redact_json(item, marked)
    return copy


def _redact_list(items: list[Any], marked: Collection[str]) -> list[Any]:
    if len(items) == 2 and _is_secret_label(items[0]):  # ["Authorization", "…"]
        return [_redact_string(items[0]), MASK]
    copy = []
    previous = None
    for item in items:
        if _is_secret_flag(previous):  # ["--token", "…"]
            copy.append(MASK)
        else:
            copy.append(redact_json(item, marked))
        previous = item
    return copy


def _is_secret_flag(word: Any) -> bool:
    return isinstance(word, str) and word.startswith("-") and _is_secret_label(word)


def _redact_string(text: str) -> str:
    if text[:100].lstrip().startswith(("{", "[")) and len(text) <= _LONGEST_JSON:
        text = _redact_json_text(text)
    return _redact_text(text, prose=False)


def _redact_json_text(text: str) -> str:
    try:
        value = loads(text)
    except ValueError:
        return text
    masked = redact_json(value)
    if masked == value:
        return text
    return dumps(masked)

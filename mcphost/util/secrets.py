"""The secrets that this process has seen, so that no error, listing or log repeats one."""

import os
import re
from typing import Any
from urllib.parse import parse_qsl, urlsplit

MASK = "***"
_SHORTEST = 6  # masking "1" or "true" wherever it occurs would only garble text
_SECRET_NAME = re.compile(
    r"(?i)(?:(?:^|[^a-z])(?:key|pat|auth|pass|dsn|sig)|_pwd|apikey|token|secret|passw(?:or)?d|passphrase"
    r"|credentials?|cookie|authorization)(?:$|[^a-z])"
)
_SECRET_ARGUMENT = re.compile(
    r"(?i)(?:(?:api|access|private|secret)[-_]?key|token|secret|passw(?:or)?d|passphrase|authorization"
    r"|cookie|credentials?)$"
)
_PLACE_MARKER = re.compile(r"(?i)(?:page|next|continuation|cursor|sync|pagination)[-_]?token$")
_known: list[str] = []


def sounds_secret(name: str) -> bool:
    """Whether a variable, flag or query parameter of this name is likely to hold a secret."""
    return _SECRET_NAME.search(name) is not None


def remember(value: str) -> None:
    # "Bearer abc" may come back from a server as just "abc".
    for secret in (value, re.sub(r"(?i)^(?:bearer|basic|token) +", "", value)):
        if len(secret) >= _SHORTEST and secret not in _known and "${" not in secret:
            _known.append(secret)
            _known.sort(key=len, reverse=True)


def remember_in(name: str, value: str) -> None:
    """Remember `value` if its name says that it is secret, and any credentials inside it if it is a URL."""
    if sounds_secret(name) and not _names_a_file(value):
        remember(value)
    elif "://" in value:
        try:
            url = urlsplit(value)
        except ValueError:
            return
        # A name with no password is a token, if it is too long to be an account's.
        remember(url.password or (url.username if len(url.username or "") >= 16 else None) or "")
        for key, item in parse_qsl(url.query):
            remember_in(key, item)


def _names_a_file(value: str) -> bool:
    return value.startswith(("/", "~")) and os.path.exists(os.path.expanduser(value))


def known() -> list[str]:
    return list(_known)


def _secret_argument(name: str) -> bool:
    return bool(_SECRET_ARGUMENT.search(name)) and not _PLACE_MARKER.search(name)


def redact(text: str) -> str:
    for secret in tuple(_known):
        text = text.replace(secret, MASK)
    return text


def redact_json(value: Any) -> Any:
    """A copy without known secrets, and without the values of keys such as `password`."""
    if isinstance(value, dict):
        return {redact(k): MASK if _secret_argument(k) else redact_json(v) for k, v in value.items()}
    if isinstance(value, list):
        return [redact_json(item) for item in value]
    return redact(value) if isinstance(value, str) else value

"""The secrets that this process has seen, so that no error, listing or log repeats one."""

import re
from typing import Any
from urllib.parse import parse_qsl, urlsplit

MASK = "***"
_SHORTEST = 6  # masking "1" or "true" wherever it occurs would only garble text
_SECRET_NAME = re.compile(
    r"(?i)(?:(?:^|[^a-z])(?:key|pat|auth|pass|pwd(?=.)|dsn|sig)|apikey|token|secret|passw(?:or)?d|passphrase"
    r"|credentials?|cookie|authorization)(?:$|[^a-z])"
)
_SECRET_ARGUMENT = re.compile(
    r"(?i)(?:(?:api|access|private|secret)[-_]?key|(?:^|(?:api|access|auth|refresh|bearer)[-_]?)token"
    r"|secret|passw(?:or)?d|passphrase|authorization)$"
)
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
    if sounds_secret(name) and not value.startswith(("/", "~")):
        remember(value)
    elif "://" in value:
        try:
            url = urlsplit(value)
        except ValueError:
            return
        remember(url.password or "")
        for key, item in parse_qsl(url.query):
            remember_in(key, item)


def redact(text: str) -> str:
    for secret in tuple(_known):
        text = text.replace(secret, MASK)
    return text


def redact_json(value: Any) -> Any:
    """A copy without known secrets, and without the values of keys such as `password`."""
    if isinstance(value, dict):
        return {redact(k): MASK if _SECRET_ARGUMENT.search(k) else redact_json(v) for k, v in value.items()}
    if isinstance(value, list):
        return [redact_json(item) for item in value]
    return redact(value) if isinstance(value, str) else value

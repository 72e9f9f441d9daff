"""The one expansion rule: `${VAR}`, `${VAR:-default}`, a leading `~`, and `$${` for a literal."""

import os
import re

from mcphost import secrets
from mcphost.config.harmless import mask_url, random_parts
from mcphost.errors import ConfigError

_REFERENCE = re.compile(r"\$\$\{|\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[\t\x20-\x7e]*")
_URL = re.compile(
    r"(?P<scheme>https?)(?P<rest>://(?:[^\s/@]*@)?(?:[\w.-]+|\[[\da-f:.]+\])(?::(?P<port>\d+))?(?:[/?#]\S*)?)",
    re.IGNORECASE,
)
_HIGHEST_PORT = 65535


def expand(text: str) -> str:
    return _REFERENCE.sub(_value_of, _expand_home(text))


def _value_of(reference: re.Match[str]) -> str:
    name, default = reference.groups()
    if name is None:
        return "${"
    value = os.environ.get(name)
    if default is not None and not value:
        if reference.start() == 0:
            return _expand_home(default)
        return default
    if value is None:
        raise ConfigError(f"the variable {name} is not set. Export it, or give a default: ${{{name}:-value}}")
    secrets.remember_in(name, value)
    return value


def expand_headers(headers: dict[str, str]) -> dict[str, str]:
    expanded = {name: expand(value).strip() for name, value in headers.items()}
    for name, value in expanded.items():
        secrets.remember(value)
        if not _HEADER_NAME.fullmatch(name) or not _HEADER_VALUE.fullmatch(value):
            raise ConfigError(f"the header {name!r} has a line break or another character that HTTP forbids. Remove it")
    return expanded


def expand_url(url: str) -> str:
    url = expand(url).strip()
    remember_url(url)
    match = _URL.fullmatch(url)
    if not match or int(match["port"] or 0) > _HIGHEST_PORT:
        raise ConfigError(f"'{url}' is not an address. Write it like https://example.com/mcp")
    return match["scheme"].lower() + match["rest"]


def remember_url(url: str) -> None:
    """From now on, a message that quotes this address shows only its harmless parts."""
    masked = mask_url(url)
    if masked == url:
        return
    secrets.remember_in("", url)
    secrets.remember_as(url, masked)
    for part in random_parts(url):
        secrets.remember(part)


def _expand_home(text: str) -> str:
    if text == "~" or text.startswith("~/"):
        return os.path.expanduser(text)
    return text

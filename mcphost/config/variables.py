"""The one expansion rule: `${VAR}`, `${VAR:-default}`, a leading `~`, and `$${` for a literal."""

import os
import re

from mcphost import secrets
from mcphost.config.harmless import mask_url, random_parts
from mcphost.errors import ConfigError

_REFERENCE = re.compile(r"\$\$\{|\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}")


def expand(text: str) -> str:
    def substitute(match: re.Match[str]) -> str:
        name, default = match.groups()
        if name is None:
            return "${"
        value = os.environ.get(name)
        if default is not None and not value:
            return _home(default) if match.start() == 0 else default
        if value is None:
            raise ConfigError(f"the variable {name} is not set. Export it, or give a default: ${{{name}:-value}}")
        secrets.remember_in(name, value)
        return value

    return _REFERENCE.sub(substitute, _home(text))


def expand_headers(headers: dict[str, str]) -> dict[str, str]:
    expanded = {name: expand(value).strip() for name, value in headers.items()}
    for name, value in expanded.items():
        secrets.remember(value)
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII) or not re.fullmatch(r"[\t\x20-\x7e]*", value):
            raise ConfigError(f"the header {name!r} has a line break or another character that HTTP forbids. Remove it")
    return expanded


def expand_url(url: str) -> str:
    url = expand(url).strip()
    remember_url(url)
    match = re.fullmatch(r"(https?)(://(?:[^\s/@]*@)?(?:[\w.-]+|\[[\da-f:.]+\])(?::(\d+))?(?:[/?#]\S*)?)", url, re.I)
    if not match or int(match[3] or 0) > 65535:
        raise ConfigError(f"'{url}' is not an address. Write it like https://example.com/mcp")
    return match[1].lower() + match[2]


def remember_url(url: str) -> None:
    """From now on, a message that quotes this address shows only its harmless parts."""
    masked = mask_url(url)
    if masked == url:
        return
    secrets.remember_in("", url)
    secrets.remember_as(url, masked)
    for part in random_parts(url):
        secrets.remember(part)


def _home(text: str) -> str:
    return os.path.expanduser(text) if text == "~" or text.startswith("~/") else text

"""The one expansion rule: `${VAR}`, `${VAR:-default}`, a leading `~`, and `$${` for a literal."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress

from mcphost import secrets
from mcphost.config.harmless import mask_url, mask_value, random_parts
from mcphost.config.settings import SecretCommand, Value
from mcphost.errors import ConfigError
from mcphost.patterns import lazy_pattern
from mcphost.secrets.credentials import find_credentials
from mcphost.secrets.names import sounds_secret

_REFERENCE = re.compile(r"\$\$\{|\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}")
_HEADER_NAME = lazy_pattern(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HEADER_VALUE = lazy_pattern(r"[\t\x20-\x7e]*")
_URL = lazy_pattern(
    r"(?P<scheme>https?)(?P<rest>://(?:[^\s/@]*@)?(?:[\w.-]+|\[[\da-f:.]+\])(?::(?P<port>\d+))?(?:[/?#]\S*)?)",
    re.IGNORECASE,
)
_HIGHEST_PORT = 65535


Parts = list[Value]
"""A text in pieces, of which some may be commands that have yet to run."""
Own = Mapping[str, Parts]
"""The variables of a server's own entry."""
NONE_OF_ITS_OWN: Own = {}


def expand(text: str, own: Own = NONE_OF_ITS_OWN) -> str:
    parts = expand_to_parts(text, own)
    if has_command(parts):
        raise ConfigError(f"'{text}' names a variable that comes from a command. Use it in `env`, `headers` or `args`")
    return known_text(parts)


def expand_to_parts(value: Value, own: Own = NONE_OF_ITS_OWN) -> Parts:
    if isinstance(value, SecretCommand):
        return [expand_command(value.command, own)]
    text = _expand_home(value)
    parts: Parts = []
    position = 0
    for reference in _REFERENCE.finditer(text):
        parts.append(text[position : reference.start()])
        parts += _value_of(reference, own)
        position = reference.end()
    parts.append(text[position:])
    return parts


def expand_command(words: list[str], own: Own = NONE_OF_ITS_OWN) -> SecretCommand:
    return SecretCommand([expand(word, own) for word in words])


def expand_argument(text: str, own: Own) -> str:
    """Every user can read a command line. So a secret of the entry's own is left for the program, which has it too."""
    shown = dict(own)
    for name, parts in own.items():
        if "${" + name not in text:
            continue
        if has_command(parts):  # no exported variable may take its place
            text = _escape_references(text, name)
        elif _is_secret(name, known_text(parts)):
            shown[name] = [f"${{{name}}}"]
    return expand(text, shown)


def _escape_references(text: str, name: str) -> str:
    def escape(reference: re.Match[str]) -> str:
        if reference[1] == name:
            return f"$${{{name}}}"
        return reference[0]

    return _REFERENCE.sub(escape, text)


def _is_secret(name: str, value: str) -> bool:
    if mask_value(name, value) == value:
        return False
    return sounds_secret(name) or bool(random_parts(value) or find_credentials(value, prose=True))


def names_in(value: Value) -> list[str]:
    """The variables that it refers to."""
    if isinstance(value, SecretCommand):
        value = " ".join(value.command)
    return [reference[1] for reference in _REFERENCE.finditer(value) if reference[1]]


def has_command(parts: Parts) -> bool:
    return any(isinstance(part, SecretCommand) for part in parts)


def known_text(parts: Parts) -> str:
    """Empty until the commands among the parts have run."""
    if has_command(parts):
        return ""
    return "".join(part for part in parts if isinstance(part, str))


def _value_of(reference: re.Match[str], own: Own) -> Parts:
    name, default = reference.groups()
    if name is None:
        return ["${"]
    if has_command(own.get(name, [])):
        return own[name]
    value = _from_environment(name)
    if default is not None and not value:
        if reference.start() == 0:
            return [_expand_home(default)]
        return [default]
    if value is not None:
        secrets.remember_in(name, value)
        return [value]
    if name in own:
        return own[name]
    raise ConfigError(f"the variable {name} is not set. Export it, or give a default: ${{{name}:-value}}")


def _from_environment(name: str) -> str | None:
    value = os.environ.get(name)
    if name != "PWD":
        return value
    # Only a shell keeps it up to date. Its name for the folder may lead through a link, which the user knows it by.
    with suppress(OSError):
        if value and os.path.samefile(value, os.curdir):
            return value
    with suppress(FileNotFoundError):
        return os.getcwd()
    return value


def checked_headers(headers: Mapping[str, str]) -> dict[str, str]:
    stripped = {name: value.strip() for name, value in headers.items()}
    for name, value in stripped.items():
        secrets.remember(value)
        if not _HEADER_NAME.fullmatch(name) or not _HEADER_VALUE.fullmatch(value):
            raise ConfigError(f"the header {name!r} has a line break or another character that HTTP forbids. Remove it")
    return stripped


def expand_url(url: str, own: Own = NONE_OF_ITS_OWN) -> str:
    url = expand(url, own).strip()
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

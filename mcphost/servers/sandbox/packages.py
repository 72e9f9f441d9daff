"""What a command such as `npx` or `uvx` would fetch and run, read from its arguments."""

import os
import re
from typing import Literal, NamedTuple

from mcphost.config.settings import ServerSettings
from mcphost.errors import ConfigError

_NPM_NEEDLESS = ("-y", "--yes", "-q", "--quiet", "-s", "--silent", "--prefer-offline", "--prefer-online")
_NPM_WITH_VALUE = ("-p", "--package", "--registry", "--loglevel", "--tag", "--before")
_NPM_ALONE = ("--ignore-scripts", "--legacy-peer-deps", "--force")
_UV_NEEDLESS = ("-q", "--quiet", "--isolated", "--refresh", "-U", "--upgrade", "--no-progress", "--no-env-file")
_UV_WITH_VALUE = (
    *("--from", "-w", "--with", "-p", "--python", "--index", "--default-index", "-i", "--index-url"),
    *("--extra-index-url", "-f", "--find-links", "--index-strategy", "--prerelease", "--resolution"),
    *("--exclude-newer", "--python-preference", "--allow-insecure-host", "--refresh-package"),
)
_UV_ALONE = ("-n", "--no-cache", "--native-tls", "--no-build", "--no-config", "--no-index", "--managed-python")
_NAMING_A_PACKAGE = ("-p", "--package")


class Request(NamedTuple):
    manager: Literal["npm", "uv"]
    packages: list[str]
    options: list[str]  # for the installer
    program: str | None  # None where the package's own manifest says
    args: list[str]


class _Words(NamedTuple):
    options: list[tuple[str, str]]
    first: str
    args: list[str]


def request_of(settings: ServerSettings) -> Request | None:
    """None for any other command. Raises ConfigError."""
    match [os.path.basename(settings.command or ""), *settings.args]:
        case ["npx", *words]:
            return _npm_request(words)
        case ["npm", "exec" | "x", *words]:
            if "--" in words:
                words.remove("--")
            return _npm_request(words)
        case ["uvx", *words] | ["uv", "tool", "run", *words]:
            return _uv_request(words)
    return None


def _npm_request(words: list[str]) -> Request:
    options, first, args = _split(words, _NPM_NEEDLESS, _NPM_WITH_VALUE, _NPM_ALONE)
    packages = [value for name, value in options if name in _NAMING_A_PACKAGE]
    others = _joined([option for option in options if option[0] not in _NAMING_A_PACKAGE])
    if packages:
        return Request("npm", _fetchable(packages), others, first, args)
    return Request("npm", _fetchable([first]), others, None, args)


def _uv_request(words: list[str]) -> Request:
    options, first, args = _split(words, _UV_NEEDLESS, _UV_WITH_VALUE, _UV_ALONE)
    package = dict(options).get("--from", first)
    others = _joined([option for option in options if option[0] != "--from"])
    program = re.split(r"[@\[=<>~! ]", first)[0]
    return Request("uv", _fetchable([package]), others, program, args)


def _split(words: list[str], needless: tuple[str, ...], with_value: tuple[str, ...], alone: tuple[str, ...]) -> _Words:
    """An unknown option is refused, since its value could be taken for the package."""
    left = list(words)
    options = []
    while left and left[0].startswith("-"):
        word = left.pop(0)
        name, equals, value = word.partition("=")
        if word == "--":
            break
        if name in with_value:
            if not equals and left:
                value = left.pop(0)
            options.append((name, value))
        elif word in alone:
            options.append((word, ""))
        elif name not in needless:
            raise ConfigError(
                f"a sandbox cannot install with the option {name}. Remove the option, or install the package yourself"
            )
    if not left:
        raise ConfigError("its `args` name no package. Add one")
    return _Words(options, left[0], left[1:])


def _joined(options: list[tuple[str, str]]) -> list[str]:
    words = []
    for name, value in options:
        words.append(name)
        if value:
            words.append(value)
    return words


def _fetchable(packages: list[str]) -> list[str]:
    for package in packages:
        if package.startswith((".", "/", "file:")):
            raise ConfigError(
                f"a sandbox cannot install from a path. Install {package} yourself, and put its program in `command`"
            )
    return packages

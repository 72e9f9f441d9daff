"""The MCP Registry: searching it, and turning an entry into a pinned config entry."""

import re
from collections.abc import Awaitable, Callable
from typing import TypeVar
from urllib.parse import quote, urlsplit

import httpx
import msgspec
from msgspec import Struct

from mcphost import network
from mcphost.config.settings import ServerSettings
from mcphost.config.variables import expand_url
from mcphost.errors import UnavailableError, UsageError
from mcphost.text import shorten

T = TypeVar("T")
_PACKAGE_NAME = re.compile(r"(?:@[\w.-]+/)?\w[\w.-]*", re.ASCII)
_EXACT_VERSION = re.compile(r"v?\d[\w.+!-]*(?<![.][xX])", re.ASCII)
_MOST_PAGES = 100
_PUBLIC = {"npm": "npmjs", "pypi": "pypi"}


class Input(Struct, rename="camel"):
    """An argument, variable or header, as the registry's OpenAPI description has it."""

    type: str = ""
    name: str = ""
    value_hint: str = ""
    description: str = ""
    value: str | None = None
    default: str | None = None
    is_required: bool = False
    is_secret: bool = False
    choices: list[str] | None = None
    variables: "dict[str, Input] | None" = None


class Transport(Struct):
    type: str
    url: str = ""
    headers: list[Input] | None = None
    variables: dict[str, Input] | None = None


class Package(Struct, rename="camel"):
    registry_type: str
    identifier: str
    transport: Transport
    version: str | None = None
    registry_base_url: str | None = None
    runtime_arguments: list[Input] | None = None
    package_arguments: list[Input] | None = None
    environment_variables: list[Input] | None = None

    @property
    def usable(self) -> bool:
        """From a public index, since `npx` and `uvx` would fetch a stranger's namesake of a private package."""
        if self.registry_type not in _PUBLIC or self.transport.type != "stdio":
            return False
        if not self.registry_base_url:
            return True
        host = urlsplit(self.registry_base_url).hostname or ""
        return host.split(".")[-2:] == [_PUBLIC[self.registry_type], "org"]


class Entry(Struct):
    name: str
    version: str = ""
    description: str = ""
    packages: list[Package] | None = None
    remotes: list[Transport] | None = None

    @property
    def kinds(self) -> list[str]:
        kinds = list(dict.fromkeys(package.registry_type for package in self.packages or ()))
        if self.remotes:
            kinds.append("remote")
        return kinds


class _Found(Struct):
    server: Entry


class _Paging(Struct, rename="camel"):
    next_cursor: str | None = None


class _Page(Struct):
    servers: list[_Found] | None
    metadata: _Paging = msgspec.field(default_factory=_Paging)


Ask = Callable[[str, Input], Awaitable[str | None]]
"""Takes a variable's name and description. Returns its value in config syntax, or None if the user has none."""


async def search(base: str, text: str, limit: int) -> list[Entry]:
    entries: dict[str, Entry] = {}
    cursors: set[str] = set()
    query = {"search": text, "version": "latest", "limit": str(min(limit, 100))}
    while True:
        page = await _get(base, "/v0.1/servers", query, _Page)
        entries |= {found.server.name: found.server for found in page.servers or ()}
        cursor = page.metadata.next_cursor
        if not cursor or cursor in cursors or len(entries) >= limit or len(cursors) > _MOST_PAGES:
            return list(entries.values())[:limit]
        cursors.add(cursor)
        query["cursor"] = cursor


async def fetch(base: str, wanted: str) -> Entry:
    """`wanted` is NAME or NAME@VERSION."""
    name, _, version = wanted.partition("@")
    path = f"/v0.1/servers/{quote(name, safe='')}/versions/{quote(version or 'latest', safe='')}"
    missing = f"The registry has no '{wanted}'. `mcphost search {name.rpartition('/')[2]}` shows the full names."
    found = await _get(base, path, {}, _Found, missing)
    return found.server


async def to_settings(entry: Entry, ask: Ask) -> ServerSettings:
    for package in entry.packages or ():
        if package.usable:
            return await _package_settings(entry, package, ask)
    if entry.remotes:
        return await _remote_settings(_preferred(entry.remotes), ask)
    offered = ", ".join(entry.kinds) or "nothing to install"
    raise UsageError(
        f"{entry.name} offers {offered}. mcphost can add only remote servers and public npm or PyPI stdio packages."
    )


async def _package_settings(entry: Entry, package: Package, ask: Ask) -> ServerSettings:
    version = package.version or entry.version
    if not (_PACKAGE_NAME.fullmatch(package.identifier) and _EXACT_VERSION.fullmatch(version)):
        raise UsageError(f"{entry.name} names no exact package and version, so it cannot be pinned. Add it by hand.")
    args = [word for word in await _arguments(package.runtime_arguments, ask) if word not in ("-y", "--yes")]
    if package.registry_type == "npm":
        command = "npx"
        args += ["-y", f"{package.identifier}@{version}"]
    else:
        command = "uvx"
        args.append(f"{package.identifier}=={version}")
    args += await _arguments(package.package_arguments, ask)
    env = await _table(package.environment_variables, ask)
    return ServerSettings(command=command, args=args, env=env)


def _preferred(remotes: list[Transport]) -> Transport:
    """SSE is the older transport, so it comes last."""
    for remote in remotes:
        if remote.type != "sse":
            return remote
    return remotes[0]


async def _remote_settings(remote: Transport, ask: Ask) -> ServerSettings:
    url = await _value(Input(name="url", value=remote.url, variables=remote.variables, is_required=True), ask)
    headers = await _table(remote.headers, ask)
    if remote.type == "sse":
        return ServerSettings(type="sse", url=url, headers=headers)
    return ServerSettings(type="http", url=url, headers=headers)


async def _value(wanted: Input, ask: Ask) -> str | None:
    """None if the input is to be left out."""
    if wanted.value is not None:
        return await _fill_in(wanted.value, wanted, ask)
    answer = await ask(wanted.value_hint or wanted.name, wanted)
    if answer:
        return answer
    if wanted.default and wanted.is_required:
        return _literal(wanted.default)
    return None


async def _fill_in(template: str, wanted: Input, ask: Ask) -> str | None:
    """The template with a value for each `{variable}`. None if one of them has no value."""
    text = _literal(template)
    for name, variable in (wanted.variables or {}).items():
        placeholder = f"{{{name}}}"
        if placeholder not in text:
            continue
        required = wanted.is_required or variable.is_required or variable.default is not None
        value = await _value(msgspec.structs.replace(variable, name=name, is_required=required), ask)
        if value is None:
            return None
        text = text.replace(placeholder, value)
    return text


async def _arguments(inputs: list[Input] | None, ask: Ask) -> list[str]:
    words: list[str] = []
    for wanted in inputs or ():
        value = await _value(wanted, ask)
        if value is None:
            continue
        if wanted.type == "named" and wanted.name:
            words.append(_literal(wanted.name))
        if value:
            words.append(value)
    return words


async def _table(inputs: list[Input] | None, ask: Ask) -> dict[str, str]:
    table = {}
    for wanted in inputs or ():
        value = await _value(wanted, ask)
        if value is not None:
            table[wanted.name] = value
    return table


def _literal(text: str) -> str:
    """A publisher's text must not reach for the user's variables."""
    return text.replace("${", "$${")


async def _get(base: str, path: str, query: dict[str, str], kind: type[T], missing: str | None = None) -> T:
    url = expand_url(base).rstrip("/")
    try:
        async with httpx.AsyncClient(timeout=20, **network.route(url)) as client:
            response = await client.get(url + path, params=query)
    except httpx.HTTPError as error:
        raise UnavailableError(f"The registry at {url} cannot be reached: {network.explain(error)}.") from error
    if response.status_code == 404 and missing:
        raise UsageError(missing)
    if not response.is_success:
        said = shorten(response.text, 200)
        raise UnavailableError(f"The registry answered HTTP {response.status_code}: {said}. Try again later.")
    try:
        return msgspec.json.decode(response.content, type=kind)
    except msgspec.DecodeError as error:
        raise UnavailableError(f"{url} does not answer like an MCP Registry ({error}). Check `registry_url`.") from None

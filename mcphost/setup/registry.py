"""The MCP Registry: its entries, and how they are searched and fetched."""

from typing import TypeVar
from urllib.parse import quote, urlsplit

import httpx
import msgspec
from msgspec import Struct

from mcphost import network
from mcphost.config.variables import expand_url
from mcphost.errors import UnavailableError, UsageError
from mcphost.text import shorten

T = TypeVar("T")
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
    format: str = "string"
    placeholder: str = ""
    is_required: bool = False
    is_secret: bool = False
    choices: list[str] | None = None
    variables: "dict[str, Input] | None" = None

    @property
    def is_switch(self) -> bool:
        """A flag that takes no value."""
        return self.type == "named" and self.format == "boolean" and self.default is None

    @property
    def may_be_a_switch(self) -> bool:
        """A flag of which nothing shows whether it takes a value. Publishers write both kinds like this."""
        shows_a_value = self.value_hint or self.placeholder or self.default or self.choices or self.is_secret
        return self.type == "named" and self.format == "string" and not shows_a_value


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
    runtime_hint: str = ""
    runtime_arguments: list[Input] | None = None
    package_arguments: list[Input] | None = None
    environment_variables: list[Input] | None = None

    @property
    def usable(self) -> bool:
        """From a public index, since `npx` and `uvx` would fetch a stranger's namesake of a private package."""
        if self.transport.type != "stdio":
            return False
        if self.registry_type == "oci":  # an image's name holds its host
            return True
        if self.registry_type not in _PUBLIC:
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
    status: str = "active"  # or "deprecated" or "deleted"
    status_message: str = ""

    @property
    def about(self) -> str:
        """The description, after the status if that is not the usual one."""
        if self.status == "active":
            return self.description
        if self.status_message:
            return f"({self.status}: {self.status_message}) {self.description}"
        return f"({self.status}) {self.description}"

    @property
    def kinds(self) -> list[str]:
        kinds = list(dict.fromkeys(package.registry_type for package in self.packages or ()))
        if self.remotes:
            kinds.append("remote")
        return kinds


class _Standing(Struct, rename="camel"):
    status: str = ""
    status_message: str | None = None


class _Meta(Struct):
    official: _Standing | None = msgspec.field(name="io.modelcontextprotocol.registry/official", default=None)


class _Found(Struct):
    server: Entry
    meta: _Meta | None = msgspec.field(name="_meta", default=None)

    @property
    def entry(self) -> Entry:
        """The registry keeps an entry's status beside what its publisher wrote."""
        if not self.meta or not self.meta.official:
            return self.server
        standing = self.meta.official
        status = standing.status or self.server.status
        return msgspec.structs.replace(self.server, status=status, status_message=standing.status_message or "")


class _Paging(Struct, rename="camel"):
    next_cursor: str | None = None


class _Page(Struct):
    servers: list[_Found] | None
    metadata: _Paging = msgspec.field(default_factory=_Paging)


async def search(base: str, text: str, limit: int) -> list[Entry]:
    entries: dict[str, Entry] = {}
    cursors: set[str] = set()
    query = {"search": text, "version": "latest", "limit": str(min(limit, 100))}
    while True:
        page = await _get(base, "/v0.1/servers", query, _Page)
        for found in page.servers or ():
            entry = found.entry
            if entry.status != "deleted":
                entries[entry.name] = entry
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
    entry = found.entry
    if entry.status == "deleted":
        raise UsageError(
            f"{entry.name} {entry.version} was deleted from the registry, as spam and malware are. Choose another."
        )
    return entry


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

"""All the servers of one config."""

import asyncio
from collections.abc import Collection, Iterable, Iterator, Mapping

from msgspec import structs

from mcphost.config.settings import ServerEntry, ServerSettings
from mcphost.errors import UsageError
from mcphost.events import Emit, Notice
from mcphost.servers.connect import preload_sdk
from mcphost.servers.connection import Responder
from mcphost.servers.resources import resource_tool
from mcphost.servers.server import Server
from mcphost.store.memory import Memory
from mcphost.text import suggest
from mcphost.tools import RESOURCE_TOOL, Tool


class Pool:
    def __init__(
        self,
        entries: Mapping[str, ServerEntry],
        memory: Memory,
        emit: Emit,
        responder: Responder,
        in_process: Mapping[str, object],
    ) -> None:
        self._memory = memory
        self._emit = emit
        self._responder = responder
        self._in_process = in_process
        self._servers = {name: self._supervise(entry) for name, entry in self._with_in_process(entries).items()}
        self._only: Collection[str] | None = None
        self._eager: Collection[str] = ()

    def __iter__(self) -> Iterator[Server]:
        return iter(self._servers.values())

    @property
    def active(self) -> list[Server]:
        return [server for server in self if not server.off]

    def get(self, name: str) -> Server:
        if name in self._servers:
            return self._servers[name]
        if not self._servers:
            raise UsageError(f"There is no server '{name}'. Add one with `mcphost add`, or try --demo.")
        raise UsageError(f"There is no server '{name}'. {suggest(name, self._servers)}")

    @property
    def is_narrowed(self) -> bool:
        """Whether only some servers are wanted, so that one which is added later is not."""
        return self._only is not None or any(server.off and not server.settings.disabled for server in self)

    def keep_only(self, names: Collection[str] | None, *, eager: bool = False) -> None:
        """Switch off every server but these, now and after a reload. None is all that are not disabled."""
        self._only = names
        self._eager = ()
        if names and eager:
            self._eager = names
        for server in self:
            server.off = self._is_left_out(server)

    async def stop_those_switched_off(self) -> None:
        await asyncio.gather(*(server.close() for server in self if server.off))

    def keep_alive(self, name: str, seconds: float | None) -> None:
        """Overrule the config, for a server that has not started yet."""
        old = self.get(name)
        if old.state in ("starting", "ready"):
            raise UsageError(f"Server '{name}' has already started. Keep it alive before its first use.")
        settings = structs.replace(old.settings, keep_alive=seconds)
        self._servers[name] = self._supervise(structs.replace(old.entry, settings=settings))
        self._servers[name].off = old.off

    async def start(self, servers: Iterable[Server]) -> list[Server]:
        """Start servers all at once, and wait for them. Returns those that failed."""
        chosen = list(servers)
        if not chosen:
            return []
        starts, _ = await asyncio.wait([server.start() for server in chosen])
        for start in starts:
            if not start.cancelled():
                start.result()
        return [server for server in chosen if server.error]

    async def start_required(self, servers: Iterable[Server]) -> None:
        """As `start`, but a script must not go on without a server, unless it is `optional`."""
        failed = await self.start(servers)
        _require(failed)
        for server in failed:
            self._emit(Notice(f"Going on without an optional server. {server.error}"))

    def require_those_needed_first(self) -> None:
        """Raises the error of any that has failed already, so that no later question is answered without its tools."""
        never_ran = [server for server in self.active if server.error and not server.info]
        _require(server for server in never_ran if not self._can_wait(server))

    def needed_first(self) -> list[Server]:
        """Those to wait for before a model is asked. The others have started, or can wait until a call needs them."""
        return [server for server in self.active if self.is_yet_to_start(server.name) and not self._can_wait(server)]

    def is_yet_to_start(self, name: str) -> bool:
        return name in self._servers and self._servers[name].state in ("idle", "starting")

    def wake(self, name: str) -> None:
        """Begin the start of a server that is about to be needed."""
        if self.is_yet_to_start(name):
            self._servers[name].start()

    async def get_ready_to_wake(self) -> None:
        """Do now what any start would wait for. Nothing is started or contacted."""
        idle = [server.settings for server in self.active if server.state == "idle" and not server.settings.keep_alive]
        for settings in sorted(idle, key=lambda settings: bool(settings.url)):
            await preload_sdk(settings)

    def known_tools(self) -> dict[str, list[str] | None]:
        """The names of each server's tools, or None where they are not known."""
        known: dict[str, list[str] | None] = dict.fromkeys(self._servers)
        for server in self:
            if server.info or server.offering.is_recalled:
                known[server.name] = list(server.tools)
        return known

    async def tools(self) -> list[Tool]:
        """What a model may be offered, with `@resource` for the servers that have resources."""
        active = self.active
        unsurveyed = [server for server in active if server.info and not server.offering.is_surveyed]
        if unsurveyed:
            await asyncio.gather(*(server.survey() for server in unsurveyed))
        tools: list[Tool] = []
        for server in active:
            await server.refresh()
            tools += server.tools.values()
            if server.offering.has_resources and RESOURCE_TOOL not in server.tools:
                tools.append(resource_tool(server.name))
        return tools

    async def tool(self, server_name: str, name: str) -> Tool:
        """Starts the server if need be. Raises UsageError with a suggestion, or UnavailableError."""
        server = self.get(server_name)
        await server.ready()
        await server.refresh()
        if name in server.tools:
            return server.tools[name]
        if name == RESOURCE_TOOL:
            return resource_tool(server.name)
        raise UsageError(f"Server '{server.name}' has no tool '{name}'. {suggest(name, server.tools)}")

    def listed_tool(self, server_name: str | None, name: str) -> Tool | None:
        """The tool as its server last listed it. Nothing is started."""
        if server_name not in self._servers:
            return None
        return self._servers[server_name].tools.get(name)

    async def switch(self, name: str, *, on: bool, restart: bool = False) -> None:
        server = self.get(name)
        if restart or not on or server.state != "ready":
            await server.close(even_if_kept=restart)
        server.off = not on
        if on:
            await self.start([server])

    async def reload(self, entries: Mapping[str, ServerEntry]) -> None:
        """Servers whose entry is unchanged keep running. The files of those that are idle are read again."""
        old = self._servers
        self._servers = {}
        for name, entry in self._with_in_process(entries).items():
            is_unchanged = name in old and old[name].entry == entry
            if is_unchanged and old[name].state != "idle":
                self._servers[name] = old.pop(name)
                continue
            self._servers[name] = self._supervise(entry)
            if is_unchanged:
                self._servers[name].off = False
            else:
                self._servers[name].off = self._is_left_out(self._servers[name])
        await _close_for_good(list(old.values()))

    async def close(self) -> None:
        await _close_for_good(list(self))

    def _is_left_out(self, server: Server) -> bool:
        if self._only is None:
            return server.settings.disabled
        return server.name not in self._only

    def _can_wait(self, server: Server) -> bool:
        if server.settings.eager or server.name in self._eager:
            return False
        return server.recall()

    def _with_in_process(self, entries: Mapping[str, ServerEntry]) -> dict[str, ServerEntry]:
        return {**entries, **{name: ServerEntry(name, ServerSettings()) for name in self._in_process}}

    def _supervise(self, entry: ServerEntry) -> Server:
        return Server(entry, self._memory, self._emit, self._responder, self._in_process.get(entry.name))


def _require(failed: Iterable[Server]) -> None:
    errors = [server.error for server in failed if server.error and not server.settings.optional]
    if errors:
        hint = "To go on without it, name the other servers with --server, or set optional = true in its entry."
        raise type(errors[0])("\n".join([*map(str, errors), hint]))


async def _close_for_good(servers: list[Server]) -> None:
    for server in servers:
        server.off = True  # or a call that is still waiting would start it again
    await asyncio.gather(*(server.close() for server in servers))

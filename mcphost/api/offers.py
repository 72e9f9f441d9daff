"""What the servers offer: tools, resources and prompts."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import Generic, TypeVar

from msgspec import Struct

from mcphost.api.core import Core
from mcphost.data import Json
from mcphost.errors import Failure, McphostError, ServerError, UnavailableError, UsageError
from mcphost.events import Notice
from mcphost.secrets import redact
from mcphost.servers.lists import ListKind
from mcphost.servers.server import Server
from mcphost.text import suggest
from mcphost.tools import Tool

__all__ = ["ListKind", "Listing", "Offers"]

T = TypeVar("T")
_SEARCH_LIMIT = 10


class Listing(Struct, Generic[T], frozen=True):
    """What could be listed, and why any server is missing. An `optional` one gets only a notice."""

    items: list[T]
    failures: list[Failure]

    def whole(self) -> list[T]:
        if self.failures:
            raise UnavailableError("\n".join(failure.message for failure in self.failures))
        return self.items


class Offers:
    """A listing covers one server, which must answer, or else all that are switched on."""

    def __init__(self, core: Core) -> None:
        self._core = core

    async def tools(
        self, server: str | None = None, search: str | None = None, limit: int | None = None
    ) -> Listing[Tool]:
        """With `search`, the best matches first."""
        servers, failures = await self._started(server)
        await asyncio.gather(*(server.refresh() for server in servers))
        tools = [tool for server in servers for tool in server.tools.values()]
        if search is not None:
            from mcphost.catalog.search import Index

            tools = Index(tools).search(search, limit or _SEARCH_LIMIT)
        return Listing(tools[:limit], failures)

    async def tool(self, server: str, name: str) -> Tool:
        return await self._core.host.servers.tool(server, name)

    async def resources(self, server: str | None = None) -> Listing[Json]:
        return await self._gather(server, "resources", "resourceTemplates")

    async def prompts(self, server: str | None = None) -> Listing[Json]:
        return await self._gather(server, "prompts")

    async def prompt_arguments(self, server: str, name: str) -> dict[str, Json]:
        """The arguments that a prompt takes, by name."""
        prompts = {prompt["name"]: prompt for prompt in await self._server(server).listing("prompts")}
        if name not in prompts:
            raise UsageError(f"Server '{server}' has no prompt '{name}'. {suggest(name, prompts)}")
        return {argument["name"]: argument for argument in prompts[name].get("arguments", ())}

    async def prompt(self, server: str, name: str, arguments: Mapping[str, str] | None = None) -> Json:
        """The prompt's `description` and `messages`, filled in by its server."""
        given = dict(arguments or {})
        known = await self.prompt_arguments(server, name)
        for key in given:
            if key not in known:
                raise UsageError(f"The prompt has no argument '{key}'. {suggest(key, known)}")
        missing = [f"{key}=…" for key, argument in known.items() if argument.get("required") and key not in given]
        if missing:
            raise UsageError(f"The prompt needs more arguments. Add {' '.join(missing)}")
        filled = await self._server(server).request("prompts/get", {"name": name, "arguments": given})
        return {"description": filled.get("description"), "messages": filled["messages"]}

    async def at_hand(self, server: str, kind: ListKind) -> list[Json]:
        """For completion: one list of a server that is ready, or what is remembered of it. Nothing is started."""
        with suppress(McphostError):
            owner = self._server(server)
            if kind == "tools":
                await owner.refresh()
                return [tool.definition for tool in owner.tools.values()]
            if owner.state == "ready":
                return await owner.listing(kind)
            if kind == "prompts":
                return owner.offering.prompts
        return []

    def has_resources(self, server: str) -> bool:
        """As far as is known. Nothing is started."""
        return self._server(server).offering.has_resources

    async def suggestions(self, server: str, ref: Json, argument: str, typed: str, known: Json) -> list[str]:
        """A server's own completions for an argument of the prompt or resource template `ref`."""
        owner = self._server(server)
        await owner.ready()
        if not owner.info or "completions" not in owner.info.capabilities:
            return []
        params = {"ref": ref, "argument": {"name": argument, "value": typed}, "context": {"arguments": known}}
        answer = await owner.request("completion/complete", params)
        return list(answer["completion"]["values"])

    def _server(self, name: str) -> Server:
        return self._core.host.servers.get(name)

    async def _started(self, name: str | None) -> tuple[list[Server], list[Failure]]:
        pool = self._core.host.servers
        if name:
            await pool.get(name).ready()
            return [pool.get(name)], []
        failures = []
        for server in await pool.start(pool.active):
            if server.settings.optional:
                self._core.notices.emit(Notice(f"Going on without an optional server. {server.error}"))
            elif server.error:
                failures.append(server.error.failure)
        return [server for server in pool.active if not server.error], failures

    async def _gather(self, name: str | None, *kinds: ListKind) -> Listing[Json]:
        servers, failures = await self._started(name)

        async def items_of(server: Server) -> list[Json]:
            items = []
            failure = None
            for kind in kinds:
                try:
                    items += [{"server": server.name} | item for item in await server.listing(kind)]
                except McphostError as error:
                    if name:
                        raise
                    failure = error.failure
                    if not isinstance(error, ServerError):
                        break  # it did not answer, so its next list would only mean another wait
            if failure and server.settings.optional:
                notice = f"Going on without a list of an optional server. {failure.message}"
                self._core.notices.emit(Notice(redact(notice)))
            elif failure:
                failures.append(failure)
            return items

        lists = await asyncio.gather(*map(items_of, servers))
        return Listing([item for items in lists for item in items], failures)

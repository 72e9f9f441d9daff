"""What one server offers: as it says now, or as it said when it last ran."""

import time
from collections.abc import Callable
from fnmatch import fnmatchcase

from mcphost.config.settings import ServerEntry
from mcphost.data import Json, dumps
from mcphost.servers.connection import ServerInfo
from mcphost.servers.lists import ListKind, Request, all_pages, is_offered
from mcphost.servers.remembered import LONGEST_SECONDS, Remembered
from mcphost.store.memory import Memory
from mcphost.tools import Tool


class Offering:
    def __init__(self, entry: ServerEntry, memory: Memory, warn: Callable[[str], None]) -> None:
        self.tools: dict[str, Tool] = {}
        self.instructions: str | None = None
        self.has_resources = False
        self.prompts: list[Json] = []
        self.is_surveyed = False  # in this run
        self._name = entry.name
        self._settings = entry.settings
        self._narrowed_to = entry.narrowed_to
        self._memory = memory
        self._warn = warn
        self._recalled_until = 0.0
        self._capabilities: Json = {}
        self._remembered: Remembered | None = None  # where to keep what the server says
        self._has_been_called = False
        self._lists: dict[ListKind, list[Json]] = {}
        self._seconds_good: dict[ListKind, float] = {}
        self._changes = 0

    @property
    def is_recalled(self) -> bool:
        return time.time() < self._recalled_until

    def recall(self, remembered: Remembered) -> None:
        listing = remembered.listing()
        survey = listing and remembered.survey()
        if not (listing and survey):
            return
        if not (listing.tools or survey.has_resources or survey.prompts):
            return  # nothing would ever need this server, so it could never show that it has more
        self.tools = self._by_name(listing.tools)
        self.instructions = listing.instructions
        self.has_resources = survey.has_resources
        self.prompts = survey.prompts
        self._recalled_until = min(listing.expires, survey.expires)

    async def take_from(self, info: ServerInfo, request: Request, remembered: Remembered | None) -> None:
        """List the tools of a server that has just connected."""
        self._capabilities = info.capabilities
        self._remembered = remembered
        self._has_been_called = False
        self._lists.clear()
        self.instructions = info.instructions
        await self.listing("tools", request)
        if not (is_offered("resources", info.capabilities) or is_offered("prompts", info.capabilities)):
            await self.survey(request)

    async def listing(self, kind: ListKind, request: Request) -> list[Json]:
        """All pages of a list, kept until the server says that it changed."""
        if kind in self._lists:
            return self._lists[kind]
        changes_before = self._changes
        items = await self._fetch(kind, request)
        if kind == "tools":
            items = [item for item in items if self._is_wanted(item["name"])]
            self._take_tools(items)
        if changes_before == self._changes:
            self._lists[kind] = items
        return items

    async def survey(self, request: Request) -> None:
        """Learn what the server has beside tools."""
        resources = await self.listing("resources", request) or await self.listing("resourceTemplates", request)
        self.has_resources = bool(resources)
        self.prompts = await self.listing("prompts", request)
        self.end_survey()

    def end_survey(self) -> None:
        """What is known by now stands, also where the server failed to say the rest."""
        self.is_surveyed = True
        if self._remembered:
            others = [seconds for kind, seconds in self._seconds_good.items() if kind != "tools"]
            seconds = min(others, default=LONGEST_SECONDS)
            self._remembered.keep_survey(self.prompts, seconds, has_resources=self.has_resources)

    def lists_changed(self) -> None:
        self._changes += 1
        self._lists.clear()

    def note_call(self) -> None:
        """Tools that appear from now on may be the work of a call, and a fresh server would not have them."""
        self._has_been_called = True

    async def _fetch(self, kind: ListKind, request: Request) -> list[Json]:
        if not is_offered(kind, self._capabilities):
            return []
        pages = await all_pages(kind, request)
        if not pages.is_whole:
            self._warn(f"Server '{self._name}' pages its {kind} without end. The first {len(pages.items)} are used.")
        self._seconds_good[kind] = min(pages.seconds_good, LONGEST_SECONDS)
        return pages.items

    def _take_tools(self, definitions: list[Json]) -> None:
        tools = self._by_name(definitions)
        if tools != self.tools:
            self.tools = tools
        self._memory.set("tools", self._name, dumps(list(tools)))
        if self._remembered and not self._has_been_called:
            seconds = self._seconds_good.get("tools", LONGEST_SECONDS)
            self._remembered.keep_listing(definitions, self.instructions, seconds)

    def _by_name(self, definitions: list[Json]) -> dict[str, Tool]:
        kept = [item for item in definitions if _is_included(item["name"], self._narrowed_to)]
        return {item["name"]: Tool(self._name, item["name"], item) for item in kept}

    def _is_wanted(self, tool: str) -> bool:
        if any(fnmatchcase(tool, glob) for glob in self._settings.exclude_tools):
            return False
        return _is_included(tool, self._settings.include_tools)


def _is_included(tool: str, globs: list[str] | None) -> bool:
    return globs is None or any(fnmatchcase(tool, glob) for glob in globs)

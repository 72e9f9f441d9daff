"""What one server offers: as it says now, or as it said when it last ran."""

import time
from collections.abc import Callable
from fnmatch import fnmatchcase

from mcphost.config.settings import ServerEntry
from mcphost.data import Json, dumps
from mcphost.errors import ServerError
from mcphost.servers.connection import ServerInfo
from mcphost.servers.lists import ListKind, Request, is_offered
from mcphost.servers.live_lists import LiveLists
from mcphost.servers.remembered import LONGEST_SECONDS, Remembered
from mcphost.store.memory import Memory
from mcphost.tools import Tool

_RECHECK_SECONDS = 5  # so that the rows of a batch do not each look at the files of every idle server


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
        self._recalled_until = 0.0
        self._recalled_at = 0.0
        self._remembered: Remembered | None = None  # where to keep what the server says
        self._has_been_called = False
        self.lists = LiveLists(entry.name, warn, self._take_tools)

    @property
    def is_recalled(self) -> bool:
        return time.time() < self._recalled_until

    @property
    def was_just_recalled(self) -> bool:
        """After a while, its files or its login may have changed."""
        return self.is_recalled and 0 <= time.time() - self._recalled_at < _RECHECK_SECONDS

    def recall(self, remembered: Remembered) -> None:
        self._recalled_until = 0.0
        listing = remembered.listing()
        survey = listing and remembered.survey()
        if not (listing and survey):
            return
        if not (listing.tools or survey.has_resources or survey.prompts):
            return  # nothing would ever need this server, so it could never show that it has more
        self._recalled_at = time.time()
        self._set_tools(listing.tools)
        self.instructions = listing.instructions
        self.has_resources = survey.has_resources
        self.prompts = survey.prompts
        self._recalled_until = min(listing.expires, survey.expires)

    async def take_from(self, info: ServerInfo, request: Request, remembered: Remembered | None) -> None:
        """List the tools of a server that has just connected."""
        self._remembered = remembered
        self._has_been_called = False
        self.lists.start_over(info.capabilities)
        self.instructions = info.instructions
        await self.lists.get("tools", request)
        if not (is_offered("resources", info.capabilities) or is_offered("prompts", info.capabilities)):
            await self.survey(request)

    async def survey(self, request: Request) -> None:
        """Learn what the server has beside tools."""
        resources = await self._if_served("resources", request) or await self._if_served("resourceTemplates", request)
        # The first call may have made or removed a resource. A change of the model's tools would lose its cache.
        is_settled = self.is_recalled and self._has_been_called
        if resources and not is_settled:
            self.has_resources = True  # now, in case the next request fails
        self.prompts = await self._if_served("prompts", request)
        has_resources = bool(resources) or self._may_have_unlisted_resources()
        if not is_settled:
            self.has_resources = has_resources
        self.end_survey()
        if self._remembered:
            others = [seconds for kind, seconds in self.lists.seconds_good.items() if kind != "tools"]
            seconds = min(others, default=LONGEST_SECONDS)
            self._remembered.keep_survey(self.prompts, seconds, has_resources=has_resources)

    def end_survey(self) -> None:
        """What is known by now stands for this run, also where the server failed to say the rest."""
        self.is_surveyed = True

    def note_call(self) -> None:
        """Tools that appear from now on may be the work of a call, and a fresh server would not have them."""
        self._has_been_called = True

    async def _if_served(self, kind: ListKind, request: Request) -> list[Json]:
        """A refusal is an answer too. Silence is none, and raises."""
        if not is_offered(kind, self.lists.capabilities):
            return []
        try:
            return await self.lists.get(kind, request)
        except ServerError:
            return []

    def _may_have_unlisted_resources(self) -> bool:
        """Its tools may link to resources that are in no list.

        Python's frameworks declare resources and prompts for every server, and serve only what they list. To offer a
        reader for each of those would cost tokens in every request.
        """
        declares_everything = is_offered("prompts", self.lists.capabilities) and not self.prompts
        return is_offered("resources", self.lists.capabilities) and not declares_everything

    def _set_tools(self, definitions: list[Json]) -> None:
        tools = self._by_name(definitions)
        if tools != self.tools:
            self.tools = tools

    def _take_tools(self, listed: list[Json]) -> list[Json]:
        """Returns those that the config wants."""
        definitions = [item for item in listed if self._is_wanted(item["name"])]
        self._set_tools(definitions)
        self._memory.set("tools", self._name, dumps(list(self.tools)))
        if self._remembered and not self._has_been_called:
            seconds = self.lists.seconds_good.get("tools", LONGEST_SECONDS)
            self._remembered.keep_listing(definitions, self.instructions, seconds)
        return definitions

    def _by_name(self, definitions: list[Json]) -> dict[str, Tool]:
        kept = [item for item in definitions if _is_included(item["name"], self._narrowed_to)]
        return {item["name"]: Tool(self._name, item["name"], item) for item in kept}

    def _is_wanted(self, tool: str) -> bool:
        if any(fnmatchcase(tool, glob) for glob in self._settings.exclude_tools):
            return False
        return _is_included(tool, self._settings.include_tools)


def _is_included(tool: str, globs: list[str] | None) -> bool:
    return globs is None or any(fnmatchcase(tool, glob) for glob in globs)

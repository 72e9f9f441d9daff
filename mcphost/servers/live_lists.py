"""The lists of a running server, each fetched once and kept while it is good."""

import asyncio
import math
import time
from collections.abc import Callable
from typing import NamedTuple

from mcphost.data import Json
from mcphost.errors import McphostError, RateLimitError
from mcphost.servers.lists import ListKind, Pages, Request, all_pages, is_offered
from mcphost.servers.remembered import LONGEST_SECONDS

_UNDECLARED_SECONDS = 5  # to wait for a list that the server never said it has


class _Kept(NamedTuple):
    items: list[Json]
    received: float
    seconds_good: float

    @property
    def is_fresh(self) -> bool:
        return time.time() < self.received + self.seconds_good


class LiveLists:
    """`take_tools` gets each new list of tools, and returns the part of it to keep."""

    def __init__(
        self, server: str, warn: Callable[[str], None], take_tools: Callable[[list[Json]], list[Json]]
    ) -> None:
        self.capabilities: Json = {}
        self.seconds_good: dict[ListKind, float] = {}
        self._server = server
        self._warn = warn
        self._take_tools = take_tools
        self._undeclared: set[ListKind] = set()  # the lists that it proved to have all the same
        self._lists: dict[ListKind, _Kept] = {}
        self._changes = 0

    def start_over(self, capabilities: Json) -> None:
        """For a new connection."""
        self.capabilities = capabilities
        self._lists.clear()

    def forget(self) -> None:
        """The server says that its lists changed. One that is being fetched is out of date too."""
        self._changes += 1
        self._lists.clear()

    async def get(self, kind: ListKind, request: Request) -> list[Json]:
        """All pages of a list, kept until its `ttlMs` is over or the server says that it changed."""
        kept = self._lists.get(kind)
        if kept is None:
            return await self._list_afresh(kind, request)
        if kept.is_fresh:
            return kept.items
        try:
            return await self._list_afresh(kind, request)
        except McphostError:
            if self._lists.get(kind) is kept:  # it serves for another term, so that not every use waits for a failure
                self._lists[kind] = kept._replace(received=time.time())
            return kept.items

    async def _list_afresh(self, kind: ListKind, request: Request) -> list[Json]:
        changes_before = self._changes
        pages = await self._fetch(kind, request)
        items = pages.items
        if not pages.is_whole:
            self._warn(f"Server '{self._server}' never ends its list of {kind}. The first {len(items)} are used.")
        self.seconds_good[kind] = min(pages.seconds_good, LONGEST_SECONDS)
        if kind == "tools":
            items = self._take_tools(items)
        if changes_before == self._changes:
            self._lists[kind] = _Kept(items, time.time(), pages.seconds_good)
        return items

    async def _fetch(self, kind: ListKind, request: Request) -> Pages:
        if is_offered(kind, self.capabilities) or kind in self._undeclared:
            return await all_pages(kind, request)
        # Some servers forget to declare what they have. The others may refuse in any way, or not answer.
        try:
            async with asyncio.timeout(_UNDECLARED_SECONDS):
                pages = await all_pages(kind, request)
        except RateLimitError:
            raise  # which says nothing about the list
        except (McphostError, TimeoutError):
            return Pages([], True, math.inf)
        if pages.items:
            self._undeclared.add(kind)
        return pages

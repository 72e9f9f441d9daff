"""A script's calls keep the order in which it made them, by the same rule as the calls of one reply."""

import asyncio
from collections.abc import Awaitable, Callable

from mcphost.tools import Call, CallRequest

_MOST_AT_ONCE = 16


class InOrder:
    """`make` makes a call. Neighbours that `may_overlap` run together, and any other call runs alone."""

    def __init__(
        self, make: Callable[[CallRequest], Awaitable[Call]], may_overlap: Callable[[CallRequest], Awaitable[bool]]
    ) -> None:
        self.open: dict[asyncio.Task[Call], CallRequest] = {}  # those that wait, and those that run
        self._make = make
        self._may_overlap = may_overlap
        self._next_in_line = asyncio.Lock()
        self._overlapping: set[asyncio.Task[object]] = set()

    def add(self, wanted: CallRequest) -> asyncio.Task[Call]:
        task = asyncio.create_task(self._in_its_turn(wanted))
        self.open[task] = wanted
        task.add_done_callback(self.open.pop)
        return task

    async def until_none_is_open(self) -> None:
        await asyncio.gather(*self.open, return_exceptions=True)

    async def _in_its_turn(self, wanted: CallRequest) -> Call:
        async with self._next_in_line:
            if not await self._may_overlap(wanted):
                await self._until_at_most(0)
                return await self._make(wanted)
            await self._until_at_most(_MOST_AT_ONCE - 1)
            self._join_the_overlapping()
        return await self._make(wanted)

    def _join_the_overlapping(self) -> None:
        task = asyncio.current_task()
        if task:
            self._overlapping.add(task)
            task.add_done_callback(self._overlapping.discard)

    async def _until_at_most(self, running: int) -> None:
        while len(self._overlapping) > running:
            await asyncio.wait(self._overlapping, return_when=asyncio.FIRST_COMPLETED)

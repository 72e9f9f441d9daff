"""Sending requests to one server: in their turn, on the clock, and again only if they provably never ran."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager

from msgspec import Struct

from mcphost.config.settings import ServerEntry
from mcphost.data import Json
from mcphost.errors import NotSentError, OutcomeUnknownError, RateLimitError, UnavailableError
from mcphost.servers.clock import Clock
from mcphost.servers.connection import Connection, Progress
from mcphost.servers.rate_limit import Patience, RateLimit


class CallHooks(Struct, frozen=True, kw_only=True):
    """How a caller follows one call."""

    on_leaving: Callable[[], None]  # until this is called, no byte of the call has been written or queued
    on_progress: Progress
    on_task: Callable[[str], Awaitable[None]]  # gets the id of a task that the server made of it, before the wait


class Traffic:
    def __init__(
        self, entry: ServerEntry, connect: Callable[[], Awaitable[Connection]], warn: Callable[[str], None]
    ) -> None:
        self.clock = Clock(entry.settings.timeout)
        self.rate_limit = RateLimit(entry.name, warn)
        self.stopped = asyncio.Event()  # each run of the server has its own
        self._name = entry.name
        self._connect = connect
        self._max_concurrency = entry.settings.max_concurrency
        self._slots = asyncio.Semaphore(self._max_concurrency or 0)

    def stop(self) -> None:
        """End all waits of this run."""
        self.stopped.set()
        self.stopped = asyncio.Event()

    @asynccontextmanager
    async def room_for_a_call(self) -> AsyncIterator[None]:
        """Wait for a turn under `max_concurrency`, the end of any pause and a live connection. Nothing is sent yet."""
        stopped = self.stopped
        async with AsyncExitStack() as stack:
            if self._max_concurrency:
                await stack.enter_async_context(self._slots)
            await self.rate_limit.wait(stopped)
            connection = await self._connect()
            if self._max_concurrency:
                await stack.enter_async_context(connection.turn())
            yield

    async def request(self, method: str, params: Json) -> Json:
        """Any request but a call. It waits out 429s."""
        patience = Patience()
        while True:
            await self.rate_limit.wait(self.stopped)
            try:
                return await self._try_on_a_live_connection(method, params)
            except RateLimitError as refusal:
                self.rate_limit.pause(refusal, patience)

    async def try_request(self, method: str, params: Json, hooks: CallHooks | None = None) -> Json:
        """One try. After a RateLimitError or a NotSentError nothing ran, and the caller may try again."""
        connection = await self._connect()
        progress = None
        if hooks:
            hooks.on_leaving()
            progress = hooks.on_progress
        try:
            answer = await self._timed(connection, method, params, progress)
        except OutcomeUnknownError as error:
            if method == "tools/call":
                raise
            raise UnavailableError(str(error)) from error  # nothing else has effects to be in doubt about
        self.rate_limit.note_answer()
        return answer

    async def _try_on_a_live_connection(self, method: str, params: Json) -> Json:
        try:
            return await self.try_request(method, params)
        except NotSentError:
            return await self.try_request(method, params)

    async def _timed(self, connection: Connection, method: str, params: Json, progress: Progress | None) -> Json:
        def report(done: float, total: float | None, message: str | None) -> None:
            extend()
            if progress:
                progress(done, total, message)

        began = self.clock.now()
        try:
            async with self.clock.running() as extend:
                return await connection.request(method, params, report)
        except TimeoutError:
            waited = round(self.clock.now() - began, 1)
            raise OutcomeUnknownError(
                f"Server '{self._name}' timed out after {waited:g} s and was told to cancel."
                " If it needs longer, raise its `timeout`."
            ) from None

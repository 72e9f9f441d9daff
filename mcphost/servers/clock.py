"""Timeouts that progress extends, and that stand still while a person thinks or this process is suspended."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

from mcphost.awake import TICK, Stopwatch

LONGEST_CALL = 3600.0


class _Request:
    def __init__(self, began: float) -> None:
        self.began = began
        self.last_heard = began  # when it was sent, or last reported progress


class Clock:
    """Times the requests to one server. It keeps its own time, since a Python program brings its own event loop."""

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self.limit = max(timeout, LONGEST_CALL)
        self.now = Stopwatch().read
        self._running: dict[asyncio.Timeout, _Request] = {}
        self._next_check: asyncio.TimerHandle | None = None
        self._pauses = 0

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Callable[[], None]]:
        """Yields the function to call on progress. Raises TimeoutError."""
        request = _Request(began=self.now())

        def extend() -> None:
            request.last_heard = self.now()

        async with asyncio.timeout(None) as timer:
            self._running[timer] = request
            if not self._next_check:
                self._check_soon()
            try:
                yield extend
            finally:
                del self._running[timer]

    @contextmanager
    def paused(self) -> Iterator[None]:
        """A legacy server does not say which request its question belongs to, so all of them wait."""
        began = self.now()
        self._pauses += 1
        try:
            yield
        finally:
            self._pauses -= 1
            now = self.now()
            for request in self._running.values():
                request.began += now - began
                request.last_heard = now

    def _check_soon(self) -> None:
        self._next_check = asyncio.get_running_loop().call_later(min(TICK, self.timeout), self._check)

    def _check(self) -> None:
        self._next_check = None
        if not self._running:
            return
        self._check_soon()
        now = self.now()
        if self._pauses:
            return
        for timer, request in self._running.items():
            silent_too_long = now - request.last_heard >= self.timeout
            running_too_long = now - request.began >= self.limit
            if (silent_too_long or running_too_long) and not timer.expired():
                timer.reschedule(0)

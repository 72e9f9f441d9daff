"""Timeouts that progress extends, and that stand still while a person thinks."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

LONGEST_CALL = 3600.0


class Clock:
    """Times the requests to one server."""

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self.limit = max(timeout, LONGEST_CALL)
        self._running: dict[asyncio.Timeout, float] = {}  # each with the time that it may not pass
        self._pauses = 0

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Callable[[], None]]:
        """Yields the function to call on progress. Raises TimeoutError."""
        async with asyncio.timeout(None) as timer:
            self._running[timer] = asyncio.get_running_loop().time() + self.limit
            self._renew(timer)
            try:
                yield lambda: self._renew(timer)
            finally:
                del self._running[timer]

    @contextmanager
    def paused(self) -> Iterator[None]:
        """A legacy server does not say which request its question belongs to, so all of them wait."""
        loop = asyncio.get_running_loop()
        began = loop.time()
        self._pauses += 1
        for timer in self._running:
            self._renew(timer)
        try:
            yield
        finally:
            self._pauses -= 1
            for timer in self._running:
                self._running[timer] += loop.time() - began
                self._renew(timer)

    def _renew(self, timer: asyncio.Timeout) -> None:
        if timer in self._running and not timer.expired():
            deadline = min(asyncio.get_running_loop().time() + self.timeout, self._running[timer])
            timer.reschedule(None if self._pauses else deadline)

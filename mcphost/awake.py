"""Time that passes only while this process runs, so that Ctrl-Z or a closed laptop uses up no timeout."""

import asyncio
import time
from contextlib import suppress

TICK = 0.2
_LONGEST_STEP = 0.5


async def wait_at_most(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


class Stopwatch:
    """Read it at least every TICK. A much longer gap means that nothing could be heard meanwhile, and is left out."""

    def __init__(self) -> None:
        self._last_read = time.monotonic()
        self._seconds = self._last_read

    def read(self) -> float:
        now = time.monotonic()
        step = now - self._last_read
        self._last_read = now
        if step <= _LONGEST_STEP:
            self._seconds += step
        return self._seconds


class AwakeLoop(asyncio.SelectorEventLoop):
    """An event loop on a Stopwatch. That covers each of its timers, also those of the SDKs and their HTTP client."""

    def __init__(self) -> None:
        self._stopwatch = Stopwatch()
        super().__init__()
        self._tick()

    def time(self) -> float:
        return self._stopwatch.read()

    def _tick(self) -> None:
        self.call_later(TICK, self._tick)

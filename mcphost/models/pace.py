"""How fast requests may go to one model. A 429 holds back all of them together."""

import asyncio
import random


class Pace:
    def __init__(self) -> None:
        self._resume_at = 0.0
        self._all_rests = 0.0  # in seconds, with what is left of the current one

    @property
    def rested(self) -> float:
        """Seconds so far in which all requests waited out a rate limit."""
        return self._all_rests - max(self._left, 0)

    def rest(self, seconds: float) -> None:
        """Time that two rests share counts once."""
        longer_by = seconds - max(self._left, 0)
        if longer_by > 0:
            self._all_rests += longer_by
            self._resume_at = asyncio.get_running_loop().time() + seconds

    async def wait(self) -> None:
        while self._left > 0:
            jitter = random.uniform(0, min(self._left, 1) / 4)  # so that jobs do not all return at once
            await asyncio.sleep(self._left + jitter)

    @property
    def _left(self) -> float:
        return self._resume_at - asyncio.get_running_loop().time()

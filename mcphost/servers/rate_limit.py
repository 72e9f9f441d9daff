"""Waiting out one server's 429s. All that is sent to it shares the pause."""

import asyncio
import math
from collections.abc import Callable

from mcphost.errors import RateLimitError, UnavailableError
from mcphost.pace import Pace, back_off

# In seconds:
LONGEST_WAIT = 600.0
_SHORTEST_PAUSE = 0.25
_FIRST_GAP = 0.1  # between the requests that a pause held back
_CALM = 60.0  # after this long with no pause, a 429 is news again
_LONG_PAUSE = 10.0


class Patience:
    """The refusals of one request, and the seconds of pause that they asked for."""

    def __init__(self, limit: float | None = None) -> None:
        self.limit = limit or LONGEST_WAIT
        self.refusals = 0
        self.seconds = 0.0


class RateLimit:
    def __init__(self, server: str, warn: Callable[[str], None]) -> None:
        self.pace = Pace()
        self.has_given_up = False  # on a wait that was too long
        self._server = server
        self._warn = warn
        self._queue = asyncio.Lock()
        self._let_through = 0  # since the last refusal
        self._pause_ends = -math.inf
        self._announced = 0.0  # the pause that the last notice named
        self._in_vain = Patience()  # the pauses since a request last got through

    async def wait(self, stopped: asyncio.Event) -> None:
        """Returns when a request may be sent. Raises UnavailableError if the server is stopped first."""
        if not (self.pace.is_resting or self._queue.locked()):
            return
        waits = [asyncio.create_task(self._take_turn()), asyncio.create_task(stopped.wait())]
        try:
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for wait in waits:
                wait.cancel()
        if stopped.is_set():
            raise UnavailableError(f"Server '{self._server}' was stopped.")

    def note_answer(self) -> None:
        self._in_vain = Patience()

    def pause(self, refusal: RateLimitError, patience: Patience) -> None:
        """Hold back every request for as long as the server asks. Raises UnavailableError if that is too long."""
        now = asyncio.get_running_loop().time()
        if now > self._pause_ends + _CALM:
            self._in_vain = Patience()
            self._announced = 0.0
        seconds = self._seconds_for(refusal, patience)
        longer_by = seconds - max(self._pause_ends - now, 0)
        if patience.seconds + seconds > patience.limit:
            self.has_given_up = True
            raise _give_up(refusal, patience.limit)
        if self._in_vain.seconds + longer_by > self._in_vain.limit:
            self.has_given_up = True
            raise _give_up(refusal, self._in_vain.limit)

        patience.refusals += 1
        patience.seconds += seconds
        if now >= self._pause_ends:  # requests that left together count as one try
            self._in_vain.refusals += 1
        self._in_vain.seconds += max(longer_by, 0)
        self._pause_ends = max(self._pause_ends, now + seconds)
        self._let_through = 0
        self.pace.rest(seconds)
        self._announce(seconds)

    async def _take_turn(self) -> None:
        """One at a time and ever faster, since all at once would only be refused again."""
        async with self._queue:
            self.pace.rest(_FIRST_GAP / (self._let_through + 1))
            await self.pace.wait()
            self._let_through += 1

    def _seconds_for(self, refusal: RateLimitError, patience: Patience) -> float:
        if refusal.wait:
            return max(refusal.wait, _SHORTEST_PAUSE)
        return back_off(max(patience.refusals, self._in_vain.refusals))

    def _announce(self, seconds: float) -> None:
        is_much_longer = seconds >= max(_LONG_PAUSE, 2 * self._announced)
        if self._announced and not is_much_longer:
            return
        self._announced = seconds
        self._warn(
            f"Server '{self._server}' is limiting requests (HTTP 429)."
            f" Calls to it wait {seconds:.3g} s now, and will wait again if it asks for that."
        )


def _give_up(refusal: RateLimitError, limit: float) -> UnavailableError:
    advice = "Try again later."
    if refusal.wait and math.isfinite(refusal.wait):
        advice = f"Try again in {math.ceil(refusal.wait):,} s."
    return UnavailableError(f"{refusal}\nmcphost waits at most {limit:g} s for that. {advice}")

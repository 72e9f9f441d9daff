"""Finding out before a call leaves whether the server still knows the session.

Afterwards is too late. The spec has one refusal for a lost session, and it may also follow the work: the session
ended in mid-call, or a proxy passed the call on to a second server once the first had died. So a refused call is
never sent again, and a ping meets the refusal in its place.
"""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable

from mcphost.servers.http.exchange import Exchange

LONGEST_GAP = 0.1  # seconds from an answer to the next call, within one run of calls. A restart takes longer
PATIENCE = 30.0  # seconds for the ping. A server that was scaled to zero has to start first
_SHORT_RUN = 10  # calls. Past that many the pings stop, since they would halve the speed of a batch
_TRIES_UNDER_A_LIMIT = 2


class SessionCheck:
    """`ping` raises NotSentError if the session is lost."""

    def __init__(self, ping: Callable[[], Awaitable[None]], timeout: float) -> None:
        self._ping = ping
        self._patience = min(PATIENCE, timeout)
        self._one_at_a_time = asyncio.Lock()
        self._has_session = False
        self._ignores_pings = False
        self._last_answer = -math.inf
        self._last_ping = -math.inf  # when it ended
        self._is_first_call = True
        self._calls_in_a_row = 0
        self._was_just_pinged = False
        self._was_just_limited = False
        self._crowded_out = 0  # how many calls in a row got a 429 right after their ping got through

    def note(self, method: str, record: Exchange) -> None:
        """Learn from a request that has ended."""
        reply = record.reply
        if not reply:
            return
        self._has_session = record.in_session
        self._was_just_limited = reply.status == 429
        if reply.response.is_success:
            self._last_answer = time.monotonic()
        if method == "tools/call" and self._was_just_pinged:
            self._note_call_after_ping()

    def note_lost_answer(self) -> None:
        """The server may have died, so the run of calls is over."""
        self._last_answer = -math.inf

    async def before_a_call(self) -> None:
        """Calls that come together share one ping."""
        came = time.monotonic()
        if not self._has_session or not self._is_due(came):
            return
        async with self._one_at_a_time:
            if self._ignores_pings or self._last_ping > came:
                return
            try:
                async with asyncio.timeout(self._patience):
                    await self._ping()
            except TimeoutError:
                has_answered_one = self._last_ping > -math.inf
                self._ignores_pings = not has_answered_one
            self._last_ping = time.monotonic()
            self._was_just_pinged = True

    def _is_due(self, now: float) -> bool:
        follows_an_answer = now - self._last_answer < LONGEST_GAP
        follows_the_handshake = follows_an_answer and self._is_first_call
        self._is_first_call = False
        if not follows_an_answer:
            self._calls_in_a_row = 0
        self._calls_in_a_row += 1

        if follows_the_handshake:
            return False
        if self._was_just_limited and self._crowded_out >= _TRIES_UNDER_A_LIMIT:
            return False  # the server takes one request after each pause, which must not always be the ping
        return self._calls_in_a_row <= _SHORT_RUN

    def _note_call_after_ping(self) -> None:
        self._was_just_pinged = False
        if self._was_just_limited:
            self._crowded_out += 1
        else:
            self._crowded_out = 0

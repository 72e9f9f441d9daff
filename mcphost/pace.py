"""How fast requests may go to one model or server. A 429 holds back all of them together."""

import asyncio
import time
from collections.abc import Mapping


class Pace:
    def __init__(self) -> None:
        self._resume_at = 0.0
        self._all_rests = 0.0  # in seconds, with what is left of the current one

    @property
    def rested(self) -> float:
        """Seconds so far in which all requests waited out a rate limit."""
        return self._all_rests - max(self._left, 0)

    @property
    def is_resting(self) -> bool:
        return self._left > 0

    def rest(self, seconds: float) -> None:
        """Time that two rests share counts once."""
        longer_by = seconds - max(self._left, 0)
        if longer_by > 0:
            self._all_rests += longer_by
            self._resume_at = asyncio.get_running_loop().time() + seconds

    async def wait(self) -> None:
        while self.is_resting:
            import random  # few commands ever wait

            jitter = random.uniform(0, min(self._left, 1) / 4)  # so that jobs do not all return at once
            await asyncio.sleep(self._left + jitter)

    @property
    def _left(self) -> float:
        return self._resume_at - asyncio.get_running_loop().time()


def back_off(failures: int) -> float:
    """The seconds to wait where no wait was named."""
    return min(0.25 * 2.0 ** min(failures, 10), 60)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that the headers of a response ask for, or None if they name none that can be read."""
    milliseconds = headers.get("retry-after-ms")
    value = headers.get("retry-after", "")
    try:
        if milliseconds:
            seconds = float(milliseconds) / 1000
        elif value[:1].isdigit():
            seconds = float(value)
        else:
            seconds = _timestamp(value) - _time_at_the_sender(headers)
    except (ValueError, OverflowError):
        return None
    return max(0.0, seconds)


def _time_at_the_sender(headers: Mapping[str, str]) -> float:
    """Its clock may differ from ours."""
    if "date" in headers:
        return _timestamp(headers["date"])
    return time.time()


def _timestamp(date: str) -> float:
    from datetime import UTC
    from email.utils import parsedate_to_datetime

    moment = parsedate_to_datetime(date)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()  # one of HTTP's three forms names no zone

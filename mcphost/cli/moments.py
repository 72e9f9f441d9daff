"""An age or a date from the command line. One that has two readings is refused."""

import re
import time
from datetime import datetime

from mcphost.errors import UsageError

_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 604800}
# No more than two decimals, since 1.000 is a thousand in much of the world.
_AGE = re.compile(r"(\d+(?:\.\d\d?)?) ?(s|m|min|h|d|w)", re.IGNORECASE | re.ASCII)
# Python alone reads more: a bare number as a date, and the zone in 2027-01-31+02:00 as the time of day.
_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d([.,]\d+)?)?(Z|[+-]\d\d(:?\d\d)?)?)?")


def read_moment(text: str, *, deleting: bool = False) -> float:
    """Seconds since the epoch."""
    age = _AGE.fullmatch(text)
    if not age:
        return _read_date(text)
    amount, unit = age.groups()
    # A small m is minutes by custom, but a deletion cannot be taken back if months were meant.
    if unit == "M" or (unit == "m" and deleting):
        raise UsageError(
            f"'{text}' could mean minutes or months. Write {amount}min for minutes, or months as days, like 180d."
        )
    return time.time() - float(amount) * _SECONDS[unit.lower()]


def _read_date(text: str) -> float:
    if not _DATE.fullmatch(text):
        raise UsageError(
            f"Cannot read '{text}' as an age or a date. Write an age like 90s, 30min, 2h, 7d or 4w, "
            "or a date like 2027-01-31 or 2027-01-31T14:30."
        )
    try:
        return datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError, OSError):
        raise UsageError(
            f"There is no date '{text}'. Write the year, the month and the day, like 2027-01-31."
        ) from None

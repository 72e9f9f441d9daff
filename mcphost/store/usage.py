"""One row for every request to a model. It holds no text, so deleting a conversation leaves it."""

import time

from msgspec import Struct

from mcphost.answers import Usage
from mcphost.data import Json
from mcphost.store.database import Database

_BY_DAY_AND_MODEL = """
    SELECT date(time, 'unixepoch', 'localtime') AS day, model, count(*), count(cost), round(total(cost), 9),
        sum(input_tokens), sum(output_tokens), sum(cached_tokens), sum(cache_write_tokens), sum(unreported)
    FROM usage WHERE time >= ? GROUP BY day, model ORDER BY day, model
"""


class DailyUsage(Struct, frozen=True):
    """What one model used on one day, which is written YYYY-MM-DD in local time."""

    day: str
    model: str
    requests: int
    usage: Usage

    def as_json(self) -> Json:
        about = {"day": self.day, "model": self.model, "requests": self.requests}
        return about | self.usage.as_json() | {"known_cost": self.usage.known_cost}


class UsageLog:
    def __init__(self, database: Database) -> None:
        self._db = database

    def add(self, model: str, usage: Usage) -> None:
        self._db.run(
            "INSERT INTO usage VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            *(time.time(), model, usage.input_tokens, usage.output_tokens),
            *(usage.cached_tokens, usage.cache_write_tokens, usage.cost, usage.unreported),
        )

    def by_day(self, since: float | None) -> list[DailyUsage]:
        """Oldest first."""
        days = []
        for day, model, requests, priced, dollars, *counts in self._db.rows(_BY_DAY_AND_MODEL, since or 0):
            *tokens, unreported = counts
            usage = Usage(*tokens).with_cost(dollars, is_whole=priced == requests, unreported=unreported)
            days.append(DailyUsage(day, model, requests, usage))
        return days

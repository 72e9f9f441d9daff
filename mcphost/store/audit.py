"""The audit log: one row for every call, written before the call leaves."""

import time
from collections.abc import Iterator
from typing import Any

from mcphost.messages import Call, Outcome
from mcphost.store.database import Database
from mcphost.util.data import dumps
from mcphost.util.secrets import redact, redact_json

_AS_JSON = """json_object(
    'time', strftime('%Y-%m-%dT%H:%M:%fZ', time, 'unixepoch'), 'command', command, 'conversation', conversation,
    'server', server, 'tool', tool, 'arguments', json(arguments), 'decision', decision, 'outcome', outcome,
    'rule', rule, 'duration', round(seconds, 3)
)"""


class Audit:
    def __init__(self, database: Database) -> None:
        self._db = database

    def add(self, call: Call, outcome: Outcome, command: str, conversation: str | None, *, private: bool) -> int:
        arguments = None if private or call.arguments is None else dumps(redact_json(call.arguments))
        cursor = self._db.run(
            "INSERT INTO audit (time, command, conversation, server, tool, arguments, decision, rule, outcome)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(time.time(), command, conversation, call.server, redact(call.tool), arguments),
            *(call.decision, call.rule and redact(call.rule), outcome),
        )
        return cursor.lastrowid or 0

    def complete(self, row: int, call: Call) -> None:
        self._db.run("UPDATE audit SET outcome = ?, seconds = ? WHERE id = ?", call.outcome, call.seconds, row)

    def entries(
        self, server: str | None, tool: str | None, since: float | None, until: float | None, last: int | None
    ) -> Iterator[str]:
        """Each as a line of JSON, oldest first. `server` and `tool` are globs."""
        tests: dict[str, Any] = {"server GLOB ?": server, "tool GLOB ?": tool, "time >= ?": since, "time < ?": until}
        tests = {test: value for test, value in tests.items() if value is not None}
        rows = f"SELECT * FROM audit WHERE {' AND '.join(tests) or 'true'}"
        if last is not None:
            rows = f"{rows} ORDER BY id DESC LIMIT {last:d}"
        return (line for (line,) in self._db.rows(f"SELECT {_AS_JSON} FROM ({rows}) ORDER BY id", *tests.values()))

    def prune(self, before: float) -> int:
        removed = self._db.run("DELETE FROM audit WHERE time < ?", before).rowcount
        self._db.scrub()
        return removed

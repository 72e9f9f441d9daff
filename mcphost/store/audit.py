"""The audit log: one row for every call, written before the call leaves."""

import time
from collections.abc import Collection, Iterator
from typing import Any

from mcphost.data import dumps
from mcphost.errors import UsageError
from mcphost.secrets import redact, redact_json
from mcphost.store.database import Database
from mcphost.tools import Call

_AS_JSON = """json_object(
    'time', strftime('%Y-%m-%dT%H:%M:%fZ', time, 'unixepoch'), 'command', command, 'conversation', conversation,
    'server', server, 'tool', tool, 'arguments', json(arguments), 'decision', decision, 'outcome', outcome,
    'rule', rule, 'duration', round(seconds, 3), 'script', script
)"""
_PAGE_ROWS = 500


class Audit:
    def __init__(self, database: Database) -> None:
        self._db = database

    def add(
        self, call: Call, command: str, conversation: str | None, *, private: bool, secret_names: Collection[str]
    ) -> int:
        """`secret_names` are the arguments that the tool's schema marks as secret."""
        arguments = None
        if call.arguments is not None and not private:
            arguments = dumps(redact_json(call.arguments, secret_names))
        cursor = self._db.run(
            "INSERT INTO audit (time, command, conversation, server, tool, arguments, decision, rule, outcome, script)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(time.time(), command, conversation, call.server, redact(call.tool), arguments),
            *(call.decision, call.rule and redact(call.rule), call.outcome, call.script),
        )
        return cursor.lastrowid or 0

    def complete(self, row: int, call: Call) -> None:
        self._db.run("UPDATE audit SET outcome = ?, seconds = ? WHERE id = ?", call.outcome, call.seconds, row)

    def entries(
        self,
        server: str | None,
        tool: str | None,
        since: float | None,
        until: float | None,
        last: int | None,
        conversation: str | None = None,
    ) -> Iterator[str]:
        """Each as a line of JSON, oldest first. `server` and `tool` are globs.

        They are read a page at a time, so a caller that waits between two of them holds nothing in the store.
        """
        newest = self._db.value("SELECT max(id) FROM audit") or 0
        tests: dict[str, Any] = {"server GLOB ?": server, "tool GLOB ?": tool, "time >= ?": since, "time < ?": until}
        if conversation is not None:
            tests["conversation = ?"] = self._whole_id(conversation)
        tests = {test: value for test, value in tests.items() if value is not None}
        tests["id <= ?"] = newest
        matching = f"FROM audit WHERE {' AND '.join(tests)}"
        values = list(tests.values())

        after = 0
        if last is not None and last < newest:
            last_ids = f"SELECT id {matching} ORDER BY id DESC LIMIT ?"
            first = self._db.value(f"SELECT min(id) FROM ({last_ids})", *values, last)
            if first is None:
                return
            after = first - 1
        next_page = f"SELECT id, {_AS_JSON} {matching} AND id > ? ORDER BY id LIMIT {_PAGE_ROWS}"
        while True:
            page = list(self._db.rows(next_page, *values, after))
            for _, line in page:
                yield line
            if len(page) < _PAGE_ROWS:
                return
            after = page[-1][0]

    def prune(self, before: float) -> int:
        """Wipe the older entries from the disk, or raise. Returns how many there were."""
        with self._db.transaction():
            removed: int = self._db.value("SELECT count(*) FROM audit WHERE time < ?", before)
            if removed:
                self._keep_only_since(before)
        self._db.empty_log()  # also with none, since this may be the second try
        return removed

    def _keep_only_since(self, moment: float) -> None:
        """Deleting rows would miss the copies that SQLite left behind when it moved one from page to page.

        Emptying the table zeroes all its pages. Unlike `scrub`, that spares the conversations, which may be far larger.
        """
        self._db.run("CREATE TEMP TABLE kept AS SELECT * FROM audit WHERE time >= ?", moment)
        self._db.run("DELETE FROM audit")
        self._db.run("INSERT INTO audit SELECT * FROM kept")
        self._db.run("DROP TABLE kept")

    def _whole_id(self, prefix: str) -> str:
        """Looked up here, since the log keeps the calls of conversations that were deleted or never saved."""
        if not prefix:
            raise UsageError("The conversation's ID is empty. `mcphost history` lists them.")
        starting_so = "SELECT DISTINCT conversation FROM audit WHERE conversation >= ? AND conversation < ? LIMIT 2"
        found: list[str] = [id for (id,) in self._db.rows(starting_so, prefix, prefix + "\U0010ffff")]
        if len(found) > 1:
            raise UsageError(f"More than one conversation has an id that starts with '{prefix}'. Give more of it.")
        if found:
            return found[0]
        return prefix

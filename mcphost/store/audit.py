"""The audit log: one row for every call, written before the call leaves."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from mcphost.data import dumps
from mcphost.errors import StoreError, UsageError
from mcphost.secrets import redact, redact_json
from mcphost.store.audit_parts import OPEN_PART, AuditParts, ends_a_part
from mcphost.store.database import Database
from mcphost.tools import Call

# `round` with a number of digits goes through text, which is slow.
_AS_JSON = """json_object(
    'time', strftime('%Y-%m-%dT%H:%M:%fZ', time, 'unixepoch'), 'command', command, 'conversation', conversation,
    'server', server, 'tool', tool, 'arguments', json(arguments), 'decision', decision, 'outcome', outcome,
    'rule', rule, 'duration', round(seconds * 1000) / 1000, 'script', script
)"""
_PAGE_ROWS = 500


class Filter(NamedTuple):
    sql: str
    values: list[Any]


class Audit:
    def __init__(self, database: Database) -> None:
        self._db = database
        self._parts = AuditParts(database)

    def add(
        self,
        call: Call,
        time: float,
        command: str,
        conversation: str | None,
        *,
        private: bool,
        secret_names: Collection[str],
    ) -> int:
        """`secret_names` are the arguments that the tool's schema marks as secret."""
        arguments = None
        if call.arguments is not None and not private:
            arguments = dumps(redact_json(call.arguments, secret_names))
        cursor = self._db.run(
            "INSERT INTO audit (time, command, conversation, server, tool, arguments, decision, rule, outcome, script)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(time, command, conversation, call.server, redact(call.tool), arguments),
            *(call.decision, call.rule and redact(call.rule), call.outcome, call.script),
        )
        row = cursor.lastrowid or 0
        if ends_a_part(row):
            # The entry is saved, so its call must go ahead. A part that cannot be closed only gets longer.
            with suppress(StoreError), self._db.transaction():
                self._parts.close_open_part()
        return row

    def complete(self, row: int, call: Call) -> None:
        if self._complete_in(OPEN_PART.table, row, call):
            return
        with self._db.transaction():  # its part was closed while the call ran
            self._complete_in(self._parts.holding(row).table, row, call)

    def holds(self, row: int, time: float) -> bool:
        with self._db.snapshot():
            table = self._parts.holding(row).table
            return bool(self._db.value(f"SELECT time = ? FROM {table} WHERE id = ?", time, row))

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
        tests: dict[str, Any] = {"server GLOB ?": server, "tool GLOB ?": tool, "time >= ?": since, "time < ?": until}
        tests = {test: value for test, value in tests.items() if value is not None}
        after = 0
        with self._db.snapshot():
            if conversation is not None:
                tests["conversation = ?"] = self._whole_id(conversation)
            newest = self._newest_id()
            tests["id <= ?"] = newest
            matching = Filter(" AND ".join(tests), list(tests.values()))
            if last is not None and last < newest:
                after = self._id_before_last(last, matching, newest)
        while after < newest:
            lines, after = self._page(matching, after)
            yield from lines

    def forget_arguments(self, conversations: Collection[str]) -> None:
        """Inside a transaction."""
        chosen = set(conversations)
        for part in self._parts.newest_first():
            # From the part's side, since it holds few of the conversations that `history delete --all` gives.
            present = self._db.rows(f"SELECT DISTINCT conversation FROM {part.table} WHERE conversation IS NOT NULL")
            for (id,) in present:
                if id in chosen:
                    self._db.run(f"UPDATE {part.table} SET arguments = NULL WHERE conversation = ?", id)

    def prune(self, before: float) -> int:
        """Wipe the older entries from the disk, or raise. Returns how many there were."""
        with self._db.transaction():
            removed = self._parts.drop_before(before)
        self._db.empty_log()  # also with none, since this may be the second try
        return removed

    def _complete_in(self, table: str, row: int, call: Call) -> bool:
        update = f"UPDATE {table} SET outcome = ?, seconds = ? WHERE id = ?"
        return self._db.run(update, call.outcome, call.seconds, row).rowcount > 0

    def _newest_id(self) -> int:
        open_or_closed = "SELECT coalesce((SELECT max(id) FROM audit), (SELECT max(last_id) FROM audit_parts))"
        return self._db.value(open_or_closed) or 0

    def _id_before_last(self, number: int, matching: Filter, newest: int) -> int:
        """The last `number` entries that match are those after this id."""
        before = newest
        for part in self._parts.newest_first():
            last_ids = f"SELECT id FROM {part.table} WHERE {matching.sql} ORDER BY id DESC LIMIT ?"
            found, first = next(self._db.rows(f"SELECT count(*), min(id) FROM ({last_ids})", *matching.values, number))
            if found:
                before = first - 1
            number -= found
            if number == 0:
                break
        return before

    def _page(self, matching: Filter, after: int) -> tuple[list[str], int]:
        """The next lines from one part, and the id up to which the log is then read."""
        with self._db.snapshot():
            part = self._parts.holding(after + 1)
            query = f"SELECT id, {_AS_JSON} FROM {part.table} WHERE {matching.sql} AND id > ? ORDER BY id LIMIT ?"
            page = list(self._db.rows(query, *matching.values, after, _PAGE_ROWS))
        lines = [line for _, line in page]
        if len(page) < _PAGE_ROWS:
            return lines, part.last_id
        return lines, page[-1][0]

    def _whole_id(self, prefix: str) -> str:
        """Looked up here, since the log keeps the calls of conversations that were deleted or never saved."""
        if not prefix:
            raise UsageError("The conversation's ID is empty. `mcphost history` lists them.")
        found: set[str] = set()
        for part in self._parts.newest_first():
            query = f"SELECT DISTINCT conversation FROM {part.table} WHERE conversation BETWEEN ? AND ? LIMIT 2"
            found.update(id for (id,) in self._db.rows(query, prefix, prefix + "\U0010ffff"))
        if len(found) > 1:
            raise UsageError(f"More than one conversation has an id that starts with '{prefix}'. Give more of it.")
        if found:
            return found.pop()
        return prefix

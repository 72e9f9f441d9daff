"""The tables that hold the audit log.

Deleting a row does not wipe it: SQLite may have left a copy in another page of its table when it moved the row.
Only dropping the table wipes them all. So the log is kept in parts, and pruning rewrites just the one that it cuts.

New entries go to the open part, the table `audit`. `audit_parts` lists the closed ones.
"""

import os
from typing import NamedTuple

from mcphost.store.database import Database

# Fewer would mean more tables for every command to load, and more would mean more to rewrite.
PART_ROWS = 20_000

_COLUMNS = """
    id INTEGER PRIMARY KEY AUTOINCREMENT, time REAL NOT NULL, command TEXT NOT NULL, conversation TEXT, server TEXT,
    tool TEXT NOT NULL, arguments TEXT, decision TEXT, rule TEXT, outcome TEXT NOT NULL, seconds REAL, script TEXT
"""


class Part(NamedTuple):
    table: str
    last_id: int


OPEN_PART = Part("audit", last_id=2**63 - 1)


def ends_a_part(id: int) -> bool:
    return id % PART_ROWS == 0


class AuditParts:
    """Use it inside a transaction or a snapshot, since another process may close or drop a part at any moment."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def newest_first(self) -> list[Part]:
        closed = self._db.rows("SELECT name, last_id FROM audit_parts ORDER BY last_id DESC")
        return [OPEN_PART, *map(Part._make, closed)]

    def holding(self, id: int) -> Part:
        """If that entry is gone, the part that holds the next one."""
        query = "SELECT name, last_id FROM audit_parts WHERE last_id >= ? ORDER BY last_id LIMIT 1"
        closed = self._db.rows(query, id)
        return Part._make(next(closed, OPEN_PART))

    def close_open_part(self) -> None:
        if not self._db.value("SELECT EXISTS (SELECT * FROM audit)"):
            return
        table = _new_name()
        self._db.run(f"ALTER TABLE audit RENAME TO {table}")
        closed = self._list(table)
        self._create("audit")
        self._db.run("INSERT INTO sqlite_sequence (name, seq) VALUES ('audit', ?)", closed.last_id)  # ids go on

    def drop_before(self, moment: float) -> int:
        """Returns how many entries were that old."""
        if self._db.value("SELECT EXISTS (SELECT * FROM audit WHERE time < ?)", moment):
            self.close_open_part()
        dropped = 0
        for table, latest in self._db.rows("SELECT name, latest FROM audit_parts WHERE earliest < ?", moment):
            self._db.run("DELETE FROM audit_parts WHERE name = ?", table)
            if latest >= moment:
                dropped -= self._copy_since(table, moment)
            # Emptied first, because SQLite copies all that a table holds to a temporary file before it drops it.
            dropped += self._db.run(f"DELETE FROM {table}").rowcount
            self._db.run(f"DROP TABLE {table}")
        return dropped

    def _copy_since(self, source: str, moment: float) -> int:
        """Into as many new parts as it takes, since 0.1.0 kept its whole log in one. Returns how many entries."""
        still_to_copy = f"SELECT * FROM {source} WHERE time >= ? AND id > ? ORDER BY id"
        copied = 0
        last_id = 0
        while self._db.value(f"SELECT EXISTS ({still_to_copy})", moment, last_id):
            table = _new_name()
            self._create(table)
            copied += self._db.run(f"INSERT INTO {table} {still_to_copy} LIMIT ?", moment, last_id, PART_ROWS).rowcount
            last_id = self._list(table).last_id
        return copied

    def _create(self, table: str) -> None:
        self._db.run(f"CREATE TABLE {table} ({_COLUMNS})")
        self._db.run(f"CREATE INDEX {_new_name()} ON {table} (conversation) WHERE conversation IS NOT NULL")

    def _list(self, table: str) -> Part:
        """Add a table to the closed parts."""
        last_id, earliest, latest = next(self._db.rows(f"SELECT max(id), min(time), max(time) FROM {table}"))
        self._db.run("INSERT INTO audit_parts VALUES (?, ?, ?, ?)", last_id, table, earliest, latest)
        return Part(table, last_id)


def _new_name() -> str:
    return f"audit_{os.urandom(8).hex()}"

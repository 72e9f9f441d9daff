"""The tables that hold the audit log.

Deleting a row does not wipe it: SQLite may have left a copy in another page of its table when it moved the row.
Only dropping the table wipes them all. So the log is kept in parts, and pruning rewrites just the one that it cuts.

New entries go to the open part, the table `audit`. `audit_parts` lists the closed ones.
"""

import os
from typing import NamedTuple

from mcphost.store.database import Database

# A compromise: every command loads the definition of each part, and pruning rewrites a whole one.
PART_ROWS = 10_000

# Those of `audit` in the migrations, in the same order. AUTOINCREMENT is added, so that ids go on from part to part.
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
        """The part whose range of ids has this one, even if its entry is gone."""
        query = "SELECT name, last_id FROM audit_parts WHERE last_id >= ? ORDER BY last_id LIMIT 1"
        closed = self._db.rows(query, id)
        return Part._make(next(closed, OPEN_PART))

    def close_open_part(self) -> None:
        if not self._db.value("SELECT EXISTS (SELECT * FROM audit)"):
            return
        table = _new_name("audit")
        self._db.run(f"ALTER TABLE audit RENAME TO {table}")
        closed = self._register(table)
        self._create("audit")
        # Here AUTOINCREMENT keeps each table's last id. The old table took its own row along when it was renamed.
        self._db.run("INSERT INTO main.sqlite_sequence (name, seq) VALUES ('audit', ?)", closed.last_id)

    def drop_before(self, moment: float) -> int:
        """Returns how many entries were that old."""
        if self._db.value("SELECT EXISTS (SELECT * FROM audit WHERE time < ?)", moment):
            self.close_open_part()
        dropped = 0
        for table, latest in self._db.rows("SELECT name, latest FROM audit_parts WHERE earliest < ?", moment):
            if latest < moment:
                dropped += self._drop(table)
            else:
                dropped += self._cut(table, moment)
        return dropped

    def _drop(self, table: str) -> int:
        """Returns how many entries it held."""
        self._db.run("DELETE FROM audit_parts WHERE name = ?", table)
        # Emptied first, because SQLite copies all that a table holds to a temporary file before it drops it.
        held = self._db.run(f"DELETE FROM {table}").rowcount
        self._db.run(f"DROP TABLE {table}")
        return held

    def _cut(self, table: str, moment: float) -> int:
        """Replace a part with its entries since `moment`. Returns how many others it held.

        They wait outside the store, so that they can reuse the part's pages and the file does not grow.
        """
        self._db.run(f"CREATE TEMP TABLE kept ({_COLUMNS})")
        kept = self._db.run(f"INSERT INTO kept SELECT * FROM {table} WHERE time >= ?", moment).rowcount
        held = self._drop(table)
        last_id = 0
        for _ in range(0, kept, PART_ROWS):  # more than once for a log of 0.1.0, which was one table
            part = _new_name("audit")
            self._create(part)
            self._db.run(f"INSERT INTO {part} SELECT * FROM kept WHERE id > ? ORDER BY id LIMIT ?", last_id, PART_ROWS)
            last_id = self._register(part).last_id
        self._db.run("DROP TABLE kept")
        return held - kept

    def _create(self, table: str) -> None:
        self._db.run(f"CREATE TABLE {table} ({_COLUMNS})")
        index = _new_name("audit_by_conversation")
        self._db.run(f"CREATE INDEX {index} ON {table} (conversation) WHERE conversation IS NOT NULL")

    def _register(self, table: str) -> Part:
        """As a closed part."""
        last_id, earliest, latest = next(self._db.rows(f"SELECT max(id), min(time), max(time) FROM {table}"))
        self._db.run("INSERT INTO audit_parts VALUES (?, ?, ?, ?)", last_id, table, earliest, latest)
        return Part(table, last_id)


def _new_name(prefix: str) -> str:
    return f"{prefix}_{os.urandom(8).hex()}"

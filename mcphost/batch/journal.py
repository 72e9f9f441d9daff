"""Every step and record of a run, so that it can go on after any kind of stop."""

import asyncio
import os
from pathlib import Path

import msgspec

from mcphost.errors import StoreError, UsageError
from mcphost.messages import Step
from mcphost.store.conversations import decode_step
from mcphost.store.database import BusyError, Database

MIGRATIONS = [
    """
    CREATE TABLE run (input TEXT NOT NULL);
    CREATE TABLE steps (row INTEGER, position INTEGER, step BLOB NOT NULL, PRIMARY KEY (row, position));
    CREATE TABLE records (row INTEGER PRIMARY KEY, exit_code INTEGER NOT NULL, record BLOB NOT NULL)
    """,
]


def journal_path(output: Path) -> Path:
    target = output.resolve()
    return target.with_name(f"{target.name}.journal")


class Journal:
    """Holds its file alone for as long as it is open, so two runs cannot write one output."""

    def __init__(self, path: Path, *, durable: bool) -> None:
        self.durable = durable
        try:
            self._db = Database(path, MIGRATIONS, exclusive=True)
        except BusyError:
            output = str(path).removesuffix(".journal")
            raise UsageError(f"Another run is writing {output}. Wait for it, or choose another -o.") from None
        self.input: str | None = self._db.value("SELECT input FROM run")

    def begin(self, input: str, *, resume: bool) -> None:
        with self._db.transaction():
            for table in ("run",) if resume else ("run", "steps", "records"):
                self._db.run(f"DELETE FROM {table}")
            self._db.run("INSERT INTO run VALUES (?)", input)
        self.input = input

    @property
    def has_work(self) -> bool:
        return bool(self._db.value("SELECT EXISTS (SELECT 1 FROM records) OR EXISTS (SELECT 1 FROM steps)"))

    def exit_codes(self) -> dict[int, int]:
        return dict(self._db.rows("SELECT row, exit_code FROM records"))

    def record(self, row: int) -> bytes:
        return bytes(self._db.value("SELECT record FROM records WHERE row = ?", row))

    def steps(self, row: int) -> list[Step]:
        found = self._db.rows("SELECT step FROM steps WHERE row = ? ORDER BY position", row)
        steps = [decode_step(data) for (data,) in found]
        if None in steps:  # a lost step could hide a call that ran
            raise StoreError(f"{self._db.path} is damaged. Start again with --overwrite.")
        return [step for step in steps if step]

    def save(self, row: int, position: int, step: Step) -> None:
        if self.durable:
            self._db.run("INSERT INTO steps VALUES (?, ?, ?)", row, position, msgspec.json.encode(step))

    async def flush(self) -> None:
        """Put all that is saved on the disk itself, so that not even a power cut makes a call run twice."""
        if self.durable:
            await asyncio.to_thread(self._sync)

    def forget(self, row: int) -> None:
        self._db.run("DELETE FROM records WHERE row = ?", row)

    def finish(self, row: int, exit_code: int, record: bytes) -> None:
        with self._db.transaction():
            self._db.run("INSERT INTO records VALUES (?, ?, ?)", row, exit_code, record)
            self._db.run("DELETE FROM steps WHERE row = ?", row)

    def close(self) -> None:
        self._db.close()
        if not self.input:  # a run that never began leaves nothing behind
            self._db.path.unlink(missing_ok=True)

    def _sync(self) -> None:
        # SQLite's own sync would block every job, at every step. It holds no lock on this file, so opening it is safe.
        try:
            with open(f"{self._db.path}-wal", "rb+") as log:
                os.fsync(log.fileno())
        except OSError as error:
            raise StoreError(
                f"Cannot write {self._db.path}: {error.strerror}. Free some space, then --resume."
            ) from error

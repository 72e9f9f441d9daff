"""A SQLite file with versioned migrations, whose failures are the user's kind of error."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mcphost.errors import StoreError

_BUSY_SECONDS = 30
_SCRUB_SECONDS = 10
_SCRUB_TRY_MILLISECONDS = 50


class BusyError(StoreError):
    """Another process holds the file."""


class Database:
    """With `exclusive`, one process holds the file and uses no shared memory, which is sound on a network folder."""

    def __init__(self, path: Path, migrations: Sequence[str], *, exclusive: bool = False) -> None:
        self.path = path
        self._is_closed = False
        if not path.exists():  # opening and closing a file that is in use would drop this process's locks on it
            path.touch(mode=0o600)
        wait_seconds = _BUSY_SECONDS
        if exclusive:
            wait_seconds = 0
        with self._errors():
            self._db = sqlite3.connect(path, timeout=wait_seconds, isolation_level=None)
        try:
            self.run("PRAGMA fullfsync = ON")  # on macOS, a plain fsync leaves the data in the drive's own cache
            if exclusive:
                self.run("PRAGMA locking_mode = EXCLUSIVE")
            self._use_wal(wait_seconds)
            self.run("PRAGMA synchronous = NORMAL")
            self.run("PRAGMA secure_delete = ON")
            self._migrate(migrations)
        except StoreError:
            self.close()
            raise

    def run(self, sql: str, *values: Any) -> sqlite3.Cursor:
        with self._errors():
            return self._db.execute(sql, values)

    def rows(self, sql: str, *values: Any) -> Iterator[Any]:
        """Read whole before the first is handed out, since an open cursor keeps deleted rows on the disk."""
        with self._errors():
            return iter(self._db.execute(sql, values).fetchall())

    def value(self, sql: str, *values: Any) -> Any:
        row = self.run(sql, *values).fetchone()
        if row is None:
            return None
        return row[0]

    def fill_blob(self, table: str, column: str, row: int, data: bytes) -> None:
        """One that was inserted as a `zeroblob`. As a parameter, a large value would be copied twice on its way."""
        with self._errors(), self._db.blobopen(table, column, row) as blob:
            blob.write(data)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        if self._is_closed:  # a chat may outlive its client
            raise StoreError(f"{self.path} is closed. Use a chat inside the `async with` block of its client.")
        self.run("BEGIN IMMEDIATE")
        with self._errors(), self._db:
            yield

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """What is read in here is of one moment, whatever other processes write meanwhile."""
        self.run("BEGIN")
        with self._errors(), self._db:
            yield

    @contextmanager
    def waiting_for_the_disk(self) -> Iterator[None]:
        """A change made in here is on the disk when it returns, and so is every change before it."""
        self.run("PRAGMA synchronous = FULL")
        try:
            yield
        finally:
            self.run("PRAGMA synchronous = NORMAL")

    def scrub(self) -> None:
        """Wipe every copy of the deleted rows from the disk, or raise."""
        with _wiping():
            # secure_delete misses the copies that SQLite left behind when it moved a row from page to page.
            self.run("VACUUM")
        self.empty_log()

    def empty_log(self) -> None:
        """Or raise. Until then, the disk still has the pages as they were before a change."""
        deadline = time.monotonic() + _SCRUB_SECONDS
        while not self._try_to_empty_log():
            if time.monotonic() >= deadline:
                raise BusyError(
                    f"The deleted text is still on the disk, because another program is using {self.path}. "
                    "Close that program, then run this command again."
                )
            time.sleep(0.1)

    def close(self) -> None:
        self._is_closed = True
        self._db.close()

    def _try_to_empty_log(self) -> bool:
        """One short try, because SQLite keeps every writer out while it waits for a reader here."""
        usual_wait = self.value("PRAGMA busy_timeout")
        self.run(f"PRAGMA busy_timeout = {_SCRUB_TRY_MILLISECONDS}")
        try:
            with _wiping():
                was_busy = self.value("PRAGMA wal_checkpoint(TRUNCATE)")
        finally:
            self.run(f"PRAGMA busy_timeout = {usual_wait}")
        return not was_busy

    def _use_wal(self, wait_seconds: float) -> None:
        # SQLite does not wait for the lock that this switch needs, and first runs may race for it.
        deadline = time.monotonic() + wait_seconds
        while True:
            try:
                self.run("PRAGMA journal_mode = WAL")
                return
            except BusyError:
                if time.monotonic() >= deadline:
                    raise
                time.sleep(0.01)

    def _migrate(self, migrations: Sequence[str]) -> None:
        if self.value("PRAGMA user_version") == len(migrations):
            return
        with self.transaction():
            version = self.value("PRAGMA user_version")
            if version > len(migrations):
                raise StoreError(f"{self.path} was written by a newer mcphost. Upgrade mcphost to open it.")
            for migration in migrations[version:]:
                for statement in migration.split(";"):
                    self.run(statement)
            self.run(f"PRAGMA user_version = {len(migrations)}")

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
            raise
        except sqlite3.DatabaseError as error:
            raise self._explain(error) from error

    def _explain(self, error: sqlite3.DatabaseError) -> StoreError:
        if error.sqlite_errorname.startswith("SQLITE_BUSY"):
            return BusyError(f"Another process holds {self.path}. Try again when it has ended.")
        problem = f"Cannot use {self.path}: {error}."
        if error.sqlite_errorname in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
            return StoreError(f"{problem} Move it aside to start afresh.")
        if error.sqlite_errorname == "SQLITE_FULL":  # SQLite does not say which of its files could not grow
            return StoreError(f"{problem} Check the free space there and in the temporary folder (TMPDIR).")
        return StoreError(f"{problem} Check the free space and permissions there.")


@contextmanager
def _wiping() -> Iterator[None]:
    """The rows are deleted by now, so after a failure in here they would seem to be gone."""
    try:
        yield
    except StoreError as error:
        raise StoreError(f"The deleted text may still be on the disk. {error} Then run this again.") from error

"""Every step and record of a run, so that it can go on after any kind of stop."""

import asyncio
import time
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from mcphost.batch.output import decode_record
from mcphost.data import dumps
from mcphost.errors import Kind, StoreError, UsageError
from mcphost.steps import Step, Storage
from mcphost.store.conversations import decode_step
from mcphost.store.database import BusyError, Database

MIGRATIONS = [
    """
    CREATE TABLE run (input TEXT NOT NULL);
    CREATE TABLE steps (row INTEGER, position INTEGER, step BLOB NOT NULL, PRIMARY KEY (row, position));
    CREATE TABLE records (row INTEGER PRIMARY KEY, exit_code INTEGER NOT NULL, record BLOB NOT NULL)
    """,
    # `failure` is the kind of the row's error. An `excused` row failed through no fault of its own.
    """
    ALTER TABLE records RENAME TO old_records;
    CREATE TABLE records (row INTEGER PRIMARY KEY, failure TEXT, excused INTEGER NOT NULL, record BLOB NOT NULL);
    INSERT INTO records SELECT row, CASE
        WHEN exit_code = 0 THEN NULL
        WHEN json_valid(CAST(record AS TEXT)) THEN coalesce(json_extract(CAST(record AS TEXT), '$.error.kind'), 'error')
        ELSE 'error'
    END, false, record FROM old_records;
    DROP TABLE old_records;
    ALTER TABLE run ADD COLUMN plan BLOB
    """,
]
_LONGEST_PAUSE = 0.05  # seconds between two flushes
_PAUSE_PER_FLUSH = 9  # times as long as the flush took, so that flushing takes a tenth of a busy run
_STANDS_ALONE = int.from_bytes(b"MCPH")  # as the application_id: no call has left that this file alone does not show


class Plan(Struct, frozen=True, kw_only=True):
    """What a run is to do. Resuming and joining go by it."""

    whole: str  # the fingerprint of the whole input, which all shards have in common
    whole_rows: int
    profile: str = ""
    shard: str
    positions: list[int]  # where each of its own rows is in the input
    properties: list[str]  # of the answers' schema


def journal_path(output: Path) -> Path:
    target = output.resolve()
    return target.with_name(f"{target.name}.journal")


class Journal:
    """Holds its file alone for as long as it is open, so two runs cannot write one output.

    SQLite first puts each change in a `-wal` file, which people leave behind when they move a run. So nothing may
    happen that depends on a change, be it a call or a line of output, until `flush` has put it in the journal itself.
    """

    def __init__(self, path: Path, *, durable: bool, jobs: int) -> None:
        self.path = path
        self.durable = durable
        self._is_new = not path.exists()
        self._flushed = True
        self._jobs = jobs
        self._waiting = 0  # jobs that have asked for the next flush
        self._flush_done = asyncio.Event()  # each flush has its own
        self._next_flush = 0.0
        self._succeeded: list[int] = []  # rows whose steps are needed only until the next flush
        log = Path(f"{path}-wal")
        has_log = log.exists() and log.stat().st_size > 0
        try:
            self._db = Database(path, MIGRATIONS, exclusive=True)
        except BusyError:
            output = str(path).removesuffix(".journal")
            raise UsageError(f"Another run is writing {output}. Wait for it, or choose another -o.") from None
        self.input: str | None = self._db.value("SELECT input FROM run")
        if has_log and self.input:  # closing merges the log and removes it, which must not look like its loss
            self._mark_whole()

    def begin(self, input: str, plan: Plan, *, resume: bool) -> None:
        with self._db.transaction():
            if not resume:
                self._db.run("DELETE FROM steps")
                self._db.run("DELETE FROM records")
            self._db.run("DELETE FROM run")
            self._db.run("INSERT INTO run VALUES (?, ?)", input, msgspec.json.encode(plan))
            self._mark_whole()
        self.input = input
        self._flushed = False
        self.flush_now()

    @property
    def plan(self) -> Plan | None:
        """None if only version 0.1.0 has written this journal."""
        stored = self._db.value("SELECT plan FROM run")
        if stored is None:
            return None
        try:
            return msgspec.json.decode(stored, type=Plan)
        except msgspec.DecodeError:
            raise self._damaged() from None

    @property
    def has_work(self) -> bool:
        return bool(self._db.value("SELECT EXISTS (SELECT 1 FROM records) OR EXISTS (SELECT 1 FROM steps)"))

    @property
    def stands_alone(self) -> bool:
        """False for a journal of version 0.1.0 that came without a `-wal` file, and so may have lost one."""
        return bool(self._db.value("PRAGMA application_id") == _STANDS_ALONE)

    def verify(self, ids: list[str]) -> None:
        """Raise StoreError unless all of it can be read. `ids` are those of the run's rows."""
        if list(self._db.rows("PRAGMA integrity_check")) != [("ok",)]:
            raise self._damaged()
        for row, kind in self.outcomes().items():
            try:
                record = decode_record(self.record(row))
            except (TypeError, ValueError):
                raise self._damaged() from None
            if row not in range(len(ids)) or record.id != ids[row] or bool(kind) != bool(record.error):
                raise self._damaged()
        for row in self.rows_with_steps():
            self.steps(row)

    def outcomes(self) -> dict[int, Kind | None]:
        """Each finished row, with the kind of its error if it failed."""
        return dict(self._db.rows("SELECT row, failure FROM records"))

    def excuse(self, rows: list[int]) -> None:
        """Have any resumed run try these failed rows again."""
        self._db.run("UPDATE records SET excused = true WHERE row IN (SELECT value FROM json_each(?))", dumps(rows))
        self._flushed = False

    def is_excused(self, row: int) -> bool:
        return bool(self._db.value("SELECT excused FROM records WHERE row = ?", row))

    def storage(self, row: int) -> Storage:
        return _RowStorage(self, row)

    def rows_with_steps(self) -> set[int]:
        return {row for (row,) in self._db.rows("SELECT DISTINCT row FROM steps")}

    def record(self, row: int) -> bytes:
        return bytes(self._db.value("SELECT record FROM records WHERE row = ?", row))

    def steps(self, row: int) -> list[Step]:
        steps: list[Step] = []
        for position, data in list(self._db.rows("SELECT position, step FROM steps WHERE row = ? ORDER BY 1", row)):
            step = decode_step(data)
            if step is None or position != len(steps):  # a lost step could hide a call that ran
                raise self._damaged()
            steps.append(step)
        return steps

    def save(self, row: int, position: int, step: Step) -> None:
        if self.durable:
            self._db.run("INSERT INTO steps VALUES (?, ?, ?)", row, position, msgspec.json.encode(step))
            self._flushed = False

    def reopen(self, row: int, steps: list[Step]) -> None:
        """Make a finished row a half-done one, with these steps."""
        with self._db.transaction():
            self._db.run("DELETE FROM records WHERE row = ?", row)
            self._db.run("DELETE FROM steps WHERE row = ?", row)
            for position, step in enumerate(steps):
                self.save(row, position, step)
        self._flushed = False

    def finish(self, row: int, failure: Kind | None, record: bytes) -> None:
        """A row that failed keeps its steps, for a retry to go on from."""
        self._db.run("INSERT INTO records VALUES (?, ?, false, ?)", row, failure, record)
        self._flushed = False
        if self.durable and not failure:
            self._succeeded.append(row)

    async def flush(self) -> None:
        """Put all that is saved in the journal's own file, and on the disk, so that it survives a power cut too."""
        if self._flushed or not self.durable:
            return
        done = self._flush_done
        self._waiting += 1
        if self._waiting < self._jobs:  # a flush holds up every job, so give the others time to share this one
            with suppress(TimeoutError):
                async with asyncio.timeout(self._next_flush - time.monotonic()):
                    await done.wait()
        if not done.is_set():
            self.flush_now()

    def flush_now(self) -> None:
        if self._flushed or not self.durable:
            return
        began = time.monotonic()
        self._db.value("PRAGMA wal_checkpoint")
        self._flushed = True
        self._release_waiting_jobs()
        # Only now, so that a kill in the middle of a checkpoint cannot leave a row with neither steps nor a record.
        self._drop_steps_of_succeeded_rows()
        ended = time.monotonic()
        self._next_flush = ended + min(_PAUSE_PER_FLUSH * (ended - began), _LONGEST_PAUSE)

    def close(self) -> None:
        self._db.close()
        if self._is_new and not self.input:  # a run that never began leaves nothing behind
            self.path.unlink(missing_ok=True)

    def _release_waiting_jobs(self) -> None:
        self._flush_done.set()
        self._flush_done = asyncio.Event()
        self._waiting = 0

    def _drop_steps_of_succeeded_rows(self) -> None:
        if self._succeeded:
            self._db.run("DELETE FROM steps WHERE row IN (SELECT value FROM json_each(?))", dumps(self._succeeded))
            self._succeeded.clear()

    def _mark_whole(self) -> None:
        if not self.stands_alone:
            self._db.run(f"PRAGMA application_id = {_STANDS_ALONE}")

    def _damaged(self) -> StoreError:
        return StoreError(
            f"{self.path} is damaged, so it cannot show which calls ran."
            " Put back a whole copy, or run the rows that are left with another -o."
        )


class _RowStorage:
    def __init__(self, journal: Journal, row: int) -> None:
        self._journal = journal
        self._row = row

    def load(self) -> list[Step]:
        return self._journal.steps(self._row)

    def save(self, position: int, step: Step) -> None:
        self._journal.save(self._row, position, step)

    async def flush(self, *, only_reads: bool = False) -> None:
        """Whatever the call, since a resumed run makes those that are missing with nobody watching."""
        await self._journal.flush()

    def note_model(self, label: str) -> None:
        """A row goes on with the model of the run that resumes it."""

    def close(self) -> None:
        """The journal stays open for the other rows."""

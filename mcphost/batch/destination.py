"""Where a run writes, and the checks that keep it from destroying an earlier one."""

import hashlib
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from io import FileIO
from pathlib import Path

import msgspec

from mcphost.batch.journal import Journal, journal_path
from mcphost.batch.options import BatchOptions
from mcphost.batch.output import choose_format, for_terminal
from mcphost.batch.recovery import check_resumable
from mcphost.batch.rows import Row
from mcphost.data import Json
from mcphost.errors import StoreError, UsageError


def fingerprint(rows: list[Row], schema: Json | None) -> str:
    """A hash of all that decides what the rows ask."""
    hashed = hashlib.sha256(msgspec.json.encode(schema, order="sorted"))
    for row in rows:
        hashed.update(msgspec.json.encode((row.id, row.input, row.prompt)))
    return hashed.hexdigest()


class Destination:
    """Checks and locks at once, but changes nothing until `begin`, when the run is known to be able to start."""

    def __init__(self, source: str, rows: list[Row], options: BatchOptions) -> None:
        path = None
        if options.output not in (None, "-"):
            path = Path(options.output)
        resume = options.resumes
        overwrite = options.overwrite
        self._path = path
        self._resume = resume
        self._input = fingerprint(rows, options.schema)
        self._format = choose_format(path, rows)
        if resume and (overwrite or not path):
            raise UsageError(
                "--resume, --retry-failed and --repeat-calls need the -o of the earlier run, and no --overwrite."
            )
        with ExitStack() as stack:
            if path:
                self._check(path, source, overwrite)
                place = journal_path(path)
            else:
                place = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="mcphost-")), "journal")
            self.journal = stack.enter_context(closing(Journal(place, durable=path is not None, jobs=options.jobs)))
            if path and resume:
                self._check_earlier_run(path, rows, options)
            elif self.journal.has_work and not overwrite:
                raise UsageError(f"{place} holds an earlier run. Go on with --resume, or start again with --overwrite.")
            self._stack = stack.pop_all()

    def close(self) -> None:
        self._stack.close()

    @contextmanager
    def begin(self) -> Iterator[Callable[[bytes], None]]:
        """Yields the function that writes one record. A resumed run writes the file anew, from the journal."""
        self.journal.begin(self._input, resume=self._resume)
        with self._open() as file:
            self._write(file, self._format.header)
            if file.isatty():
                yield lambda record: self._write(file, for_terminal(self._format.encode(record)))
            else:
                yield lambda record: self._write(file, self._format.encode(record))

    def _open(self) -> FileIO:
        if self._path:
            return FileIO(self._path, "w")
        sys.stdout.flush()
        return FileIO(sys.stdout.fileno(), "w", closefd=False)

    def _write(self, file: FileIO, data: bytes) -> None:
        try:
            while data:
                data = data[file.write(data) :]
        except BrokenPipeError:
            raise
        except OSError as error:
            raise StoreError(f"Cannot write {self._path or 'the output'}: {error.strerror}.") from error

    def _check_earlier_run(self, path: Path, rows: list[Row], options: BatchOptions) -> None:
        journal = self.journal
        if journal.input is None:
            if path.exists() or journal.has_work:
                raise UsageError(
                    f"{journal.path} is missing or empty, so nothing shows which calls ran. Put it back, with its"
                    " -wal file if it had one. --overwrite starts again, and makes every call again."
                )
            return
        if journal.input != self._input:
            raise UsageError(
                "The input, --template, --schema or --shard has changed since this run began."
                " Put it back to resume. --overwrite starts again, and makes every call again."
            )
        check_resumable(journal, rows, path, self._format, repeat_calls=options.repeat_calls)

    def _check(self, path: Path, source: str, overwrite: bool) -> None:
        if not path.parent.is_dir() or (path.exists() and not path.is_file()):
            raise UsageError(
                f"-o takes a file in a folder that exists, which {path} is not. Without -o, records go to stdout."
            )
        if not path.exists():
            return
        if source != "-" and os.path.samefile(source, path):
            raise UsageError(f"{path} is the input too. Choose another -o.")
        if not (self._resume or overwrite):
            raise UsageError(f"{path} exists. Go on with --resume, replace it with --overwrite, or choose another -o.")

"""Where a run writes, and the checks that keep it from destroying an earlier one."""

import hashlib
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import msgspec

from mcphost.batch.journal import Journal, journal_path
from mcphost.batch.output import choose_format
from mcphost.batch.rows import Row
from mcphost.errors import StoreError, UsageError
from mcphost.util.data import Json


def fingerprint(rows: list[Row], schema: Json | None) -> str:
    """A hash of all that decides what the rows ask."""
    hashed = hashlib.sha256(msgspec.json.encode(schema, order="sorted"))
    for row in rows:
        hashed.update(msgspec.json.encode((row.id, row.input, row.prompt)))
    return hashed.hexdigest()


class Destination:
    """Checks and locks at once, but changes nothing until `begin`, when the run is known to be able to start."""

    def __init__(self, path: Path | None, source: str, input: str, *, resume: bool, overwrite: bool) -> None:
        self._path, self._input, self._resume = path, input, resume
        if resume and (overwrite or not path):
            raise UsageError("--resume and --retry-failed need the -o of the earlier run, and no --overwrite.")
        with ExitStack() as stack:
            if path:
                self._check(path, source, overwrite)
                place = journal_path(path)
            else:
                place = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="mcphost-")), "journal")
            self.journal = stack.enter_context(closing(Journal(place, durable=path is not None)))
            if resume and self.journal.input not in (None, input):
                raise UsageError(
                    "The input, --template, --schema or --shard has changed since this run began."
                    " Put it back to resume, or start again with --overwrite."
                )
            if self.journal.has_work and not (resume or overwrite):
                raise UsageError(f"{place} holds an earlier run. Go on with --resume, or start again with --overwrite.")
            if resume and path and path.exists() and not self.journal.input:
                raise UsageError(f"{path} has no journal beside it, so there is nothing to resume. Use --overwrite.")
            self._stack = stack.pop_all()

    def close(self) -> None:
        self._stack.close()

    @contextmanager
    def begin(self, rows: list[Row]) -> Iterator[Callable[[bytes], None]]:
        """Yields the function that writes one record. A resumed run writes the file anew, from the journal."""
        self.journal.begin(self._input, resume=self._resume)
        header, encode = choose_format(self._path, rows)
        sys.stdout.flush()
        with open(self._path or sys.stdout.fileno(), "wb", buffering=0, closefd=self._path is not None) as file:

            def write(data: bytes) -> None:
                try:
                    while data:
                        data = data[file.write(data) :]
                except BrokenPipeError:
                    raise
                except OSError as error:
                    raise StoreError(f"Cannot write {self._path or 'the output'}: {error.strerror}.") from error

            write(header)
            yield lambda record: write(encode(record))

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

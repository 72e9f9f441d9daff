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

from mcphost.batch.journal import Journal, Plan, journal_path
from mcphost.batch.options import BatchOptions
from mcphost.batch.output import Format, choose_format, for_terminal
from mcphost.batch.recovery import check_resumable
from mcphost.batch.rows import Row
from mcphost.data import Json
from mcphost.errors import StoreError, UsageError
from mcphost.schema.shape import properties


def fingerprint(rows: list[Row], schema: Json | None) -> str:
    """A hash of all that decides what the rows ask."""
    hashed = hashlib.sha256(msgspec.json.encode(schema, order="sorted"))
    for row in rows:
        hashed.update(msgspec.json.encode((row.id, row.input, row.prompt, *row.attachments)))
    return hashed.hexdigest()


def output_path(output: str | Path | None) -> Path | None:
    """None stands for standard output."""
    if output is None or output == "-":
        return None
    path = Path(os.path.expanduser(output))
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise UsageError(
            f"Cannot write to {path}: -o takes a file in a folder that exists. Without -o, records go to stdout."
        )
    return path


@contextmanager
def writing(path: Path | None, format: Format) -> Iterator[Callable[[bytes], None]]:
    """Yields the function that writes one record."""
    with _open(path) as file:
        is_on_a_terminal = file.isatty()

        def write(record: bytes) -> None:
            data = format.encode(record)
            if is_on_a_terminal:
                data = for_terminal(data)
            _write_all(file, data, path)

        _write_all(file, format.header, path)
        yield write


def _open(path: Path | None) -> FileIO:
    if path:
        return FileIO(path, "w")
    sys.stdout.flush()
    return FileIO(sys.stdout.fileno(), "w", closefd=False)


def _write_all(file: FileIO, data: bytes, path: Path | None) -> None:
    try:
        while data:
            data = data[file.write(data) :]
    except BrokenPipeError:
        raise
    except OSError as error:
        raise StoreError(f"Cannot write {path or 'the output'}: {error.strerror}.") from error


class Destination:
    """Checks and locks at once, but changes nothing until `begin`, when the run is known to be able to start.

    `rows` are this run's share of `all_rows`.
    """

    def __init__(self, source: str, rows: list[Row], all_rows: list[Row], options: BatchOptions, profile: str) -> None:
        path = output_path(options.output)
        resume = options.resumes
        if options.dry_run and not resume:  # no earlier run matters, and none is touched
            path = None
        overwrite = options.overwrite
        self._path = path
        self._resume = resume
        self._input = fingerprint(rows, options.schema)
        own_ids = {row.id for row in rows}
        self._plan = Plan(
            whole=fingerprint(all_rows, options.schema),
            whole_rows=len(all_rows),
            profile=profile,
            shard=options.shard or "1/1",
            positions=[position for position, row in enumerate(all_rows) if row.id in own_ids],
            properties=list(properties(options.schema or {})),
        )
        self._format = choose_format(path, (row.input for row in rows), self._plan.properties)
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

    def require_same_profile(self) -> None:
        """A run must not lose a profile's rules or its limit just because -p was forgotten."""
        if not self._resume:
            return
        earlier = self.journal.plan
        if earlier and earlier.profile and earlier.profile != self._plan.profile:
            raise UsageError(f"This run had the profile '{earlier.profile}'. Add -p {earlier.profile}, or -p none.")

    def close(self) -> None:
        self._stack.close()

    @contextmanager
    def begin(self) -> Iterator[Callable[[bytes], None]]:
        """Yields the function that writes one record. A resumed run writes the file anew, from the journal."""
        self.journal.begin(self._input, self._plan, resume=self._resume)
        with writing(self._path, self._format) as write:
            yield write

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
                "The input, --template, --attach, --schema or --shard has changed since this run began."
                " Put it back to resume. --overwrite starts again, and makes every call again."
            )
        check_resumable(journal, rows, path, self._format, repeat_calls=options.repeat_calls)

    def _check(self, path: Path, source: str, overwrite: bool) -> None:
        if not path.exists():
            return
        if source != "-" and os.path.samefile(source, path):
            raise UsageError(f"{path} is the input too. Choose another -o.")
        if not (self._resume or overwrite):
            raise UsageError(f"{path} exists. Go on with --resume, replace it with --overwrite, or choose another -o.")

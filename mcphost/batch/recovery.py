"""Whether a journal knows of all that its run did. One that does not would make calls run twice."""

from collections.abc import Iterable
from pathlib import Path

from mcphost.batch.journal import Journal
from mcphost.batch.output import Format, Written
from mcphost.batch.rows import Row
from mcphost.batch.tables import long_fields_allowed
from mcphost.errors import UsageError
from mcphost.steps import Sending


def check_resumable(journal: Journal, rows: list[Row], path: Path, format: Format, *, repeat_calls: bool) -> None:
    """Raises UsageError or StoreError, and changes nothing."""
    journal.verify([row.id for row in rows])
    try:
        in_output = _rows_in_output(journal, rows, path, format)
    except ValueError:
        raise UsageError(
            f"{path} has records that {journal.path} lacks, so going on could repeat calls or lose answers."
            " Put back the latest journal, with its -wal file if it had one."
            " If you only edited the output, move it aside and it will be written anew."
        ) from None
    if journal.stands_alone or repeat_calls:
        return
    # Such a journal is whole only if its run ended in good order, which leaves a record for every row that began.
    finished = journal.outcomes().keys()
    begun = finished | journal.rows_with_steps()
    if len(finished) == len(rows) or (begun and begun <= in_output):
        return
    raise UsageError(
        f"The run seems to have been killed, and its last steps were in {journal.path}-wal, which is missing."
        " Put that file back. To go on without it, add --repeat-calls: calls that ran may then run again."
    )


def _rows_in_output(journal: Journal, rows: list[Row], path: Path, format: Format) -> set[int]:
    if not path.exists():
        return set()
    with path.open("rb") as file, long_fields_allowed():
        return _Matcher(journal, rows, format).match(format.read(file))


class _Matcher:
    """Finds the row of each record. An output has them in input order, with gaps if its run stopped early."""

    def __init__(self, journal: Journal, rows: list[Row], format: Format) -> None:
        self._journal = journal
        self._rows = rows
        self._format = format
        self._finished = journal.outcomes()
        self._reasons_to_stop: set[str] = set()

    def match(self, records: Iterable[Written]) -> set[int]:
        """Raises ValueError at a record that the journal does not account for."""
        numbers = iter(range(len(self._rows)))
        found = set()
        for written in records:
            number = next((number for number in numbers if self._accounts_for(number, written)), None)
            if number is None:
                raise ValueError("a record is not in the journal")
            found.add(number)
        return found

    def _accounts_for(self, number: int, written: Written) -> bool:
        if number in self._finished:
            return written == self._format.shown(self._journal.record(number))
        # The record of a row that was cut short is in the output alone.
        if written.row != self._format.identify(self._rows[number]):
            return False
        steps = self._journal.steps(number)
        if written.calls_sent > sum(isinstance(step, Sending) for step in steps):
            return False
        if written.status == "interrupted":
            return True
        if written.status not in ("error", "unknown") or self._rows[number].prompt is None:
            return self._never_began(written)
        if steps:
            self._reasons_to_stop.add(written.error)
            return True
        return self._never_began(written)

    def _never_began(self, written: Written) -> bool:
        """A 429 that stops the run is also written as the error of each row after it."""
        if written.status != "error":
            return False
        return any(reason.endswith(written.error) for reason in self._reasons_to_stop)

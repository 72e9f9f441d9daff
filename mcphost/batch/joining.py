"""Writing finished runs again from their journals: in another format, or the shards of one input as a whole."""

import heapq
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from mcphost.batch.destination import writing
from mcphost.batch.journal import Journal, Plan, journal_path
from mcphost.batch.output import choose_format, decode_record
from mcphost.batch.tally import Tally
from mcphost.errors import UsageError
from mcphost.text import count


class _Run:
    """A finished batch. Raises UsageError for any other."""

    def __init__(self, output: Path, journal: Journal) -> None:
        if journal.plan is None:
            raise UsageError(f"{output} is from an older mcphost. Run its batch once with --resume, then join it.")
        self.output = output
        self.plan: Plan = journal.plan
        self.outcomes = journal.outcomes()
        self._journal = journal
        left = len(self.plan.positions) - len(self.outcomes)
        if left:
            raise UsageError(f"{output} has {count(left, 'row')} to go. Run its batch with --resume first.")

    def records(self) -> Iterator[tuple[int, bytes]]:
        """Each record, with the position of its row in the whole input."""
        for number, position in enumerate(self.plan.positions):
            yield position, self._journal.record(number)


def join(outputs: Sequence[Path], target: Path | None, *, overwrite: bool) -> Tally:
    """Raises UsageError, with nothing written, unless the runs together hold each row of one input once."""
    with ExitStack() as stack:
        runs = []
        for output in _distinct(outputs):
            journal = stack.enter_context(closing(_open_journal(output)))
            runs.append(_Run(output, journal))
        _require_one_whole(runs)
        if target:
            _check_target(target, outputs, overwrite=overwrite)

        def records() -> Iterator[bytes]:
            return (record for _, record in heapq.merge(*(run.records() for run in runs)))

        inputs = (bytes(decode_record(record).input) for record in records())
        with writing(target, choose_format(target, inputs, runs[0].plan.properties)) as write:
            for record in records():
                write(record)
    return _tally(runs)


def _distinct(outputs: Sequence[Path]) -> list[Path]:
    """A pattern such as `part-*` also matches the journals themselves."""
    paths = [Path(str(output).removesuffix(".journal")) for output in outputs]
    return list({path.resolve(): path for path in paths}.values())


def _open_journal(output: Path) -> Journal:
    path = journal_path(output)
    if not path.is_file():
        raise UsageError(f"There is no {path}. Name the -o of a batch, with its journal beside it.")
    return Journal(path, durable=True, jobs=1)


def _require_one_whole(runs: list[_Run]) -> None:
    if not runs:
        raise UsageError("Name the outputs to join.")
    first = runs[0]
    owners: dict[int, _Run] = {}
    for run in runs:
        if run.plan.whole != first.plan.whole:
            raise UsageError(
                f"{first.output} and {run.output} differ in their input, template, attachments or schema."
                " Only the shards of one job can be joined."
            )
        for position in run.plan.positions:
            if owners.setdefault(position, run) is not run:
                raise UsageError(f"{owners[position].output} and {run.output} have rows in common. Leave one out.")
    if len(owners) < first.plan.whole_rows:
        missing = count(first.plan.whole_rows - len(owners), "row")
        shards = ", ".join(sorted(run.plan.shard for run in runs))
        raise UsageError(f"The table would lack {missing}, since these are only the shards {shards}. Name the rest.")


def _check_target(target: Path, outputs: Sequence[Path], *, overwrite: bool) -> None:
    if journal_path(target).exists() or any(target.resolve() == output.resolve() for output in outputs):
        raise UsageError(f"{target} is the output of a batch. Choose another -o.")
    if target.exists() and not overwrite:
        raise UsageError(f"{target} exists. Replace it with --overwrite, or choose another -o.")


def _tally(runs: list[_Run]) -> Tally:
    tally = Tally(total=runs[0].plan.whole_rows)
    for run in runs:
        for kind in run.outcomes.values():
            tally.count(kind)
    return tally

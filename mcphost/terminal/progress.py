"""A batch's progress bar and its summary."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from mcphost.answers import Usage, status_of
from mcphost.api.batch import Tally
from mcphost.platform import lending
from mcphost.terminal.costs import brief_figures, describe_cost, describe_tokens
from mcphost.terminal.plain import note
from mcphost.text import count, duration

_DRAW_EVERY = 0.2  # seconds
_LOG_EVERY = 60.0  # seconds, where stderr is a log and no terminal


class Progress:
    def __init__(self, tally: Tally, jobs: int, limit: int | None) -> None:
        self._limit = limit
        self._tally = tally
        self._jobs = jobs
        self._began = time.monotonic()

    @contextmanager
    def shown(self, *, bar: bool) -> Iterator[None]:
        """Ends with the summary, however the run ends."""
        with ExitStack() as stack:
            stack.callback(lambda: note(self._summary()))
            if bar:
                draw = stack.enter_context(self._bar())
                ticker = asyncio.create_task(_repeat(draw, _DRAW_EVERY))
            else:
                ticker = asyncio.create_task(_repeat(self._log, _LOG_EVERY))
            stack.callback(ticker.cancel)
            yield

    def _log(self) -> None:
        note(self._line())

    @contextmanager
    def _bar(self) -> Iterator[Callable[[], None]]:
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.table import Table

        from mcphost.terminal.console import console

        def draw() -> None:
            if lending.turn().locked():  # it would wipe out the question
                return
            row = Table.grid(padding=(0, 1))
            row.add_row(ProgressBar(self._tally.total, self._tally.finished, width=12), self._line())
            live.update(row, refresh=True)

        with Live(console=console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False) as live:
            yield draw

    def _line(self) -> str:
        tally = self._tally
        elapsed = time.monotonic() - self._began
        rate = (tally.finished - tally.earlier) / elapsed
        parts = [
            f"{tally.finished:,}/{tally.total:,} done",
            f"{tally.failed:,} failed",
            f"{rate:.1f}/s",
            count(tally.usage.input_tokens + tally.usage.output_tokens, "token"),
            *brief_figures(tally.usage),
        ]
        if rate:
            goal = min(tally.total, tally.earlier + (self._limit or tally.total))
            seconds_left = (goal - tally.finished) / rate
            parts.append(f"{duration(seconds_left)} left")
        if self._jobs == 1:
            parts.append("--jobs N is faster")
        return " · ".join(parts)

    def _summary(self) -> str:
        tally = self._tally
        took = duration(time.monotonic() - self._began)
        summary = f"{count(tally.total, 'row')} in {took}: {describe_outcomes(tally)}"
        if tally.earlier:
            summary += f" ({tally.earlier:,} from before)"
        if tally.usage != Usage():
            summary += f"; {describe_tokens(tally.usage)}; {describe_cost(tally.usage)}"
        return f"{summary}."


def describe_outcomes(tally: Tally) -> str:
    """Such as "7 ok, 2 failed"."""
    outcomes = Counter({"ok": tally.ok})
    for kind, rows in tally.failures.items():
        outcomes[status_of(kind).replace("error", "failed")] += rows
    outcomes["not finished"] = tally.total - tally.finished
    parts = [f"{rows:,} {outcome}" for outcome, rows in outcomes.items() if rows]
    return ", ".join(parts) or "none"


def advise(tally: Tally, *, used_flags: list[str]) -> None:
    """Say how to go on. `used_flags` are those that must come off the command first."""
    command = "the same command"
    if used_flags:
        command += f" without {' or '.join(used_flags)} and"
    if tally.finished < tally.total or tally.stopped:
        note(f"To go on, run {command} with --resume.")
        return
    if tally.failed > tally.stuck:
        rows = count(tally.failed - tally.stuck, "failed row")
        note(f"To go on with {rows}, run {command} with --retry-failed. No call that ran is repeated.")
    if tally.stuck:
        note(
            f"--retry-failed leaves {count(tally.stuck, 'row')} alone, because a call ran or may have run."
            " Check what it did. --repeat-calls restarts every row that is not ok, and repeats its calls."
        )


async def _repeat(work: Callable[[], None], seconds: float) -> None:
    while True:
        await asyncio.sleep(seconds)
        work()

"""A batch's progress bar and its summary."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from mcphost.answers import status_of
from mcphost.api.batch import Tally
from mcphost.terminal.plain import note
from mcphost.text import count, duration

_LOG_EVERY = 60.0  # seconds, where stderr is a log and no terminal


class Progress:
    def __init__(self, tally: Tally, jobs: int) -> None:
        self._tally, self._jobs, self._began = tally, jobs, time.monotonic()

    @contextmanager
    def shown(self, *, bar: bool) -> Iterator[None]:
        """Ends with the summary, however the run ends."""
        with ExitStack() as stack:
            stack.callback(lambda: note(self._summary()))
            draw = stack.enter_context(self._bar()) if bar else lambda: note(self._line())
            stack.callback(asyncio.create_task(_repeat(draw, 0.2 if bar else _LOG_EVERY)).cancel)
            yield

    @contextmanager
    def _bar(self) -> Iterator[Callable[[], None]]:
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.table import Table

        from mcphost.terminal.console import console

        def draw() -> None:
            row = Table.grid(padding=(0, 1))
            row.add_row(ProgressBar(self._tally.total, self._tally.finished, width=12), self._line())
            live.update(row, refresh=True)

        with Live(console=console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False) as live:
            yield draw

    def _line(self) -> str:
        tally = self._tally
        done, usage = tally.finished, tally.usage
        rate = (done - tally.earlier) / (time.monotonic() - self._began)
        parts = [f"{done:,}/{tally.total:,} done", f"{tally.failed:,} failed", f"{rate:.1f}/s"]
        parts.append(count(usage.input_tokens + usage.output_tokens, "token"))
        parts += [f"{duration((tally.total - done) / rate)} left"] if rate else []
        if self._jobs == 1:
            parts.append("--jobs N is faster")
        return " · ".join(parts)

    def _summary(self) -> str:
        tally = self._tally
        outcomes = Counter({"ok": tally.ok})
        for kind, rows in tally.failures.items():
            outcomes[status_of(kind).replace("error", "failed")] += rows
        outcomes["not finished"] = tally.total - tally.finished
        said = ", ".join(f"{number:,} {word}" for word, number in outcomes.items() if number)
        earlier = f" ({tally.earlier:,} from before)" if tally.earlier else ""
        tokens = f"; {tally.usage.input_tokens:,} tokens in, {tally.usage.output_tokens:,} out"
        took = duration(time.monotonic() - self._began)
        spent = tokens if tally.usage.input_tokens else ""
        return f"{count(tally.total, 'row')} in {took}: {said or 'none'}{earlier}{spent}."


def advise(tally: Tally, *, overwrite: bool, repeat_calls: bool) -> None:
    """Say how to go on. The flags that repeat calls must come off the command first."""
    command = "the same command"
    if overwrite:
        command += " without --overwrite and"
    elif repeat_calls:
        command += " without --repeat-calls and"
    if tally.finished < tally.total or tally.stopped:
        note(f"To go on, run {command} with --resume.")
        return
    if tally.failed > tally.stuck:
        rows = count(tally.failed - tally.stuck, "failed row")
        note(f"To go on with {rows}, run {command} with --retry-failed. No call that ran is repeated.")
    if tally.stuck:
        note(
            f"--retry-failed leaves {count(tally.stuck, 'row')} alone, where a call ran or may have. Check its effect."
            " --repeat-calls starts every row that is not ok afresh, and makes its calls again."
        )


async def _repeat(work: Callable[[], None], seconds: float) -> None:
    while True:
        await asyncio.sleep(seconds)
        work()

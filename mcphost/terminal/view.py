"""A turn on a terminal. What is finished goes to the scrollback; only a few lines below it are redrawn."""

import asyncio
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.padding import Padding
from rich.segment import Segment, Segments
from rich.text import Text

from mcphost import platform
from mcphost.events import CallEnded, CallProgress, CallStarted, Event, Notice, ReasoningDelta, TextDelta, Waiting
from mcphost.terminal.blocks import draw
from mcphost.terminal.console import literal
from mcphost.terminal.markdown import MarkdownStream
from mcphost.terminal.plain import describe
from mcphost.text import count, duration
from mcphost.tools import Call

_FRAME = 0.08
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_TAIL_LINES = 6
_RESULT_LINES = 3
_MARKS = {"ok": ("✓", "green"), "error": ("✗", "red"), "unknown": ("?", "yellow"), "not_run": ("⊘", "yellow")}


class TurnView:
    """With `answers` off it shows only the activity, for when the answer goes to a pipe."""

    def __init__(self, console: Console, *, answers: bool = True, fold_hint: str = "") -> None:
        self.console = console
        self.shows_answers = answers
        self._fold_hint = fold_hint
        self._ticker: asyncio.Task[None] | None = None
        self._stream = MarkdownStream()
        self._thinking = False
        self._after_text = False
        self._status: str | None = None
        self._running: dict[str, tuple[Call, float, str]] = {}
        self._live: Live | None = None
        self._held: list[Event] | None = None

    def __call__(self, event: Event) -> None:
        if self._held is not None and not isinstance(event, CallProgress):
            self._held.append(event)
            return
        match event:
            case TextDelta() | ReasoningDelta() if self.shows_answers:
                thinking = isinstance(event, ReasoningDelta)
                if thinking != self._thinking:
                    self._flush(final=True)
                self._thinking, self._status = thinking, None
                self._stream.feed(event.text)
            case Waiting():
                self._flush(final=True)
                self._status = event.what
            case Notice():
                self.print(literal(event.text, "yellow"))
            case CallStarted():
                self._flush(final=True)
                self._status, self._running[event.call.id] = None, (event.call, time.monotonic(), "")
            case CallProgress() if event.call.id in self._running:
                amount = f"{event.done / event.total:.0%}" if event.total else f"{event.done:g}"
                self._running[event.call.id] = (*self._running[event.call.id][:2], f"{amount} {event.message or ''}")
            case CallEnded():
                self._running.pop(event.call.id, None)
                self.print(self._ended(event.call))

    def say(self, text: str, style: str = "") -> None:
        self.print(literal(text, style))

    def print(self, renderable: RenderableType) -> None:
        self._flush(final=True)
        self._after_text = False
        self._write(renderable)

    @contextmanager
    def active(self, status: str | None = None) -> Iterator[None]:
        self._status, self._after_text = status, False
        ticker = self._ticker = asyncio.create_task(self._tick())
        self._start()
        try:
            with platform.no_echo() if sys.stdin.isatty() else nullcontext():
                yield
        finally:
            ticker.cancel()
            self._ticker = None
            self._running.clear()
            self._stop()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Leave the screen to a question. Events wait until it is answered."""
        self._stop()
        self._held, self._after_text = [], False
        try:
            yield
        finally:
            held, self._held = self._held, None
            if self._ticker:
                self._start()
            for event in held:
                self(event)

    async def _tick(self) -> None:
        while True:
            await asyncio.sleep(_FRAME)
            if self._live:
                self._flush()
                self._live.update(self._bottom(), refresh=True)

    def _start(self) -> None:
        self._live = Live(
            Text(),
            console=self.console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._live.start()

    def _stop(self) -> None:
        self._flush(final=True)
        if live := self._live:
            self._live = None
            live.update(Text())
            live.stop()

    def _write(self, renderable: RenderableType) -> None:
        if self._live:
            self._live.update(self._bottom())
        self.console.print(renderable, crop=False)

    def _flush(self, *, final: bool = False) -> None:
        segments: list[Segment] = []
        for block in self._stream.take(final=final):
            if self._after_text and block.after_gap:
                segments.append(Segment.line())
            for line in draw(block, self.console, thinking=self._thinking):
                segments += line.render(self.console, end="\n")
            self._after_text = True
        if segments:
            self._write(Segments(segments))

    def _bottom(self) -> RenderableType:
        now, width = time.monotonic(), self.console.width
        spinner = _SPINNER[int(now / _FRAME) % len(_SPINNER)]
        lines: list[Text] = []
        if tail := self._stream.unfinished.strip("\n")[-_TAIL_LINES * width :]:
            wrapped = literal(tail, "dim italic" if self._thinking else "").wrap(self.console, width - 1)
            lines += list(wrapped)[-_TAIL_LINES:]
        for call, began, progress in list(self._running.values())[:_TAIL_LINES]:
            state = literal(" ".join(f"{progress} {now - began:.0f} s".split())[-width // 2 :], "dim")
            lines.append(
                Text.assemble((f"{spinner} ", "cyan"), describe(call, max(width - len(state) - 4, 10)), " ", state)
            )
        if not lines:
            lines.append(Text.assemble((f"{spinner} ", "cyan"), literal(self._status or "", "dim")))
        for line in lines:
            line.truncate(width - 1, overflow="ellipsis")
        return Group(*lines)

    def _ended(self, call: Call) -> RenderableType:
        mark, colour = _MARKS[call.outcome]
        took = f" · {duration(call.seconds)}" if call.outcome != "not_run" else ""
        width = self.console.width
        head = Text.assemble((f"{mark} ", colour), describe(call, max(width - len(took) - 3, 10)), (took, "dim"))
        if call.error:
            return Group(head, Padding(literal(call.error.message, colour), (0, 0, 0, 2), expand=False))
        text = call.text.strip() or "(no output)"
        *shown, rest = [*text.split("\n", _RESULT_LINES), ""][: _RESULT_LINES + 1]
        lines = [literal(f"  {line[: 2 * width]}".expandtabs(4), "dim") for line in shown]
        folded = bool(rest) or any(line.cell_len >= width for line in lines)
        for line in lines:
            line.truncate(width - 1, overflow="ellipsis")
        if folded:
            more = count(rest.count("\n") + 1, "more line") if rest else "cut"
            lines.append(Text(f"  … {more}{self._fold_hint}", "dim"))
        return Group(head, *lines)

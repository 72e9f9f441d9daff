"""A turn on a terminal. What is finished goes to the scrollback; only a few lines below it are redrawn."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass

from rich.console import Console, Group, RenderableType
from rich.segment import Segment, Segments
from rich.text import Text

from mcphost.events import (
    CallEnded,
    CallProgress,
    CallStarted,
    Event,
    Notice,
    ReasoningDelta,
    ScriptEnded,
    ScriptStarted,
    TextDelta,
    Waiting,
)
from mcphost.platform import lending
from mcphost.terminal.blocks import draw
from mcphost.terminal.console import literal
from mcphost.terminal.endings import ended_call
from mcphost.terminal.footer import Footer
from mcphost.terminal.highlighting import load_ahead
from mcphost.terminal.markdown import MarkdownStream
from mcphost.terminal.plain import describe
from mcphost.terminal.scripts import CallCount, ended_script, script_code
from mcphost.tools import Call

_FRAME = 0.08
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_TAIL_LINES = 6
_SLOW_IN_A_SCRIPT = 1.0  # seconds, after which a call gets a line beside the count


@dataclass
class _RunningCall:
    call: Call
    began: float
    progress: str = ""


class TurnView:
    """With `answers` off it shows only the activity, for when the answer goes to a pipe."""

    def __init__(self, console: Console, footer: Footer, *, answers: bool = True, fold_hint: str = "") -> None:
        self.console = console
        self.shows_answers = answers
        self._fold_hint = fold_hint
        self._ticker: asyncio.Task[None] | None = None
        self._stream = MarkdownStream()
        self._thinking = False
        self._after_text = False
        self._status: str | None = None
        self._running: dict[str, _RunningCall] = {}
        self._script: CallCount | None = None
        self._footer = footer
        self._held: list[Event] | None = None
        self._pauses = 0

    def __call__(self, event: Event) -> None:
        if self._held is not None and not isinstance(event, CallProgress):
            self._held.append(event)
            return
        match event:
            case TextDelta() | ReasoningDelta() if self.shows_answers:
                thinking = isinstance(event, ReasoningDelta)
                if thinking != self._thinking:
                    self._flush(final=True)
                self._thinking = thinking
                self._status = None
                self._stream.feed(event.text)
            case Waiting():
                self._flush(final=True)
                self._status = event.what
            case Notice():
                self.print(literal(event.text, "yellow"))
            case CallStarted():
                self._flush(final=True)
                self._status = None
                self._running[event.call.id] = _RunningCall(event.call, time.monotonic())
            case CallProgress() if event.call.id in self._running:
                self._running[event.call.id].progress = _progress(event)
            case CallEnded() if self._script and event.call.outcome != "unknown":
                self._running.pop(event.call.id, None)
                self._script.add(event.call)
            case ScriptStarted():
                self.print(script_code(event.code))
                self._script = CallCount()
            case ScriptEnded():
                self._script = None
                hint = self._fold_hint.replace("/last", "/last script")
                self.print(ended_script(event, self.console.width, hint))
            case CallEnded():
                self._running.pop(event.call.id, None)
                self.print(ended_call(event.call, self.console.width, self._fold_hint))

    def say(self, text: str, style: str = "") -> None:
        self.print(literal(text, style))

    def print(self, renderable: RenderableType) -> None:
        self._flush(final=True)
        self._after_text = False
        self._write(renderable)

    @contextmanager
    def active(self, status: str | None = None) -> Iterator[None]:
        self._status = status
        self._after_text = False
        ticker = asyncio.create_task(self._tick())
        self._ticker = ticker
        self._redraw()
        try:
            with lending.using(self._stepping_aside):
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
        self._held = self._held or []
        self._pauses += 1
        self._after_text = False
        try:
            yield
        finally:
            self._pauses -= 1
            if not self._pauses:
                self._resume()

    def _resume(self) -> None:
        held = self._held or []
        self._held = None
        self._redraw()
        for event in held:
            self(event)

    @asynccontextmanager
    async def _stepping_aside(self, _just_asked_for: bool) -> AsyncIterator[None]:
        with self.paused():
            yield

    async def _tick(self) -> None:
        while True:
            await asyncio.sleep(_FRAME)
            if not self._pauses:
                self._flush()
                load_ahead(self._stream.language)
                self._redraw()

    def _redraw(self) -> None:
        if self._ticker and not self._pauses:
            self._footer.show(self._bottom())

    def _stop(self) -> None:
        self._flush(final=True)
        self._footer.hide()

    def _write(self, renderable: RenderableType) -> None:
        self._redraw()  # first, or the footer would repeat for a moment what is now finished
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
        """The lines that are redrawn: unfinished text and running calls, or else the status."""
        width = self.console.width
        lines = self._unfinished_lines()
        if self._script:
            lines.append(Text.assemble(_spinner(), str(self._script)))
        for running in list(self._running.values())[:_TAIL_LINES]:
            if not self._script or time.monotonic() - running.began > _SLOW_IN_A_SCRIPT:
                lines.append(_running_line(running, width))
        if not lines:
            lines.append(Text.assemble(_spinner(), literal(self._status or "", "dim")))
        for line in lines:
            line.truncate(width - 1, overflow="ellipsis")
        return Group(*lines)

    def _unfinished_lines(self) -> list[Text]:
        width = self.console.width
        tail = self._stream.unfinished.strip("\n")[-_TAIL_LINES * width :]
        if not tail:
            return []
        text = literal(tail)
        if self._thinking:
            text.style = "dim italic"
        return list(text.wrap(self.console, width - 1))[-_TAIL_LINES:]


def _spinner() -> tuple[str, str]:
    """Its text at this moment, and its style."""
    frame = int(time.monotonic() / _FRAME) % len(_SPINNER)
    return f"{_SPINNER[frame]} ", "cyan"


def _progress(event: CallProgress) -> str:
    amount = f"{event.done:g}"
    if event.total:
        amount = f"{event.done / event.total:.0%}"
    return f"{amount} {event.message or ''}"


def _running_line(running: _RunningCall, width: int) -> Text:
    seconds = time.monotonic() - running.began
    one_line = " ".join(f"{running.progress} {seconds:.0f} s".split())
    state = literal(one_line[-width // 2 :], "dim")
    room = max(width - len(state) - 4, 10)
    return Text.assemble(_spinner(), describe(running.call, room), " ", state)

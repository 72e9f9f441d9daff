"""Output that needs no rich, so that scripts never wait for it to load. Results go to stdout, all else to stderr."""

import sys
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
from typing import Any, Literal

from mcphost.data import dumps
from mcphost.events import CallEnded, Event, Notice, ScriptEnded, ScriptStarted
from mcphost.secrets import redact
from mcphost.text import shorten, visible, visible_json
from mcphost.tools import Call

Calls = Literal["none", "refused", "all"]
_LINES_PER_WRITE = 50


def can_ask() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def out(text: str, *, is_json: bool = False) -> None:
    """To a pipe, text goes unchanged. A terminal gets nothing that could steer it."""
    if sys.stdout.isatty():
        if is_json:
            text = visible_json(text)
        text = visible(text)
    sys.stdout.write(text)
    if not text.endswith("\n"):
        sys.stdout.write("\n")


def out_json_lines(lines: Iterable[str]) -> None:
    """They are written some at a time, so this is not for lines that take a while to come."""
    lines = iter(lines)
    if sys.stdout.isatty():
        lines = map(visible_json, lines)
    while True:
        some = list(islice(lines, _LINES_PER_WRITE))
        if not some:
            return
        print("\n".join(some))


def out_json(value: Any) -> None:
    indent = None
    if sys.stdout.isatty():
        indent = 2
    out(dumps(value, indent=indent), is_json=True)


def note(text: str, *, unmasked: bool = False) -> None:
    """`unmasked` is for text that a person is asked to judge, which must not be altered."""
    sys.stdout.flush()
    if not unmasked:
        text = redact(text)
    print(visible(text), file=sys.stderr, flush=True)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Aligned columns. On a terminal the last column wraps."""
    cells = [[visible(" ".join(redact(cell).split())) for cell in row] for row in rows]
    if sys.stdout.isatty():
        from mcphost.terminal.console import print_table

        print_table(header, cells)
        return
    cells = [list(header), *cells]
    widths = [min(max(map(len, column)), 60) for column in zip(*cells, strict=True)]
    sys.stdout.writelines("  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in cells)


def describe(call: Call, width: int = 200) -> str:
    """A call on one line."""
    words = " ".join(f"{key}={dumps(value)[: 8 * width]}" for key, value in (call.arguments or {}).items())
    return visible(shorten(f"{call.label} {words}", width))


class PlainView:
    """Tells a script's reader of warnings, each once. `calls` adds the calls that were refused, or all of them."""

    shows_answers = False

    def __init__(self, calls: Calls = "none") -> None:
        self._calls = calls
        self._said: set[str] = set()

    def __call__(self, event: Event) -> None:
        if isinstance(event, Notice):
            self._say_once(event.text)
        elif isinstance(event, CallEnded):
            self._report(event.call)
        elif isinstance(event, ScriptStarted) and self._calls == "all":
            note(f"script:\n{event.code}")
        elif isinstance(event, ScriptEnded) and self._calls == "all":
            note(f"script -> {event.summary}. {event.problem or ''}".rstrip())
        elif isinstance(event, ScriptEnded) and self._calls == "refused" and event.problem:
            self._say_once(f"A script of the model's failed. {event.problem[:1000]}")

    def say(self, text: str, style: str = "") -> None:
        note(text)

    def active(self, status: str | None = None) -> AbstractContextManager[None]:
        return nullcontext()

    def paused(self) -> AbstractContextManager[None]:
        return nullcontext()

    def _report(self, call: Call) -> None:
        if self._calls == "none":
            return
        if self._calls == "all":
            note(f"{describe(call)} -> {call.outcome}: {shorten(call.text, 200)}".rstrip(": "))
        if call.error and call.error.kind not in ("usage", "interrupted"):
            self._say_once(call.error.message)

    def _say_once(self, text: str) -> None:
        if text in self._said:
            return
        if len(self._said) > 1000:
            self._said.clear()
        self._said.add(text)
        self.say(text)

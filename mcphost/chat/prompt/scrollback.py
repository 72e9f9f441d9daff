"""Printing while the prompt is on the screen: all output goes above it."""

import asyncio
import io
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout

from prompt_toolkit.application import Application

# Between these two a terminal shows no change, so the prompt does not flicker when it moves down.
_BEGIN_UPDATE = "\x1b[?2026h"
_END_UPDATE = "\x1b[?2026l"


class Scrollback(io.TextIOBase):
    """It stands in for stdout and stderr. Unlike prompt_toolkit's own, it never leaves raw mode, which mangles keys."""

    encoding = "utf-8"

    def __init__(self, app: Application[None]) -> None:
        self._app = app
        self._terminal = sys.stdout
        self._loop = asyncio.get_running_loop()
        self._unwritten = ""
        self.is_held = False
        self._is_drawn = False
        app.after_render += self._note_drawn

    @contextmanager
    def in_place(self) -> Iterator[None]:
        with ExitStack() as stack:
            stack.callback(self._finish)
            stack.enter_context(redirect_stdout(self))
            if sys.stderr.isatty():
                stack.enter_context(redirect_stderr(self))
            yield

    @contextmanager
    def held(self) -> Iterator[None]:
        """While another program has the screen."""
        self._end_update()
        self.is_held = True
        try:
            yield
        finally:
            self.is_held = False
            self._write_whole_lines()

    def write(self, text: str) -> int:
        if threading.current_thread() is threading.main_thread():
            self._unwritten += text
            self._write_whole_lines()
        else:
            self._loop.call_soon_threadsafe(self.write, text)
        return len(text)

    def isatty(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._terminal.fileno()

    def _write_whole_lines(self) -> None:
        if self.is_held or "\n" not in self._unwritten:
            return
        lines, _, self._unwritten = self._unwritten.rpartition("\n")
        if self._is_drawn and self._app.is_running:
            self._erase_prompt()
        self._terminal.write(lines + "\n")
        self._terminal.flush()

    def _erase_prompt(self) -> None:
        self._app.output.write_raw(_BEGIN_UPDATE)
        self._app.renderer.erase()
        self._app.output.enable_bracketed_paste()  # erasing turns it off, and a paste would then send each line
        self._app.output.flush()
        self._is_drawn = False
        self._app.invalidate()

    def _note_drawn(self, _: object) -> None:
        if not self._is_drawn:
            self._end_update()
        self._is_drawn = True

    def _end_update(self) -> None:
        self._app.output.write_raw(_END_UPDATE)
        self._app.output.flush()

    def _finish(self) -> None:
        self._app.output.disable_bracketed_paste()
        self._end_update()
        self._terminal.write(self._unwritten)

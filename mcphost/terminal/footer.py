"""Where the few lines go that are redrawn while work goes on."""

import sys
from contextlib import ExitStack
from typing import Protocol

from rich.console import Console, RenderableType
from rich.live import Live
from rich.text import Text

from mcphost import platform


class Footer(Protocol):
    def show(self, lines: RenderableType) -> None:
        """In place of what it showed before. They stay below whatever is printed."""

    def hide(self) -> None: ...


class LiveFooter:
    """At the end of the output, where there is no input line."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._live: Live | None = None
        self._while_shown = ExitStack()

    def show(self, lines: RenderableType) -> None:
        if self._live is None:
            self._live = self._start()
        self._live.update(lines, refresh=True)

    def hide(self) -> None:
        if self._live:
            self._live.update(Text())
        self._live = None
        self._while_shown.close()

    def _start(self) -> Live:
        if sys.stdin.isatty():
            self._while_shown.enter_context(platform.no_echo())
        live = Live(
            console=self._console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
        )
        return self._while_shown.enter_context(live)

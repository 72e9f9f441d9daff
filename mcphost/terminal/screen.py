"""One terminal for one command: it shows the events, and puts the host's questions to the person."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import TYPE_CHECKING, Protocol

from mcphost.data import Json
from mcphost.events import CallEnded, CallProgress, CallStarted, Event
from mcphost.questions import Answerers, Choice, Question
from mcphost.terminal.plain import Calls, PlainView, can_ask, note

if TYPE_CHECKING:
    from rich.console import Console

    from mcphost.terminal.footer import Footer


class View(Protocol):
    @property
    def shows_answers(self) -> bool:
        """Whether it has put the model's text and the tools' results on the screen."""

    def __call__(self, event: Event) -> None: ...

    def say(self, text: str, style: str = "") -> None: ...

    def active(self, status: str | None = None) -> AbstractContextManager[None]:
        """Show that work is going on."""

    def paused(self) -> AbstractContextManager[None]:
        """Leave the terminal to a question."""


class Screen:
    """The innermost view gets the events. It starts plain, and loads rich only when it has a use for it."""

    def __init__(self, calls: Calls = "none") -> None:
        self._views: list[View] = [PlainView(calls)]

    def __call__(self, event: Event) -> None:
        self.view(event)

    @property
    def view(self) -> View:
        return self._views[-1]

    def say(self, text: str, style: str = "") -> None:
        self.view.say(text, style)

    def busy(self, status: str | None = None) -> AbstractContextManager[None]:
        return self.view.active(status)

    @contextmanager
    def showing(self, view: View) -> Iterator[None]:
        self._views.append(view)
        try:
            yield
        finally:
            self._views.remove(view)

    def live(
        self, *, answers: bool, fold_hint: str = "", footer: "Footer | None" = None
    ) -> AbstractContextManager[None]:
        """With `answers`, stdout is the terminal too, and everything goes there so that it stays in order."""
        return self.showing(_live_view(answers=answers, fold_hint=fold_hint, footer=footer))

    @contextmanager
    def progress(self) -> Iterator[None]:
        """Show a single call's progress on a terminal."""
        with ExitStack() as stack:
            if sys.stderr.isatty():
                stack.enter_context(self.showing(_ProgressView(self.view, stack)))
            yield

    @property
    def answerers(self) -> Answerers:
        if not can_ask():
            return Answerers()
        return Answerers(self._approve, self._elicit, self._allow_sampling)

    @contextmanager
    def asking(self) -> Iterator["Console"]:
        from mcphost.terminal.console import console

        with self.view.paused():
            yield console(stderr=True)

    async def browse(self, url: str) -> str | None:
        """Send the user to a login address."""
        from mcphost.terminal import requests

        if not can_ask():
            note(f"Log in at this address:\n{url}", unmasked=True)
            requests.open_in_browser(url)
            return None
        with self.asking() as console:
            return await requests.browse(console, url)

    async def _approve(self, question: Question) -> Choice:
        from mcphost.terminal.approval import approve

        with self.asking() as console:
            return await approve(console, question)

    async def _elicit(self, server: str, params: Json) -> Json | None:
        from mcphost.terminal.requests import elicit

        with self.asking() as console:
            return await elicit(console, server, params)

    async def _allow_sampling(self, server: str, params: Json, model: str) -> bool:
        from mcphost.terminal.requests import allow_sampling

        with self.asking() as console:
            return await allow_sampling(console, server, params, model)


def _live_view(*, answers: bool, fold_hint: str = "", footer: "Footer | None" = None) -> View:
    from mcphost.terminal.console import console
    from mcphost.terminal.footer import LiveFooter
    from mcphost.terminal.view import TurnView

    output = console(stderr=not answers)
    return TurnView(output, footer or LiveFooter(output), answers=answers, fold_hint=fold_hint)


class _ProgressView:
    """It goes live only at the first report of progress, so that a quick call never waits for rich to load."""

    shows_answers = False

    def __init__(self, plain: View, until: ExitStack) -> None:
        self._view = plain
        self._until = until
        self._is_live = False

    def __call__(self, event: Event) -> None:
        if isinstance(event, CallProgress) and not self._is_live:
            self._is_live = True
            self._view = _live_view(answers=False)
            self._until.enter_context(self._view.active())
            self._view(CallStarted(event.call))
        if not isinstance(event, CallEnded):  # the command prints the result itself
            self._view(event)

    def say(self, text: str, style: str = "") -> None:
        self._view.say(text, style)

    def active(self, status: str | None = None) -> AbstractContextManager[None]:
        return self._view.active(status)

    def paused(self) -> AbstractContextManager[None]:
        return self._view.paused()

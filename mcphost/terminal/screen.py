"""One terminal for one command: it shows the events, and puts the host's questions to the person."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cached_property
from typing import TYPE_CHECKING

from mcphost.calls.host import People
from mcphost.data import Json
from mcphost.events import CallEnded, CallProgress, CallStarted, Event
from mcphost.questions import Choice, Question
from mcphost.terminal.plain import Calls, PlainView, can_ask

if TYPE_CHECKING:
    from rich.console import Console

    from mcphost.api import Client
    from mcphost.terminal.view import TurnView


class Screen:
    """Starts plain, and loads rich and prompt-toolkit only when it has a use for them."""

    def __init__(self, calls: Calls = "none") -> None:
        self.plain = PlainView(calls)
        self.view: TurnView | None = None
        self.client: Client | None = None
        self.listener: Callable[[Event], None] = self.plain

    def __call__(self, event: Event) -> None:
        self.listener(event)

    def go_live(self, *, answers: bool, fold_hint: str = "") -> "TurnView":
        """With `answers`, stdout is the terminal too, and everything goes there so that it stays in order."""
        from mcphost.terminal.console import console
        from mcphost.terminal.view import TurnView

        self.view = self.listener = TurnView(console(stderr=not answers), answers=answers, fold_hint=fold_hint)
        return self.view

    def busy(self, status: str | None = None) -> AbstractContextManager[None]:
        return self.view.active(status) if self.view else nullcontext()

    @contextmanager
    def progress(self) -> Iterator[None]:
        """Show a single call's progress on a terminal, from its first report on."""

        def listen(event: Event) -> None:
            if isinstance(event, CallProgress) and not self.view and sys.stderr.isatty():
                view = self.go_live(answers=False)
                self.listener = listen
                shown.enter_context(view.active())
                view(CallStarted(event.call))
            if not isinstance(event, CallEnded):
                (self.view or self.plain)(event)

        with ExitStack() as shown:
            self.listener = listen
            yield

    @cached_property
    def people(self) -> People:
        return People(self._approve, self._elicit, self._sample) if can_ask() else People()

    @contextmanager
    def asking(self) -> Iterator["Console"]:
        from mcphost.terminal.console import console

        with self.view.paused() if self.view else nullcontext():
            yield console(stderr=True)

    async def browse(self, url: str) -> str | None:
        from mcphost.terminal.requests import browse

        with self.asking() as console:
            return await browse(console, url)

    async def _approve(self, question: Question) -> Choice:
        from mcphost.terminal.approval import approve

        with self.asking() as console:
            return await approve(console, question)

    async def _elicit(self, server: str, params: Json) -> Json | None:
        from mcphost.terminal.requests import elicit

        with self.asking() as console:
            return await elicit(console, server, params)

    async def _sample(self, server: str, params: Json) -> Json | None:
        from mcphost.agent.sampling import sample
        from mcphost.terminal.requests import allow_sampling

        if not self.client:
            return None
        model = self.client.use_model().model
        with self.asking() as console:
            if not await allow_sampling(console, server, params, model.label):
                return None
        return await sample(model, params)

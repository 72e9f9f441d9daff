"""Read a line, act on it, and survive whatever it leads to."""

import asyncio
import sys
from collections.abc import Coroutine
from typing import Any

from mcphost import __version__, platform
from mcphost.chat.commands import is_command, run_command
from mcphost.chat.mentions import attach
from mcphost.chat.prompt import Prompt
from mcphost.chat.session import Session
from mcphost.errors import McphostError, worst
from mcphost.events import Event, Notice
from mcphost.steps import User
from mcphost.terminal.console import console, literal
from mcphost.terminal.welcome import NO_MODEL
from mcphost.threads import in_thread, preload


async def run_piped(session: Session) -> int:
    """A line at a time from a pipe. Nobody typed it, so nothing in it attaches a file."""
    session.start_servers()
    while not session.done and (line := await in_thread(sys.stdin.readline)):
        if line := line.strip().lstrip("\ufeff"):
            await _guarded(session, run_command(session, line) if is_command(line) else session.turn(User(line)))
            sys.stdout.flush()
    return worst(session.exit_codes)


class Repl:
    def __init__(self, session: Session) -> None:
        self._session, self._screen = session, session.screen
        self._prompt = Prompt(session)
        self._work: asyncio.Task[None] | None = None
        self._warming: asyncio.Task[None] | None = None
        session.say, session.screen.listener = self._say, self._between_turns

    def greet(self, *, demo: bool) -> None:
        session = self._session
        self._say(f"mcphost {__version__} · /help shows the commands", "bold")
        if not session.client.model_name:
            self._say("\n".join(NO_MODEL), "yellow")
        if demo:
            ask = ", or ask: what is (10+2)/6*3?" if session.client.model_name else ""
            self._say(f"Try /call calc add a=3 b=2{ask}", "")
        elif not session.host.servers:
            self._say("No servers yet: run `mcphost import` or `mcphost add`, or try `mcphost --demo`.", "yellow")

    async def run(self) -> int:
        self._prompt.once_shown(self._warm_up)
        while not self._session.done:
            try:
                line = (await self._prompt.read()).strip()
            except EOFError:
                break
            if line in ("exit", "quit"):
                break
            if line:
                await self._act(line)
        return 0

    def _warm_up(self) -> None:
        """All that is slow starts only once the prompt is on the screen."""

        async def load() -> None:
            await self._session.host.start()
            await preload("mcphost.terminal.view")
            if self._session.client.model_name:
                await preload("mcphost.models.streaming")

        self._session.start_servers()
        self._warming = asyncio.create_task(load())

    async def _act(self, line: str) -> None:
        async def send() -> None:
            await self._session.turn(await attach(self._session, line, self._prompt.pasted))

        self._screen.listener = self._screen.view or self._screen.go_live(answers=True, fold_hint=" (/last shows all)")
        work = run_command(self._session, line) if is_command(line) else send()
        self._work = asyncio.create_task(_guarded(self._session, work))
        try:
            with platform.interrupting(self._work):
                await self._work
        except asyncio.CancelledError:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            self._say("Interrupted.", "yellow")
        finally:
            self._work, self._screen.listener = None, self._between_turns
        console().print()

    def _say(self, text: str, style: str) -> None:
        shown = literal(text, style)
        if self._work and self._screen.view:
            self._screen.view.print(shown)
        else:
            self._prompt.above(lambda: console().print(shown))

    def _between_turns(self, event: Event) -> None:
        if isinstance(event, Notice):
            self._say(event.text, "yellow")


async def _guarded(session: Session, work: Coroutine[Any, Any, None]) -> None:
    try:
        await work
    except McphostError as error:
        session.exit_codes.add(error.failure.exit_code)
        session.say(str(error), "red")

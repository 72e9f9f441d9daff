"""Read a line, act on it, and survive whatever it leads to."""

import asyncio
import sys
from collections.abc import Collection
from contextlib import suppress

from mcphost import __version__, platform
from mcphost.chat.commands import is_command, run_command
from mcphost.chat.mentions import attach
from mcphost.chat.prompt import Prompt
from mcphost.chat.session import Session
from mcphost.errors import McphostError
from mcphost.steps import User
from mcphost.terminal.console import console, literal
from mcphost.terminal.plain import PlainView
from mcphost.terminal.setup import NO_MODEL_IN_CHAT
from mcphost.threads import in_thread, preload


async def run_piped(session: Session) -> None:
    """A line at a time from a pipe. Nobody typed it, so nothing in it attaches a file."""
    session.start_servers()
    while not session.done:
        line = await in_thread(sys.stdin.readline)
        if not line:
            return
        await _act_on(session, line.strip().lstrip("\ufeff"), pasted=None)
        sys.stdout.flush()


class Repl:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._screen = session.screen
        self._prompt = Prompt(session)
        self._warming_up: asyncio.Task[None] | None = None

    async def run(self, *, demo: bool, resumed: str | None) -> None:
        with self._screen.showing(_AbovePrompt(self._prompt)):
            self._greet(demo=demo)
            if resumed:
                self._session.show_resumed(resumed)
            self._prompt.once_shown(self._begin_warming_up)
            while not self._session.done:
                try:
                    line = (await self._prompt.read()).strip()
                except EOFError:
                    return
                if line in ("exit", "quit"):
                    return
                if line:
                    await self._act(line)

    def _greet(self, *, demo: bool) -> None:
        session = self._session
        session.say(f"mcphost {__version__} · /help shows the commands", "bold")
        if not session.chat.model:
            session.say(NO_MODEL_IN_CHAT, "yellow")
        if demo and session.chat.model:
            session.say("Try /call calc add a=3 b=2, or ask: what is (10+2)/6*3?")
        elif demo:
            session.say("Try /call calc add a=3 b=2")
        elif not session.client.servers.status():
            session.say("No servers yet: run `mcphost import` or `mcphost add`, or try `mcphost --demo`.", "yellow")

    def _begin_warming_up(self) -> None:
        """All that is slow starts only once the prompt is on the screen."""
        self._warming_up = asyncio.create_task(self._warm_up())

    async def _warm_up(self) -> None:
        await self._session.start_servers()
        await preload("mcphost.terminal.view")
        with suppress(McphostError):  # the first question will say what is wrong
            await self._session.chat.warm_up()

    async def _act(self, line: str) -> None:
        with self._screen.live(answers=True, fold_hint=" (/last shows all)"):
            work = asyncio.create_task(_act_on(self._session, line, self._prompt.pasted))
            try:
                with platform.interrupting(work):
                    await work
            except asyncio.CancelledError:
                if _is_being_cancelled():
                    raise
                self._session.say("Interrupted.", "yellow")
        console().print()


class _AbovePrompt(PlainView):
    """Between turns, a notice must not break the line that is being typed."""

    def __init__(self, prompt: Prompt) -> None:
        super().__init__()
        self._prompt = prompt

    def say(self, text: str, style: str = "yellow") -> None:
        self._prompt.above(lambda: console().print(literal(text, style)))


async def _act_on(session: Session, line: str, pasted: Collection[str] | None) -> None:
    """`pasted` holds the mentions that came by paste. It is None where none of the line was typed."""
    try:
        if not line:
            return
        if is_command(line):
            await run_command(session, line)
        elif pasted is None:
            await session.ask(User(line))
        else:
            await session.ask(await attach(session, line, pasted))
    except McphostError as error:
        session.note_failure(error.failure)
        session.say(str(error), "red")


def _is_being_cancelled() -> bool:
    """Whether the whole chat is to end, and not just the work that Ctrl-C stops."""
    task = asyncio.current_task()
    return task is not None and task.cancelling() > 0

"""Read a line, act on it, and survive whatever it leads to."""

import asyncio
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from prompt_toolkit.utils import is_dumb_terminal

from mcphost import __version__, platform
from mcphost.chat.backlog import Backlog, Line, echo
from mcphost.chat.commands import is_command, run_command
from mcphost.chat.mentions import attach
from mcphost.chat.prompt import Prompt
from mcphost.chat.session import Session
from mcphost.chat.shell import Shell
from mcphost.errors import McphostError, StoreError, UsageError
from mcphost.steps import User
from mcphost.terminal.lines import ask_line
from mcphost.terminal.plain import PlainView
from mcphost.terminal.setup import NO_MODEL_IN_CHAT
from mcphost.threads import in_thread, preload

_FOLD_HINT = " (see /last)"
_Fate = Literal["done", "unsent"]  # of a line. A message that cannot be saved is not sent


async def run_piped(session: Session) -> None:
    """A line at a time from a pipe. Nobody typed it, so nothing in it attaches a file or runs in a shell."""
    session.start_servers()
    while not session.done:
        line = await in_thread(sys.stdin.readline)
        if not line:
            return
        line = line.strip().lstrip("\ufeff")
        with _surviving_errors(session):
            if is_command(line):
                await run_command(session, line)
            elif line:
                await session.ask(User(line))
        sys.stdout.flush()


class Repl:
    """`resumed` is the id of the conversation that it takes up, if any."""

    def __init__(self, session: Session, *, demo: bool, resumed: str | None) -> None:
        self._session = session
        self._demo = demo
        self._resumed = resumed
        self._screen = session.screen
        self._shell = Shell(session)
        self._warming_up: asyncio.Task[None] | None = None  # held, since the loop keeps only a weak reference

    async def run(self) -> None:
        with self._screen.showing(_BetweenTurns()):
            if is_dumb_terminal():
                await self._run_without_redrawing()
            else:
                await self._run_with_prompt()

    async def _run_with_prompt(self) -> None:
        backlog = Backlog(self._session)
        prompt = Prompt(self._session, backlog)
        tasks = [asyncio.create_task(prompt.run()), asyncio.create_task(self._work_through(backlog, prompt))]
        try:
            ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            prompt.stop_editor()
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        for task in ended:
            task.result()

    async def _work_through(self, backlog: Backlog, prompt: Prompt) -> None:
        await prompt.is_shown.wait()  # all that is slow comes after this, even loading rich
        await preload("mcphost.terminal.console")
        self._begin()
        while not self._session.done:
            line = await backlog.next()
            if line.is_quit:
                return
            with self._screen.live(answers=True, fold_hint=_FOLD_HINT, footer=prompt), backlog.feeding_turns():
                echo(self._session, line)
                work = asyncio.create_task(self._act_on(line))
                with prompt.working_on(work):
                    await self._wait_for(work)
            if work.cancelled():
                prompt.take_back()
            elif work.result() == "unsent":
                backlog.put_first(line)
                prompt.take_back()

    async def _run_without_redrawing(self) -> None:
        """For a terminal that cannot move its cursor, such as an editor's shell window."""
        self._begin()
        while not self._session.done:
            text = await ask_line("> ", fresh=False)
            if text is None:
                return
            line = Line(text.strip())
            if line.is_quit:
                return
            if line.text:
                with self._screen.live(answers=True, fold_hint=_FOLD_HINT):
                    await self._wait_for(asyncio.create_task(self._act_on(line)))

    def _begin(self) -> None:
        self._greet()
        if self._resumed:
            self._session.show_resumed(self._resumed)
        self._warming_up = asyncio.create_task(self._warm_up())

    def _greet(self) -> None:
        session = self._session
        session.say(f"mcphost {__version__} · /help shows the commands", "bold")
        session.show_profile()
        if not session.chat.model:
            session.say(NO_MODEL_IN_CHAT, "yellow")
        if self._demo and session.chat.model:
            session.say("Try /call calc add a=3 b=2, or ask: what is (10+2)/6*3?")
        elif self._demo:
            session.say("Try /call calc add a=3 b=2")
        elif not session.client.servers.status():
            session.say("No servers yet: run `mcphost import` or `mcphost add`, or try `mcphost --demo`.", "yellow")

    async def _warm_up(self) -> None:
        await self._session.start_servers()
        await preload("mcphost.terminal.view")
        with suppress(McphostError):  # the first question will say what is wrong
            await self._session.chat.warm_up()

    async def _wait_for(self, work: asyncio.Task[_Fate]) -> None:
        try:
            with platform.interrupting(work):
                await work
        except asyncio.CancelledError:
            if _is_being_cancelled():
                raise
            self._session.say("Interrupted.", "yellow")
        print()

    async def _act_on(self, line: Line) -> _Fate:
        with _surviving_errors(self._session), _explaining_system_errors():
            if line.is_shell:
                await self._shell.run(line.text[1:])
            elif line.is_message:
                return await self._send(line)
            else:
                await run_command(self._session, line.text)
        return "done"

    async def _send(self, line: Line) -> _Fate:
        try:
            message = await attach(self._session, line.message, line.pasted)
            await self._shell.ask_with_output(message)
        except StoreError as error:  # once the message is saved, a turn reports its failure and raises nothing
            self._session.note_failure(error.failure)
            self._session.say(f"{error} The message was not sent.", "red")
            return "unsent"
        return "done"


class _BetweenTurns(PlainView):
    def say(self, text: str, style: str = "yellow") -> None:
        from mcphost.terminal.console import console, literal

        console().print(literal(text, style))


@contextmanager
def _surviving_errors(session: Session) -> Iterator[None]:
    try:
        yield
    except McphostError as error:
        session.note_failure(error.failure)
        session.say(str(error), "red")


@contextmanager
def _explaining_system_errors() -> Iterator[None]:
    """A file that is missing must not end the chat, and take the queue and the draft with it."""
    try:
        yield
    except OSError as error:
        if not platform.working_folder():
            raise UsageError("The working folder has been deleted. Leave, and resume in another folder.") from error
        raise UsageError(f"{error}. Check the path, its permissions and the free space.") from error


def _is_being_cancelled() -> bool:
    """Whether the whole chat is to end, and not just the work that Ctrl-C stops."""
    task = asyncio.current_task()
    return task is not None and task.cancelling() > 0

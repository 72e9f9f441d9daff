"""The lines that were sent and are yet to be acted on."""

import asyncio
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct

from mcphost.chat.commands import is_command
from mcphost.chat.mentions import attach_files, mentions_a_resource
from mcphost.chat.session import Session
from mcphost.errors import McphostError
from mcphost.events import Event, MessageTaken, TurnEnded, TurnStarted
from mcphost.steps import User
from mcphost.text import count, shorten, visible

_LISTED_LINES = 4


class Line(Struct, frozen=True):
    """As it was sent. `pasted` holds the mentions that came by paste, which stay text."""

    text: str
    pasted: frozenset[str] = frozenset()

    @property
    def is_quit(self) -> bool:
        return self.text in ("exit", "quit", "/exit", "/quit")

    @property
    def is_shell(self) -> bool:
        return self.text.startswith("!")

    @property
    def is_message(self) -> bool:
        return not (self.is_quit or self.is_shell or is_command(self.text))

    @property
    def message(self) -> str:
        if self.text.startswith("\\!"):
            return self.text[1:]
        return self.text


def echo(session: Session, line: Line) -> None:
    session.say("> " + line.text.replace("\n", "\n  "), "bold")


def listed(label: str, lines: list[Line], width: int) -> str:
    """A row for each of the last few."""
    rows = [visible(shorten(line.text, width - 10)) for line in lines[-_LISTED_LINES:]]
    if len(lines) > _LISTED_LINES:
        rows[0] = count(len(lines) - _LISTED_LINES + 1, "earlier line")
    return "\n".join(f"{label}: {row}" for row in rows)


class Backlog:
    """During a turn, a message goes on to the chat's own queue. A command waits, and so does all that follows it."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._waiting: deque[Line] = deque()
        self._handed_on: list[tuple[Line, User]] = []
        self._has_come = asyncio.Event()
        self._is_in_turn = False

    @property
    def lines(self) -> list[Line]:
        return [*(line for line, _ in self._handed_on), *self._waiting]

    def add(self, line: Line) -> None:
        self._waiting.append(line)
        self._has_come.set()
        self._hand_on()

    def put_first(self, line: Line) -> None:
        self._waiting.appendleft(line)

    async def next(self) -> Line:
        while not self._waiting:
            self._has_come.clear()
            await self._has_come.wait()
        return self._waiting.popleft()

    def take_back(self) -> list[Line]:
        lines = self.lines
        self._session.chat.take_back()
        self._handed_on.clear()
        self._waiting.clear()
        return lines

    @contextmanager
    def feeding_turns(self) -> Iterator[None]:
        """A message that no turn has taken by the end waits again, to begin a turn of its own."""
        try:
            with self._session.chat.events.subscribe(self._on_event):
                yield
        finally:
            self._is_in_turn = False
            self._waiting = deque(self.take_back())

    def _on_event(self, event: Event) -> None:
        match event:
            case TurnStarted():
                self._is_in_turn = True
                self._hand_on()
            case TurnEnded():
                self._is_in_turn = False
            case MessageTaken() if self._is_next_handed_on(event.text):
                line, _ = self._handed_on.pop(0)
                echo(self._session, line)

    def _is_next_handed_on(self, text: str) -> bool:
        if not self._handed_on:
            return False
        _, message = self._handed_on[0]
        return message.text == text

    def _hand_on(self) -> None:
        while self._is_in_turn and self._waiting and self._can_join_the_turn(self._waiting[0]):
            line = self._waiting.popleft()
            try:
                message = attach_files(self._session, line.message, line.pasted)
            except McphostError as error:
                self._session.say(f"{error} The message was not sent.", "red")
                continue
            self._handed_on.append((line, message))
            self._session.chat.queue(message)

    def _can_join_the_turn(self, line: Line) -> bool:
        """To read a resource is a call, which may have questions of its own."""
        return line.is_message and not mentions_a_resource(self._session, line.message, line.pasted)

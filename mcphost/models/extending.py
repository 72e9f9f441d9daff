"""Each request extends the last, so the work on its messages need not be done again."""

from collections.abc import Callable
from typing import Generic, Protocol, TypeVar

from mcphost.steps import Message


class Writer(Protocol):
    def add(self, message: Message) -> None:
        """It must not change what it has handed out before."""


W = TypeVar("W", bound=Writer)


class Extending(Generic[W]):
    """Keeps the writer of the last request, for as long as the next one begins with the same messages."""

    def __init__(self) -> None:
        self._writer: W | None = None
        self._messages: list[Message] = []
        self._setting: object = None

    def writer_after(self, messages: list[Message], new_writer: Callable[[], W], setting: object = None) -> W:
        """One that has been given all of `messages`. `setting` is whatever else decides how it writes them."""
        writer = self._writer
        done = len(self._messages)
        if writer is None or setting != self._setting or messages[:done] != self._messages:
            writer = new_writer()
            done = 0
        self._writer = None  # it is of no use if it fails halfway
        for message in messages[done:]:
            writer.add(message)
        self._writer = writer
        self._messages = list(messages)
        self._setting = setting
        return writer

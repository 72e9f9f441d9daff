"""The one table of slash commands, which feeds dispatch, help and completion."""

from collections.abc import Awaitable, Callable

from msgspec import Struct

from mcphost.chat.completion import Complete
from mcphost.chat.session import Session
from mcphost.errors import UsageError

Run = Callable[[Session, list[str]], Awaitable[None]]


class Command(Struct, frozen=True):
    run: Run
    usage: str
    about: str
    complete: Complete | None
    most_words: int | None


COMMANDS: dict[str, Command] = {}


def command(usage: str, complete: Complete | None = None, *, most_words: int | None = None) -> Callable[[Run], Run]:
    """Add a function to the table. Its docstring is its line in /help. More than `most_words` are refused."""

    def register(run: Run) -> Run:
        name = usage.split()[0]
        about = (run.__doc__ or "").rstrip(".")
        COMMANDS[name] = Command(run, usage, about, complete, most_words)
        return run

    return register


def wrong_usage(name: str) -> UsageError:
    return UsageError(f"Write: {COMMANDS[name].usage}")

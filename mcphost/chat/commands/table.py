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


COMMANDS: dict[str, Command] = {}


def command(usage: str, complete: Complete | None = None) -> Callable[[Run], Run]:
    """Add a function to the table. Its docstring is its line in /help."""

    def register(run: Run) -> Run:
        COMMANDS[usage.split()[0]] = Command(run, usage, (run.__doc__ or "").rstrip("."), complete)
        return run

    return register


def wrong_usage(name: str) -> UsageError:
    return UsageError(f"Write: {COMMANDS[name].usage}")

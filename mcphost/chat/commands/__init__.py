"""The slash commands. To add one, write a function with `@command` in the module of its subject."""

import re
import shlex

from mcphost.chat.commands import approvals, calls, conversation, general, offers, profile, servers
from mcphost.chat.commands.table import COMMANDS
from mcphost.chat.session import Session
from mcphost.errors import UsageError
from mcphost.text import suggest

__all__ = [
    "COMMANDS",
    "approvals",
    "calls",
    "conversation",
    "general",
    "is_command",
    "offers",
    "profile",
    "run_command",
    "servers",
]

_ALIASES = {"/exit": "/quit", "/?": "/help", "/clear": "/new"}
_TRAILING_JSON = re.compile(r"(?:^|\s)(?:--args\s+)?(\{.*\})\s*$", re.DOTALL)


def is_command(line: str) -> bool:
    """A message may start with a path, such as /etc/hosts."""
    return re.match(r"/[\w?-]+(\s|$)|/[^/:\n]+:\S", line) is not None


async def run_command(session: Session, line: str) -> None:
    if "\0" in line:
        raise UsageError("The line holds a NUL character. Remove it.")
    for server in session.client.servers.status():
        if line.startswith(f"/{server.name}:"):
            prompt, words = _name_and_words(line.removeprefix(f"/{server.name}:"))
            await offers.run_prompt(session, server.name, prompt, words)
            return
    name, words = _name_and_words(line)
    name = _ALIASES.get(name, name)
    if name in COMMANDS:
        command = COMMANDS[name]
        if command.most_words is not None and len(words) > command.most_words:
            raise UsageError(f"That is more than {name} takes, so nothing was done. Write: {command.usage}")
        await command.run(session, words)
        return
    if ":" in name:
        session.client.servers.status_of(name[1:].partition(":")[0])  # raises, with the nearest server's name
    raise UsageError(f"There is no command {name}. {suggest(name, COMMANDS)}")


def _name_and_words(line: str) -> tuple[str, list[str]]:
    name, rest = re.split(r"\s+|$", line.strip(), maxsplit=1)
    json = _TRAILING_JSON.search(rest)
    if json:  # it needs no quoting here
        rest = f"{rest[: json.start()]} {shlex.quote(json[1])}"
    try:
        return name, shlex.split(rest)
    except ValueError:
        raise UsageError("A quote is not closed. Close it, or put a backslash before it.") from None

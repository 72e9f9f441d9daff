"""What `add` does: read its variables and headers, ask for consent, and report the check."""

import re
import shlex

from mcphost.api.editing import Draft, names_a_command
from mcphost.errors import UnavailableError, UsageError
from mcphost.events import ServerStatus
from mcphost.terminal.plain import can_ask, note
from mcphost.text import count, shorten


def check_words(words: list[str], typed: list[str], *, from_registry: bool) -> None:
    """Refuse a line of which a part would be lost. `words` are what the parser has left of the `typed` ones."""
    if from_registry and len(words) > 1:
        raise UsageError("--from-registry takes only a name for the server. Give its values with --env NAME=VALUE.")
    if not names_a_command(words):
        return
    name, *command = words
    # The parser takes mcphost's options, and the first --, from wherever they stand.
    is_whole = typed[-len(command) :] == command
    if not is_whole:
        raise UsageError(
            "An option after the server's command could be the server's or mcphost's. Nothing was added.\n"
            f"Put mcphost's options first, and -- before the command: mcphost add {shlex.quote(name)} -- COMMAND ..."
        )


def read_variables(written: list[str]) -> dict[str, str]:
    """A bare `--env NAME` becomes a reference to the user's own variable."""
    variables = {}
    for pair in written:
        name, equals, value = pair.partition("=")
        if not name:
            raise UsageError("Write --env NAME=VALUE.")
        if not equals:
            value = "${" + name + "}"
        variables[name] = value
    return variables


def read_headers(written: list[str]) -> dict[str, str]:
    headers = {}
    for line in written:
        match = re.fullmatch(r"([^:=\s]+)\s*[:=]\s*(.*)", line, re.DOTALL)
        if not match:
            raise UsageError("Write --header 'Name: value'.")
        headers[match[1]] = match[2]
    return headers


async def consents(shown: str, *, yes: bool, will_run: bool) -> bool:
    note(f"\n{shown}", unmasked=True)
    if yes:
        return True
    if can_ask():
        from mcphost.terminal.lines import confirm

        return await confirm("Add it?")
    if will_run:
        raise UsageError("Nothing was run or added. If that command is right, add --yes.")
    return True


def report_check(servers: list[ServerStatus], draft: Draft) -> None:
    """Raises UnavailableError, unless all that is missing is a login."""
    for server in servers:
        if server.error is None:
            names = shorten(", ".join(server.tools), 400)
            note(f"{server.name} has {count(len(server.tools), 'tool')}: {names}")
        elif server.error.kind == "login":
            note(server.error.message)
        else:
            advice = "To add it all the same, use --no-check."
            if draft.servers[server.name].sandbox:
                advice = f"To allow it more, use --read, --write or --network. {advice}"
            raise UnavailableError(f"{server.error.message}\nNothing was added. {advice}")

"""Adding servers: from a command line, a snippet or the registry, with a check that each one works."""

import os
import re
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from mcphost import secrets
from mcphost.calls.host import Host
from mcphost.config.file import ConfigFile
from mcphost.config.settings import Config, ServerEntry, ServerSettings
from mcphost.errors import LoginError, UnavailableError, UsageError
from mcphost.files import read_text
from mcphost.setup.edit import Servers, as_toml
from mcphost.setup.importing import from_snippet
from mcphost.setup.sharing import Variables, variable_name, with_each_text
from mcphost.store import Store
from mcphost.terminal.plain import PlainView, can_ask, note
from mcphost.text import count, shorten, visible

if TYPE_CHECKING:
    from mcphost.setup.registry import Input

_FILE_NAME = re.compile(r"\.\.?/.*|[\w./-]*\w\.[a-z]\w{0,6}")  # of a file that the server may yet create


def parse_pairs(env: list[str], headers: list[str]) -> tuple[dict[str, str], dict[str, str]]:
    """A bare `--env NAME` becomes a reference to the user's own variable."""
    variables = {name: value if equals else f"${{{name}}}" for name, equals, value in (e.partition("=") for e in env)}
    matches = [re.fullmatch(r"([^:=\s]+)\s*[:=]\s*(.*)", header, re.DOTALL) for header in headers]
    if None in matches or "" in variables:
        raise UsageError("Write --env NAME=VALUE and --header 'Name: value'.")
    return variables, {match[1]: match[2] for match in matches if match}


def from_words(words: list[str], *, portable: bool) -> Servers:
    """Unless the entry must stay `portable`, a relative path in it keeps the meaning that it has here."""
    match words:
        case [*name, snippet] if len(name) <= 1 and (snippet == "-" or snippet.lstrip().startswith(("{", '"'))):
            servers, notes = from_snippet(read_text("-") if snippet == "-" else snippet, name[0] if name else None)
            for text in notes:
                note(text)
            return servers
        case [name, url] if re.match(r"(?i)https?://", url):
            return {name: ServerSettings(url=url)}
        case [name, *line] if line:
            cwd = os.getcwd() if not portable and any(map(_is_relative_path, line)) else None
            if cwd:
                note(f"The command has a relative path, so it will always run in {cwd} (cwd).")
            return {name: ServerSettings(command=line[0], args=line[1:], cwd=cwd)}
    raise UsageError("Write: mcphost add NAME -- COMMAND ..., mcphost add NAME URL, or mcphost add 'JSON'")


def _is_relative_path(word: str) -> bool:
    path = word.partition("=")[2] if word.startswith("-") else word
    return not os.path.isabs(path) and (os.path.exists(path) or _FILE_NAME.fullmatch(path) is not None)


async def from_registry(
    base: str, wanted: str, name: str | None, given: dict[str, str], variables: Variables | None
) -> Servers:
    """Takes the values that it uses out of `given`. With `variables`, the entry only refers to the user's values."""
    from mcphost.setup import registry

    entry = await registry.fetch(base, wanted)
    note(f"{entry.name} {entry.version}: {shorten(entry.description, 200)}")
    server = name or entry.name.rpartition("/")[2]

    def written(variable: str, value: str, needed: registry.Input) -> str:
        if needed.is_secret:
            secrets.remember(value, certain=True)
        if variables:
            return variables.refer(server, variable, value)
        return value

    async def ask(label: str, needed: registry.Input) -> str | None:
        variable = variable_name(label)
        for key in (label, variable):
            if key in given:
                secrets.remember(given[key])
                return written(variable, given.pop(key), needed)
        if not needed.is_required:
            return None
        # A project's file takes no secret, so there is no use in typing one.
        if can_ask() and not (variables and needed.is_secret):
            answer = await _ask_for(label, needed, needed.default or f"${{{variable}}}")
            if answer:
                return written(variable, answer, needed)
        if needed.default:
            return None
        if variables:
            return variables.refer_to_unknown(server, variable)
        return f"${{{variable}}}"

    return {server: await registry.to_settings(entry, ask)}


async def _ask_for(label: str, needed: "Input", fallback: str) -> str:
    from mcphost.terminal.lines import ask_line

    if needed.description:
        note(needed.description)
    answer = await ask_line(visible(f"{label} [{fallback}]: "), secret=needed.is_secret, choices=needed.choices or ())
    return (answer or "").strip()


def show_for_consent(servers: Servers, own_values: list[str]) -> None:
    """A publisher's text is shown whole, since the user is to judge it. Only the user's own values are masked."""
    for value in own_values:
        secrets.remember(value)
    for name, settings in servers.items():
        shown = with_each_text(settings, secrets.redact_known)
        line = shown.url or shlex.join([shown.command or "", *shown.args])
        note(f"\n{as_toml({name: shown})}\nIt uses: {line}", secrets=True)


def completed(servers: Servers, env: dict[str, str], headers: dict[str, str]) -> Servers:
    """The entries with `--env` and `--header` laid over them, checked as if they had been read from a file."""
    for name, settings in servers.items():
        if (env and settings.url) or (headers and settings.command):
            raise UsageError(f"--env is for a command and --header for a URL, and '{name}' is the other kind.")
    full = {name: structs.replace(s, env=s.env | env, headers=s.headers | headers) for name, s in servers.items()}
    return ConfigFile(Path("the new entry.toml"), as_toml(full)).settings.servers


async def check(servers: Servers, source: Path, store: Store) -> None:
    """Connect once. Raises UnavailableError, unless all that is missing is a login."""
    entries = {name: ServerEntry(name, structs.replace(s, keep_alive=0), source) for name, s in servers.items()}
    host = Host(Config(entries), store, "add", emit=PlainView())
    try:
        await host.start()
        for server in host.active:
            if isinstance(server.error, LoginError):
                note(str(server.error))
            elif server.error:
                raise UnavailableError(f"{server.error}\nNothing was added. To add it all the same, use --no-check.")
            else:
                note(f"{server.name} has {count(len(server.tools), 'tool')}: {shorten(', '.join(server.tools), 400)}")
    finally:
        await host.close()

"""A new server's entry: from a command line, a snippet or the registry, with a check that it works."""

import os
import re
import shlex
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct, structs

from mcphost import secrets
from mcphost.calls.guarding import guarded
from mcphost.config.file import ConfigFile
from mcphost.config.inputs import with_inputs
from mcphost.config.settings import Config, ServerEntry, ServerSettings
from mcphost.data import Json
from mcphost.errors import UsageError
from mcphost.events import Emit, Notice, ServerStatus
from mcphost.files import read_text
from mcphost.servers.connection import NEED_A_PERSON, Responder
from mcphost.servers.pool import Pool
from mcphost.setup.edit import Servers, as_toml
from mcphost.setup.importing import from_snippet
from mcphost.setup.sharing import Variables, variable_name, with_each_text
from mcphost.store.memory import Memory

if TYPE_CHECKING:
    from mcphost.setup.registry import Entry, Input

_FILE_NAME = re.compile(r"\.\.?/.*|[\w./-]*\w\.[a-z]\w{0,6}")  # of a file that the server may yet create


class Needed(Struct, frozen=True):
    """A value that a registry entry requires. `fallback` is what is written if none is given."""

    label: str
    description: str
    is_secret: bool
    choices: list[str]
    fallback: str


AskFor = Callable[[Needed], Awaitable[str]]


def from_words(words: list[str], emit: Emit, *, portable: bool) -> Servers:
    """Unless the entry must stay `portable`, a relative path in it keeps the meaning that it has here."""
    match words:
        case [snippet] if _is_snippet(snippet):
            return _read_snippet(snippet, None, emit)
        case [name, snippet] if _is_snippet(snippet):
            return _read_snippet(snippet, name, emit)
        case [name, url] if _is_url(url):
            return {name: ServerSettings(url=url)}
        case [name, command, *args] if names_a_command(words):
            cwd = None
            if not portable and any(map(_is_relative_path, [command, *args])):
                cwd = os.getcwd()
                emit(Notice(f"The command has a relative path, so it will always run in {cwd} (cwd)."))
            return {name: ServerSettings(command=command, args=args, cwd=cwd)}
    raise UsageError("Write: mcphost add NAME -- COMMAND ..., mcphost add NAME URL, or mcphost add 'JSON'")


def names_a_command(words: list[str]) -> bool:
    """Whether these are a name, a program and its arguments. With the name left out, the second may be an option."""
    if len(words) < 2:
        return False
    program = words[1]
    return not (_is_url(program) or _is_snippet(program) or program.startswith("-"))


def _is_url(word: str) -> bool:
    return word.lower().startswith(("http://", "https://"))


def _is_snippet(word: str) -> bool:
    return word == "-" or word.lstrip().startswith(("{", '"'))


def _read_snippet(snippet: str, name: str | None, emit: Emit) -> Servers:
    if snippet == "-":
        snippet = read_text("-")
    servers, notes = from_snippet(snippet, name)
    for text in notes:
        emit(Notice(text))
    return servers


def _is_relative_path(word: str) -> bool:
    path = word
    if word.startswith("-"):
        path = word.partition("=")[2]
    if os.path.isabs(path):
        return False
    return os.path.exists(path) or _FILE_NAME.fullmatch(path) is not None


async def from_registry(
    entry: "Entry", server: str, given: dict[str, str], variables: Variables | None, ask_for: AskFor | None
) -> ServerSettings:
    """Takes the values that it uses out of `given`. With `variables`, the entry only refers to the user's values."""
    from mcphost.setup.registry_settings import to_settings

    all_given = dict(given)  # one value may serve several inputs

    def written(variable: str, value: str, wanted: "Input") -> str:
        if wanted.is_secret:
            secrets.remember(value, certain=True)
        if variables and value:
            return variables.refer(server, variable, value)
        return value

    async def value_of(label: str, wanted: "Input") -> str | None:
        variable = variable_name(label)
        for key in (label, variable):
            if key in all_given:
                given.pop(key, None)
                secrets.remember(all_given[key])
                if all_given[key] or wanted.may_be_a_switch or wanted.is_switch:
                    return written(variable, all_given[key], wanted)
                return None
        if not wanted.is_required:
            return None
        if wanted.is_switch:
            return ""
        if wanted.may_be_a_switch:
            return written(variable, await _value_of_flag(wanted, variable, ask_for), wanted)
        # A project's file takes no secret, so there is no use in typing one.
        if ask_for and not (variables and wanted.is_secret):
            fallback = wanted.default or f"${{{variable}}}"
            answer = await ask_for(Needed(label, wanted.description, wanted.is_secret, wanted.choices or [], fallback))
            if answer:
                return written(variable, answer, wanted)
        if wanted.default:
            return None
        if variables:
            return variables.refer_to_unknown(server, variable)
        return f"${{{variable}}}"

    return await to_settings(entry, value_of, given.keys())


async def _value_of_flag(flag: "Input", variable: str, ask_for: AskFor | None) -> str:
    """Empty for the flag alone."""
    if ask_for:
        return await ask_for(Needed(flag.name, flag.description, False, [], "no value"))
    raise UsageError(
        f"The entry requires {flag.name}, but does not say whether that takes a value."
        f" Add --env {variable}=VALUE, or --env {variable}= for the flag alone."
    )


def for_consent(servers: Servers, own_values: list[str]) -> str:
    """A publisher's text is shown whole, since the user is to judge it. Only the user's own values are masked."""
    for value in own_values:
        secrets.remember(value)
    parts = []
    for name, settings in servers.items():
        shown = with_each_text(settings, secrets.redact_known)
        line = shown.url or shlex.join([shown.command or "", *shown.args])
        parts.append(f"{as_toml({name: shown})}\nIt uses: {line}")
    return "\n".join(parts)


def completed(servers: Servers, env: dict[str, str], headers: dict[str, str]) -> Servers:
    """The entries with `--env` and `--header` laid over them, checked as if they had been read from a file."""
    full = {}
    for name, settings in servers.items():
        if env and settings.url:
            raise UsageError(f"--env is for a command, but '{name}' is a URL. Use --header for it.")
        if headers and settings.command:
            raise UsageError(f"--header is for a URL, but '{name}' is a command. Use --env for it.")
        full[name] = structs.replace(settings, env={**settings.env, **env}, headers={**settings.headers, **headers})
    return ConfigFile(Path("the new entry.toml"), as_toml(full)).settings.servers


async def try_out(servers: Servers, source: Path, config: Config, memory: Memory, emit: Emit) -> list[ServerStatus]:
    """Connect once to each, as if `source` declared it."""

    async def decline(server: str, method: str, params: Json) -> None:
        return None

    entries = {}
    for name, settings in servers.items():
        entries[name] = ServerEntry(name, structs.replace(settings, keep_alive=0), source)
    entries = with_inputs(entries, config.parsed)
    pool = Pool(guarded(entries, config), memory, emit, Responder(decline, NEED_A_PERSON), {})
    try:
        await pool.start(pool.active)
        return [server.status for server in pool.active]
    finally:
        await pool.close()

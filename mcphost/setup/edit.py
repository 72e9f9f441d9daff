"""Changing a user's config file without disturbing anything else in it."""

import difflib
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import tomli_w
import tomlkit
from tomlkit.items import InlineTable, Table

from mcphost import platform
from mcphost.config.file import ConfigFile
from mcphost.config.layers import named_config, project_config
from mcphost.config.settings import ServerSettings
from mcphost.data import Json
from mcphost.errors import UsageError
from mcphost.files import data_folder, read_bytes, read_text, user_config, write_atomically
from mcphost.store.memory import Memory
from mcphost.text import suggest

Servers = dict[str, ServerSettings]

_BYTE_ORDER_MARK = "\ufeff"


def as_toml(servers: Servers) -> str:
    return tomli_w.dumps({"mcpServers": msgspec.to_builtins(servers)})


class Editor:
    """Edits the project's file, or else the one that `--config` names, or else the user's."""

    def __init__(self, config: Path | str | None, memory: Memory, *, project: bool) -> None:
        if project:
            self.path = project_config()
        else:
            self.path = named_config(config) or user_config()
        self._memory = memory

    def servers(self) -> Servers:
        """A project's switch takes up its name too. It is an entry with neither a command nor a URL."""
        file = self._read()
        return dict.fromkeys(file.switches, ServerSettings()) | file.settings.servers

    async def add(self, servers: Servers) -> None:
        def change(text: str, data: Json) -> str:
            taken = servers.keys() & data.get("mcpServers", {}).keys()
            if taken:
                raise self.taken(min(taken))
            return _with_new_entries(text, msgspec.to_builtins(servers))

        await self._edit(change)

    async def remove(self, name: str) -> None:
        def change(text: str, data: Json) -> str:
            known = data.get("mcpServers", {})
            if name not in known:
                raise UsageError(f"{self.path} has no server '{name}'. {suggest(name, known)}")
            document = tomlkit.parse(text)
            del document["mcpServers"][name]
            return _with_next_comments(text, tomlkit.dumps(document))

        await self._edit(change)

    async def switch(self, name: str, *, on: bool) -> None:
        """Where the file has no entry of that name, it gets one that does nothing else."""

        def change(text: str, data: Json) -> str:
            known = data.get("mcpServers", {})
            document = tomlkit.parse(text)
            if name not in known:
                return _with_new_entries(text, {name: {"disabled": not on}})
            entry = document["mcpServers"][name]
            if on and known[name].keys() & {"command", "url"}:
                entry.pop("disabled", None)
            else:
                _set_beside_its_keys(entry, "disabled", not on)
            return tomlkit.dumps(document)

        await self._edit(change)

    async def set_model(self, model: str) -> None:
        def change(text: str, data: Json) -> str:
            if "model" not in data:
                return _at_the_top(text, tomli_w.dumps({"model": model}))
            document = tomlkit.parse(text)
            document["model"] = model
            return tomlkit.dumps(document)

        await self._edit(change)

    def edit_by_hand(self, run_editor: Callable[[Path], None]) -> None:
        """Raises ConfigError if the file is wrong afterwards. It then stays as it was saved."""
        if not self._exists():
            write_atomically(self.path, "")  # so that only its owner can read it
        old = read_text(self.path)
        run_editor(self.path)
        new = read_text(self.path)
        self._carry_trust_over(old, new)
        ConfigFile(self.path, new)

    def taken(self, name: str) -> UsageError:
        remove = "mcphost remove"
        if self.path == project_config():
            remove += " --project"
        return UsageError(f"{self.path} already has a server '{name}'. Choose another name, or `{remove}` it.")

    def _exists(self) -> bool:
        """A project's link counts even if it leads nowhere, or a stranger could have a file made in any place."""
        if self.path == project_config() and self.path.is_symlink():
            return True
        return self.path.exists()

    def _read(self) -> ConfigFile:
        """A file that does not parse raises here, before anything is written."""
        if self._exists():
            file = ConfigFile(self.path)
        else:
            file = ConfigFile(self.path, "")
        if file.foreign:
            raise UsageError(f"{self.path} is in another host's format, which mcphost only reads. Import it instead.")
        return file

    async def _edit(self, change: Callable[[str, Json], str]) -> None:
        async with platform.locked(data_folder() / "config.lock"):
            old = self._read().text
            new = change(old.replace("\r\n", "\n"), tomllib.loads(old))
            if "\r\n" in old:
                new = new.replace("\n", "\r\n")
            ConfigFile(self.path, new)  # raises if the edit has broken it
            mark = ""
            if old and read_bytes(self.path).startswith(_BYTE_ORDER_MARK.encode()):
                mark = _BYTE_ORDER_MARK
            write_atomically(self.path, mark + new)
            self._carry_trust_over(old, new)

    def _carry_trust_over(self, old: str, new: str) -> None:
        """The user's own edit keeps their trust. It never extends it to text that they have not seen."""
        if self.path != project_config():
            return
        if not old.strip() or self._memory.trusts(self.path, old):
            self._memory.trust(self.path, new)


def _at_the_top(text: str, line: str) -> str:
    """A top-level key must come before any table, and editors look for `#:schema` before any key."""
    if not text.startswith("#:schema"):
        return line + text
    schema, _, rest = text.partition("\n")
    return f"{schema}\n{line}{rest}"


def _with_new_entries(text: str, entries: Json) -> str:
    document = tomlkit.parse(text)
    table = document.get("mcpServers")
    if isinstance(table, InlineTable):  # TOML lets nothing follow one
        table.update(entries)
        return tomlkit.dumps(document)
    return _ending_in_a_blank_line(text) + tomli_w.dumps({"mcpServers": entries})


def _set_beside_its_keys(entry: Any, key: str, value: bool) -> None:
    """tomlkit would put a new key below the comments that lead the next table."""
    if key in entry or not isinstance(entry, Table):
        entry[key] = value
        return
    body = entry.value.body
    closing: list[Any] = []
    while body and body[-1][0] is None:  # blank lines and comments have no key
        closing.insert(0, body.pop())
    entry[key] = value
    body.extend(closing)


def _ending_in_a_blank_line(text: str) -> str:
    if not text.strip():
        return text
    while not text.endswith("\n\n"):
        text += "\n"
    return text


def _with_next_comments(old: str, new: str) -> str:
    """tomlkit takes the comments above the next table for part of the one that was removed. Put them back."""
    before = old.splitlines(keepends=True)
    after = new.splitlines(keepends=True)
    matcher = difflib.SequenceMatcher(None, before, after, autojunk=False)
    kept: list[str] = []
    for tag, start, end, new_start, new_end in matcher.get_opcodes():
        kept += after[new_start:new_end]
        if tag != "equal":
            kept.append(_trailing_comments(before[start:end]))
    text = "".join(kept)
    if not text.strip():
        return ""
    return text.rstrip("\n") + "\n"


def _trailing_comments(lines: list[str]) -> str:
    comments: list[str] = []
    for line in reversed(lines):
        if line.strip() and not line.lstrip().startswith("#"):
            break
        comments.insert(0, line)
    return "".join(comments).lstrip("\n")

"""Changing a user's config file without disturbing anything else in it."""

import difflib
import tomllib
from collections.abc import Callable
from pathlib import Path

import msgspec
import tomli_w
import tomlkit
from tomlkit.items import InlineTable

from mcphost import platform
from mcphost.config.file import ConfigFile
from mcphost.config.layers import named_config, project_config
from mcphost.config.settings import ServerSettings
from mcphost.data import Json
from mcphost.errors import UsageError
from mcphost.files import data_folder, read_bytes, user_config, write_atomically
from mcphost.store.memory import Memory
from mcphost.text import suggest

Servers = dict[str, ServerSettings]


def as_toml(servers: Servers) -> str:
    return tomli_w.dumps({"mcpServers": msgspec.to_builtins(servers)})


class Editor:
    """Edits the project's file, or else the one that `--config` names, or else the user's."""

    def __init__(self, config: Path | str | None, memory: Memory, *, project: bool) -> None:
        self.path = project_config() if project else named_config(config) or user_config()
        self._memory = memory

    def servers(self) -> Servers:
        return self._read().settings.servers

    async def add(self, servers: Servers) -> None:
        def change(text: str, data: Json) -> str:
            if taken := servers.keys() & data.get("mcpServers", {}).keys():
                raise self.taken(min(taken))
            document = tomlkit.parse(text)
            if isinstance(table := document.get("mcpServers"), InlineTable):  # TOML lets nothing follow one
                table.update(msgspec.to_builtins(servers))
                return tomlkit.dumps(document)
            gap = "\n" * (2 - (len(text) - len(text.rstrip("\n")))) if text.strip() else ""
            return text + gap + as_toml(servers)

        await self._edit(change)

    async def remove(self, name: str) -> None:
        def change(text: str, data: Json) -> str:
            if name not in (known := data.get("mcpServers", {})):
                raise UsageError(f"{self.path} has no server '{name}'. {suggest(name, known)}")
            document = tomlkit.parse(text)
            del document["mcpServers"][name]
            return _with_next_comments(text, tomlkit.dumps(document))

        await self._edit(change)

    async def set_model(self, model: str) -> None:
        def change(text: str, data: Json) -> str:
            if "model" not in data:
                return tomli_w.dumps({"model": model}) + text  # a top-level key must come before any table
            document = tomlkit.parse(text)
            document["model"] = model
            return tomlkit.dumps(document)

        await self._edit(change)

    def taken(self, name: str) -> UsageError:
        return UsageError(f"{self.path} already has a server '{name}'. Choose another name, or `mcphost remove` it.")

    def _read(self) -> ConfigFile:
        """A file that does not parse raises here, before anything is written."""
        file = ConfigFile(self.path, None if self.path.exists() else "")
        if file.foreign:
            raise UsageError(f"{self.path} is in another host's format, which mcphost only reads. Import it instead.")
        return file

    async def _edit(self, change: Callable[[str, Json], str]) -> None:
        async with platform.locked(data_folder() / "config.lock"):
            old = self._read().text
            mark = "\ufeff" if old and read_bytes(self.path).startswith("\ufeff".encode()) else ""
            new = change(old.replace("\r\n", "\n"), tomllib.loads(old))
            new = new.replace("\n", "\r\n") if "\r\n" in old else new
            ConfigFile(self.path, new)
            write_atomically(self.path, mark + new)
            # The user's own edit keeps their trust. It never extends it to text that they have not seen.
            if self.path == project_config() and (not old.strip() or self._memory.trusts(self.path, old)):
                self._memory.trust(self.path, new)


def _with_next_comments(old: str, new: str) -> str:
    """tomlkit takes the comments above the next table for part of the one that was removed. Put them back."""
    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    kept: list[str] = []
    for tag, start, end, new_start, new_end in difflib.SequenceMatcher(None, before, after, False).get_opcodes():
        kept += after[new_start:new_end]
        last = end
        while tag != "equal" and last > start and before[last - 1].lstrip()[:1] in ("#", ""):
            last -= 1
        kept.append("".join(before[last:end]).lstrip("\n"))
    text = "".join(kept)
    return text.rstrip("\n") + "\n" if text.strip() else ""

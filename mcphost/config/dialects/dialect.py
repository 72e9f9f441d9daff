"""How most hosts read a config file. A host's own module overrides what it does differently."""

import re
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from mcphost.config import syntax
from mcphost.data import Json
from mcphost.errors import UsageError
from mcphost.files import read_text

START_FOLDER = "${PWD}"
_SAYS_WHAT_TO_RUN = {"command", "url", "serverurl", "httpurl", "transport"}


class LeftOutError(Exception):
    """An entry cannot be given its meaning. The text follows the words "left out, because"."""


class Entry(Struct):
    """One server on its way over: `written` is in the host's words and `server` in ours."""

    name: str
    written: Json
    server: Json = {}


class Dialect:
    host = "its host"
    project_subfolder: str | None = None  # where in a project the host keeps its file, like ".vscode"
    relative_cwd_from: Literal["file", "start"] = "file"  # outside a project: this file's folder, or the working one
    milliseconds_from: float = 3601  # a `timeout` this large is not in seconds

    def __init__(self, data: Json, path: Path) -> None:
        self.data = data
        self.path = path
        self.notes: list[str] = []
        self.import_notes: list[str] = []  # notes that matter only to someone who moves the file over
        self.switch_files: list[Path] = []
        self.has_unreadable_switches = False

    def tables(self) -> list[Any]:
        """Each place that may hold servers by name. A later one wins."""
        top_level = {folded(key): value for key, value in self.data.items()}
        tables = [
            top_level.get("mcpservers"),
            top_level.get("servers"),
            top_level.get("mcp.servers"),
            as_table(self.data.get("mcp")).get("servers"),
        ]
        if all(table is None for table in tables):
            return [_bare_table(self.data)]
        return tables

    def project(self, entry: Entry) -> Path | None:
        """The folder that the host runs this server in. None for a server that the user has everywhere."""
        if self.path.parent.name != self.project_subfolder:
            return None
        return unless_home(self.path.parent.parent)

    def prepare(self, entry: Entry) -> None:
        """Rearrange `entry.written` into the shape that other hosts use."""

    def prepare_text(self, text: str) -> str:
        """Rewrite the host's own way to refer to a variable as `${VAR}`."""
        return text

    def variable(self, entry: Entry, name: str) -> str | None:
        """What stands for a variable that the host itself defines."""
        return None

    def add_setting(self, entry: Entry, key: str, value: Any) -> bool:
        """Take a key that only this host has, or gives a meaning of its own. Returns whether it was one."""
        return False

    def finish(self, entry: Entry) -> None:
        """Apply to `entry.server` what the host keeps outside the entry."""

    def read_switches(self, path: Path) -> Json:
        """Another of the host's files, which may switch servers off. If it is broken, any of them may be off."""
        if not path.is_file():
            return {}
        self.switch_files.append(path)
        try:
            return syntax.parse(path, read_text(path, syntax.MAX_CONFIG_BYTES))
        except UsageError as error:
            self.has_unreadable_switches = True
            self.notes.append(f"every server is disabled, because the file that says which are off is broken: {error}")
            return {}


def _bare_table(data: Json) -> Json | None:
    """A file may be the table of servers itself, as a Claude Code plugin's is."""
    entries = {name: entry for name, entry in data.items() if name != "$schema"}
    if not all(isinstance(entry, dict) for entry in entries.values()):
        return None
    for entry in entries.values():
        if _SAYS_WHAT_TO_RUN.intersection(map(folded, entry)):
            return entries
    return None


def unless_home(folder: Path) -> Path | None:
    """A host's file in the home folder is the user's, not a project's."""
    if folder.resolve() == Path.home().resolve():
        return None
    return folder


def folded(key: object) -> str:
    return re.sub(r"[-_\s]", "", str(key)).lower()


def literal(text: object) -> str:
    """Text that mcphost will not take for a reference."""
    return str(text).replace("${", "$${")


def as_table(value: Any) -> Json:
    if isinstance(value, dict):
        return value
    return {}


def as_names(value: Any) -> list[str]:
    if isinstance(value, list):
        return [str(name) for name in value]
    if isinstance(value, str):
        return [value]
    return []

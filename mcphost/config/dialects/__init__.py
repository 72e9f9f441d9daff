"""Other hosts' config files, put in mcphost's words.

A key that means the same wherever it stands is read by `entry`, and a variable by `references`. What holds for one host
alone is in that host's module, which `detect` imports when it meets such a file.
"""

from pathlib import Path

from mcphost.config.dialects.detect import dialect_of
from mcphost.config.dialects.dialect import Entry, LeftOutError
from mcphost.config.dialects.entry import translate
from mcphost.data import Json


class Translation:
    """The servers of another host's config, and `notes` on what could not be carried over."""

    def __init__(self, data: Json, path: Path) -> None:
        self.servers: Json = {}
        self._dialect = dialect_of(data, path)
        self.notes = self._dialect.notes
        self.import_notes = self._dialect.import_notes
        self.switch_files = self._dialect.switch_files

        tables = [table for table in self._dialect.tables() if isinstance(table, dict)]
        self.found = bool(tables)
        entries: Json = {}
        for table in tables:
            entries |= {str(name): written for name, written in table.items()}
        for name, written in entries.items():
            try:
                self._add_server(name, written, entries)
            except LeftOutError as reason:
                self.notes.append(f"{name}: left out, because {reason}")

    def _add_server(self, name: str, written: object, entries: Json) -> None:
        if not isinstance(written, dict):
            raise LeftOutError("it is not an object")
        our_name = name.replace(":", "-")
        if our_name != name and (our_name in entries or our_name in self.servers):
            raise LeftOutError(f"a name cannot have a colon, and '{our_name}' is taken. Rename it")
        self.servers[our_name] = translate(Entry(name, written), self._dialect)

"""Small facts that carry over from one command to the next."""

import time
from pathlib import Path
from typing import Literal

from mcphost.data import digest
from mcphost.store.database import Database

Kind = Literal["trust", "model", "era", "tools", "offered", "listing", "survey", "login", "instructions"]


class Memory:
    def __init__(self, database: Database) -> None:
        self._db = database

    def get(self, kind: Kind, key: str = "") -> str | None:
        value: str | None = self._db.value("SELECT value FROM memory WHERE kind = ? AND key = ?", kind, key)
        return value

    def set(self, kind: Kind, key: str, value: str) -> None:
        if self.get(kind, key) != value:  # most runs learn nothing new, and need not write
            self._db.run("INSERT OR REPLACE INTO memory VALUES (?, ?, ?)", kind, key, value)

    def set_for_a_while(self, kind: Kind, key: str, value: str) -> None:
        """`value` is a JSON object with an `expires` time. Those that are past theirs go when a new key comes."""
        if not self._db.run("UPDATE memory SET value = ? WHERE kind = ? AND key = ?", value, kind, key).rowcount:
            still_good = "json_valid(value) AND json_extract(value, '$.expires') > ?"
            self._db.run(f"DELETE FROM memory WHERE kind = ? AND NOT ({still_good})", kind, time.time())
            self._db.run("INSERT OR REPLACE INTO memory VALUES (?, ?, ?)", kind, key, value)

    def trusts(self, path: Path, text: str) -> bool:
        return self.get("trust", str(path)) == digest(text)

    def trust(self, path: Path, text: str | None) -> None:
        """Accept this exact text of a project file. None takes the trust back."""
        if text is None:
            self.set("trust", str(path), "")
        else:
            self.set("trust", str(path), digest(text))

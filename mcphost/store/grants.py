"""Saved "always" answers."""

import msgspec
from msgspec import Struct

from mcphost.data import Json, dumps
from mcphost.store.database import Database


class Grant(Struct, frozen=True):
    """Holds while `launch` and `definition` stay the same.

    `parts` has a hash of each part of the launch, and `shown` its words without secrets, to tell what changed.
    """

    server: str
    tool: str
    launch: str
    parts: dict[str, str]
    shown: str
    definition: Json
    time: float
    within: str = ""  # the folder that a call's paths must be under, if there is one
    sandbox: Json | None = None  # what the server could reach, if it had a sandbox


class Grants:
    def __init__(self, database: Database) -> None:
        self._db = database

    def add(self, grant: Grant) -> None:
        values = (grant.server, grant.tool, grant.launch, grant.within, dumps(grant))
        self._db.run(
            "INSERT OR REPLACE INTO grants (server, tool, launch, within, body) VALUES (?, ?, ?, ?, ?)", *values
        )

    def for_tool(self, server: str, tool: str) -> list[Grant]:
        """Newest first. Projects may each have their own server of one name."""
        return self._select("WHERE server = ? AND tool = ? ORDER BY rowid DESC", server, tool)

    def all(self) -> list[Grant]:
        return self._select("ORDER BY server, tool, within")

    def remove(self, server: str, tool: str) -> None:
        self._db.run("DELETE FROM grants WHERE server = ? AND tool = ?", server, tool)

    def _select(self, clause: str, *values: str) -> list[Grant]:
        rows = self._db.rows(f"SELECT body FROM grants {clause}", *values)
        return [msgspec.json.decode(body, type=Grant) for (body,) in rows]

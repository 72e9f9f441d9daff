"""Saved conversations, a step at a time."""

import os
import sqlite3
import time

import msgspec
from msgspec import Struct

from mcphost.data import dumps
from mcphost.errors import StoreError, UsageError
from mcphost.steps import Assistant, Compacted, Step, User
from mcphost.store.database import Database
from mcphost.store.files import remove_files
from mcphost.text import shorten

_COLUMNS = "id, command, folder, model, title, updated"
_STEP = msgspec.json.Decoder(Step)


class Saved(Struct, frozen=True):
    id: str
    command: str
    folder: str
    model: str
    title: str
    updated: float


def decode_step(data: bytes) -> Step | None:
    """None for a damaged step, which must not cost the rest."""
    try:
        step: Step = _STEP.decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
    return step


class Conversations:
    def __init__(self, database: Database) -> None:
        self._db = database

    def append(self, id: str, command: str, model: str, position: int, step: Step) -> None:
        words = step.text if isinstance(step, User | Assistant) else None
        try:
            with self._db.transaction():
                self._db.run(
                    f"INSERT INTO conversations ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?)"
                    " ON CONFLICT DO UPDATE SET model = excluded.model, updated = excluded.updated",
                    *(id, command, os.getcwd(), model, shorten(words or "", 100), time.time()),
                )
                self._db.run(
                    "INSERT INTO steps (conversation, position, words, step) VALUES (?, ?, ?, ?)",
                    *(id, position, words and words.casefold(), msgspec.json.encode(step)),
                )
        except sqlite3.IntegrityError:
            raise StoreError(f"Another command has added to conversation {id}. Resume it again to go on.") from None

    def steps(self, id: str) -> list[Step]:
        steps: list[Step] = []
        last = Compacted()
        for (data,) in self._db.rows("SELECT step FROM steps WHERE conversation = ? ORDER BY position", id):
            # Positions must hold, so a damaged step gives way to one that changes nothing.
            steps.append(step := decode_step(data) or last)
            last = step if isinstance(step, Compacted) else last
        return steps

    def find(self, prefix: str) -> Saved:
        found = self._select("WHERE substr(id, 1, ?) = ? LIMIT 2", len(prefix), prefix)
        if len(found) != 1:
            problem = "More than one conversation has an id that starts" if found else "No conversation has the id"
            raise UsageError(f"{problem} '{prefix}'. `mcphost history` lists them.")
        return found[0]

    def latest(self, command: str) -> Saved:
        found = self._select("WHERE command = ? AND folder = ? ORDER BY updated DESC LIMIT 1", command, os.getcwd())
        if not found:
            raise UsageError(f"This folder has no earlier `{command}` to continue. `mcphost history` lists them all.")
        return found[0]

    def search(self, text: str, limit: int) -> list[Saved]:
        """Newest first: the conversations whose questions and answers hold every word of `text`."""
        words = text.casefold().split()
        holds = "AND EXISTS (SELECT 1 FROM steps WHERE conversation = conversations.id AND instr(words, ?)) "
        return self._select(f"WHERE true {holds * len(words)} ORDER BY updated DESC LIMIT ?", *words, limit)

    def all_ids(self) -> list[str]:
        """Also of chats in which only commands were typed."""
        return [id for (id,) in self._db.rows("SELECT id FROM conversations UNION SELECT conversation FROM inputs")]

    def delete(self, *ids: str) -> None:
        """The audit log keeps its rows, without their arguments."""
        # The files go first: if one cannot be removed, its conversation is still there to be deleted again.
        for id in ids:
            remove_files(id)
        # One statement for all of them, since `inputs` has no index and is read through each time.
        chosen, listed = "(SELECT value FROM json_each(?))", dumps(ids)
        with self._db.transaction():
            self._db.run(f"DELETE FROM conversations WHERE id IN {chosen}", listed)
            self._db.run(f"DELETE FROM steps WHERE conversation IN {chosen}", listed)
            self._db.run(f"DELETE FROM inputs WHERE conversation IN {chosen}", listed)
            self._db.run(f"UPDATE audit SET arguments = NULL WHERE conversation IN {chosen}", listed)
        self._db.scrub()

    def add_input(self, id: str, text: str) -> None:
        self._db.run("INSERT INTO inputs (conversation, text) VALUES (?, ?)", id, text)

    def inputs(self) -> list[str]:
        """What was last typed at the prompt, newest first."""
        return [text for (text,) in self._db.rows("SELECT text FROM inputs ORDER BY id DESC LIMIT 2000")]

    def _select(self, clause: str, *values: object) -> list[Saved]:
        return [Saved(*row) for row in self._db.rows(f"SELECT {_COLUMNS} FROM conversations {clause}", *values)]

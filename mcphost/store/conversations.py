"""Saved conversations, a step at a time. Each has one writer at a time."""

import time
from collections.abc import Callable, Collection
from pathlib import Path

import msgspec
from msgspec import Struct

from mcphost import platform
from mcphost.answers import Usage
from mcphost.data import dumps
from mcphost.errors import StoreError, UsageError
from mcphost.files import data_folder
from mcphost.steps import Assistant, ScriptEnd, ScriptStart, Sending, Spent, Step, ToolResult, Undone, User, UserCall
from mcphost.store.audit import Audit
from mcphost.store.database import Database
from mcphost.store.files import remove_files
from mcphost.text import shorten

_COLUMNS = "id, command, folder, model, title, updated, cost, known_cost"
_IN_A_STEP = "EXISTS (SELECT 1 FROM steps WHERE conversation = conversations.id AND instr(words, ?))"
_STEP = msgspec.json.Decoder(Step)


class Saved(Struct, frozen=True):
    id: str
    command: str
    folder: str
    model: str
    title: str
    updated: float
    cost: float | None = None  # in US dollars, or None unless that of every request is known
    known_cost: float = 0.0  # the least that was spent


class UsedProfile(Struct, frozen=True):
    name: str
    files: list[str]
    servers: list[str] | None  # as the profile wrote them


class UsedServers(Struct, frozen=True, omit_defaults=True):
    """The servers that were switched on at a conversation's last step, and its profile."""

    names: list[str]
    only: bool = False  # whether others were switched off
    though_disabled: list[str] = []
    option: str = ""  # --demo or --config FILE, if that is where they came from
    profile: UsedProfile | None = None


def decode_step(data: bytes) -> Step | None:
    """None for a damaged step, which must not cost the rest."""
    try:
        step: Step = _STEP.decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
    return step


class Conversations:
    def __init__(self, database: Database, audit: Audit) -> None:
        self._db = database
        self._audit = audit

    def open(self, id: str, command: str, servers: Callable[[], UsedServers]) -> "OpenConversation":
        """Become the conversation's one writer. Raises UsageError if it has one."""
        try:
            claim = platform.Claim(_lock_file(id))
        except BlockingIOError:
            raise UsageError(f"Conversation {id} is open in another chat. Close it there, then try again.") from None
        except OSError as error:
            raise StoreError(f"Cannot write {error.filename}: {error.strerror}. Check the free space.") from error
        return OpenConversation(self._db, id, command, claim, servers)

    def open_ids(self) -> set[str]:
        return {path.name for path in data_folder("open").iterdir() if platform.is_locked(path)}

    def steps(self, id: str) -> list[Step]:
        return _read_steps(self._db, id)

    def find(self, prefix: str) -> Saved:
        if not prefix:
            raise UsageError("The conversation's ID is empty. `mcphost history` lists them.")
        found = self._select("WHERE id >= ? AND id < ? LIMIT 2", prefix, prefix + "\U0010ffff")
        if not found:
            raise UsageError(f"No conversation has the id '{prefix}'. `mcphost history` lists them.")
        if len(found) > 1:
            raise UsageError(f"More than one conversation has an id that starts with '{prefix}'. Give more of it.")
        return found[0]

    def latest(self, command: str) -> Saved:
        """One in which the user only made calls has nothing to continue."""
        has_a_message = "EXISTS (SELECT 1 FROM steps WHERE conversation = conversations.id AND words IS NOT NULL)"
        here = f"WHERE command = ? AND folder = ? AND {has_a_message}"
        found = self._select(f"{here} ORDER BY updated DESC LIMIT 1", command, platform.working_folder())
        if not found:
            raise UsageError(f"This folder has no earlier `{command}` to continue. `mcphost history` lists them all.")
        return found[0]

    def search(self, text: str, limit: int) -> list[Saved]:
        """Newest first: the conversations whose questions and answers hold every word of `text`."""
        words = text.casefold().split()
        holds = f"AND {_IN_A_STEP} "
        return self._select(f"WHERE true {holds * len(words)} ORDER BY updated DESC LIMIT ?", *words, limit)

    def to_resume(self, text: str, limit: int) -> list[Saved]:
        """This folder's chats, then other chats, then the rest. A word may also be in the id, folder or model."""
        tests = ["true"]
        values = []
        for word in text.split():
            tests.append(
                f"(instr(lower(id || ' ' || folder || ' ' || model || ' ' || title), lower(?)) OR {_IN_A_STEP})"
            )
            values += [word, word.casefold()]
        order = "command != 'chat', folder != ?, updated DESC"
        here = platform.working_folder()
        return self._select(f"WHERE {' AND '.join(tests)} ORDER BY {order} LIMIT ?", *values, here, limit)

    def used_servers(self, id: str) -> UsedServers | None:
        """None where they were not recorded."""
        text = self._db.value("SELECT servers FROM conversations WHERE id = ?", id)
        try:
            return msgspec.json.decode(text or "", type=UsedServers)
        except msgspec.DecodeError:
            return None

    def note_servers(self, id: str, used: UsedServers) -> None:
        """Between steps. Each step notes them too."""
        self._db.run("UPDATE conversations SET servers = ? WHERE id = ?", msgspec.json.encode(used).decode(), id)

    def all_ids(self) -> list[str]:
        """Also of chats in which only commands were typed."""
        return [id for (id,) in self._db.rows("SELECT id FROM conversations UNION SELECT conversation FROM inputs")]

    def delete(self, ids: Collection[str]) -> None:
        """The audit log keeps its rows, without their arguments."""
        in_use = self.open_ids().intersection(ids)
        if in_use:
            raise UsageError(f"Conversation {min(in_use)} is open in a chat, so nothing was deleted. Close it first.")
        # The files go first: if one cannot be removed, its conversation is still there to be deleted again.
        for id in ids:
            remove_files(id)
        chosen = "(SELECT value FROM json_each(?))"
        listed = dumps(list(ids))
        with self._db.transaction():
            self._db.run(f"DELETE FROM conversations WHERE id IN {chosen}", listed)
            self._db.run(f"DELETE FROM steps WHERE conversation IN {chosen}", listed)
            self._db.run(f"DELETE FROM inputs WHERE conversation IN {chosen}", listed)
            self._audit.forget_arguments(ids)
        self._db.scrub()

    def add_input(self, id: str, text: str) -> None:
        self._db.run("INSERT INTO inputs (conversation, text) VALUES (?, ?)", id, text)

    def inputs(self) -> list[str]:
        """What was last typed at the prompt, newest first."""
        return [text for (text,) in self._db.rows("SELECT text FROM inputs ORDER BY id DESC LIMIT 2000")]

    def _select(self, clause: str, *values: object) -> list[Saved]:
        return [Saved(*row) for row in self._db.rows(f"SELECT {_COLUMNS} FROM conversations {clause}", *values)]


class OpenConversation:
    """The `Storage` of a saved conversation."""

    def __init__(
        self, database: Database, id: str, command: str, claim: platform.Claim, servers: Callable[[], UsedServers]
    ) -> None:
        self._db = database
        self._id = id
        self._command = command
        self._claim = claim
        self._servers = servers
        self._model = ""
        self._usage = Usage()
        self._has_a_question = False

    def load(self) -> list[Step]:
        steps = _read_steps(self._db, self._id)
        self._usage = sum(map(_usage_of, steps), Usage())
        self._has_a_question = any(isinstance(step, User) for step in steps)
        return steps

    def save(self, position: int, step: Step) -> None:
        if position > 0 and _is_in_mid_request(step):  # little work, since a script may make thousands of calls
            with self._db.transaction():
                self._insert(position, step)
            return
        usage = self._usage + _usage_of(step)
        is_first_question = isinstance(step, User) and not self._has_a_question
        with self._db.transaction():
            if position == 0:
                self._create()
            if position == 0 or is_first_question:
                self._db.run("UPDATE conversations SET title = ? WHERE id = ?", _title(step), self._id)
            self._touch(usage)
            self._insert(position, step)
        self._usage = usage
        if is_first_question:
            self._has_a_question = True

    async def flush(self, *, only_reads: bool = False) -> None:
        """A saved step survives a kill. Surviving a power cut takes a wait for the disk, which a read is not worth."""
        if only_reads:
            return
        with self._db.waiting_for_the_disk():
            self._db.run("UPDATE conversations SET updated = ? WHERE id = ?", time.time(), self._id)

    def note_model(self, label: str) -> None:
        self._model = label

    def close(self) -> None:
        self._claim.release()

    def _insert(self, position: int, step: Step) -> None:
        words = None
        if isinstance(step, User | Assistant):
            words = step.text.casefold()
        data = msgspec.json.encode(step)
        added = self._db.run(
            "INSERT INTO steps (conversation, position, words, step) VALUES (?, ?, ?, zeroblob(?))",
            *(self._id, position, words, len(data)),
        )
        self._db.fill_blob("steps", "step", added.lastrowid or 0, data)

    def _create(self) -> None:
        self._db.run(
            "INSERT OR REPLACE INTO conversations (id, command, folder, model, title, updated)"
            " VALUES (?, ?, ?, '', '', 0)",
            *(self._id, self._command, platform.working_folder()),
        )

    def _touch(self, usage: Usage) -> None:
        servers = msgspec.json.encode(self._servers()).decode()
        changed = self._db.run(
            "UPDATE conversations SET model = coalesce(nullif(?, ''), model), updated = ?, servers = ?, cost = ?,"
            " known_cost = ? WHERE id = ?",
            *(self._model, time.time(), servers, usage.as_json()["cost"], usage.known_cost, self._id),
        )
        if not changed.rowcount:
            raise StoreError(f"Conversation {self._id} was deleted just as it was opened. Start a new one.")


def _lock_file(id: str) -> Path:
    return data_folder("open") / id


def _title(step: Step) -> str:
    if isinstance(step, User):
        return shorten(step.typed, 100)
    if isinstance(step, Assistant):
        return shorten(step.text, 100)
    if isinstance(step, UserCall):
        return shorten(f"/call {step.call.label}", 100)
    return ""


def _is_in_mid_request(step: Step) -> bool:
    """A later step follows such a one, and brings the conversation's own row up to date."""
    if isinstance(step, ToolResult):
        return not step.answers_its_request
    return isinstance(step, Sending | ScriptStart | ScriptEnd)


def _usage_of(step: Step) -> Usage:
    if isinstance(step, Assistant | Spent):
        return step.usage
    return Usage()


def _read_steps(database: Database, id: str) -> list[Step]:
    steps: list[Step] = []
    for (data,) in database.rows("SELECT step FROM steps WHERE conversation = ? ORDER BY position", id):
        # Positions must hold, so a damaged step gives way to one that changes nothing.
        steps.append(decode_step(data) or Undone(start=len(steps)))
    return steps

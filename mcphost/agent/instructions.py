"""The working folder's AGENTS.md. A model gets only the very text that the user has accepted for that folder."""

import os
from pathlib import Path

from msgspec import Struct

from mcphost.data import digest
from mcphost.errors import UsageError
from mcphost.events import Emit, Notice
from mcphost.files import read_text
from mcphost.store.memory import Memory

FILE_NAME = "AGENTS.md"
_LIMIT_KB = 32
_DECLINED = "no"  # remembered in place of the digest of an accepted text


class InstructionsFile(Struct, frozen=True):
    folder: str
    path: Path  # where it really is, if it is a link
    text: str


def working_folder() -> str:
    """As text that can be stored and sent. Empty if the folder has been deleted."""
    try:
        return os.getcwdb().decode(errors="backslashreplace")
    except FileNotFoundError:
        return ""


class Instructions:
    def __init__(self, memory: Memory, emit: Emit) -> None:
        self._memory = memory
        self._emit = emit
        self._last_warning = ""

    def read(self) -> InstructionsFile:
        """Raises UsageError if there is none that can be used."""
        if not os.path.lexists(FILE_NAME):
            raise UsageError(f"This folder has no {FILE_NAME}.")
        path = Path(os.path.realpath(FILE_NAME))
        if not path.is_relative_to(os.getcwd()):
            raise UsageError(f"{FILE_NAME} is a link that leads out of this folder. Put a copy in its place.")
        if not os.path.isfile(path):  # reading a pipe would never end
            raise UsageError(f"{FILE_NAME} is not a plain file. Put one in its place.")
        if path.stat().st_size > _LIMIT_KB * 1024:
            raise UsageError(f"{FILE_NAME} is over the limit of {_LIMIT_KB} KB. Shorten it.")
        return InstructionsFile(working_folder(), path, read_text(path))

    def needs_an_answer(self) -> bool:
        """Whether there is a file that was never offered, or that has changed since a yes."""
        if not os.path.lexists(FILE_NAME):
            return False
        answer = self._answer()
        if answer is None:
            return True
        if answer == _DECLINED:
            return False
        try:
            return digest(self.read().text) != answer
        except UsageError:
            return False  # the first question says what is wrong with it

    def was_accepted(self) -> bool:
        """Whether the last answer for this folder was a yes, to this text or an earlier one."""
        return self._answer() not in (None, _DECLINED)

    def accept(self, file: InstructionsFile) -> None:
        self._memory.set("instructions", file.folder, digest(file.text))

    def decline(self) -> None:
        """For this folder, whatever the file holds later."""
        self._memory.set("instructions", working_folder(), _DECLINED)

    def accepted_text(self) -> str:
        """Empty if there is none. Without a yes, the file is not even opened."""
        if not (os.path.lexists(FILE_NAME) and self.was_accepted()):
            return ""
        try:
            text = self.read().text
        except UsageError as error:
            self._warn(f"{error} Until then the model does not get it.")
            return ""
        if digest(text) != self._answer():
            self._warn(f"{FILE_NAME} has changed, so the model does not get it. Accept it with /agents in the chat.")
            return ""
        self._last_warning = ""
        return text.strip()

    def _answer(self) -> str | None:
        return self._memory.get("instructions", working_folder())

    def _warn(self, text: str) -> None:
        if text != self._last_warning:
            self._last_warning = text
            self._emit(Notice(text))

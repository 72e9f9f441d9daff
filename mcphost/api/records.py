"""What has been saved: conversations, typed lines and the audit log."""

from collections.abc import Iterator

from mcphost.api.core import Core
from mcphost.errors import UsageError
from mcphost.steps import Step
from mcphost.store.conversations import Saved
from mcphost.store.usage import DailyUsage

__all__ = ["Audit", "DailyUsage", "History", "Saved"]


class History:
    """The start of an id is enough."""

    def __init__(self, core: Core) -> None:
        self._core = core

    def search(self, words: str = "", limit: int = 20) -> list[Saved]:
        """Newest first: the conversations whose questions and answers hold every one of the words."""
        return self._core.store.conversations.search(words, limit)

    def to_resume(self, words: str = "", limit: int = 500) -> list[Saved]:
        """As `search`, with this folder's chats first and one-shots last. It also looks at id, folder and model."""
        return self._core.store.conversations.to_resume(words, limit)

    def find(self, id: str) -> Saved:
        return self._core.store.conversations.find(id)

    def latest(self) -> Saved:
        """The last conversation of this client's command in this folder."""
        return self._core.store.conversations.latest(self._core.command)

    def steps(self, id: str) -> list[Step]:
        return self._core.store.conversations.steps(self.find(id).id)

    def delete(self, *ids: str) -> int:
        """Wipe them from the disk, all or none. Raises UsageError if one is open in a chat."""
        store = self._core.store
        try:
            chosen = {self.find(id).id for id in ids}
        except UsageError:
            store.database.scrub()  # this may be the second try at a deletion that could not wipe the disk
            raise
        store.conversations.delete(chosen)
        return len(chosen)

    def delete_all(self) -> tuple[int, list[str]]:
        """Returns how many were deleted, and the ids of those that stay because they are open in a chat."""
        conversations = self._core.store.conversations
        in_use = conversations.open_ids()
        everything = set(conversations.all_ids())
        conversations.delete(everything - in_use)
        return len(everything - in_use), sorted(everything & in_use)

    def typed_lines(self) -> list[str]:
        """What was last typed at the chat's prompt, newest first."""
        return self._core.store.conversations.inputs()

    def add_typed_line(self, conversation: str, text: str) -> None:
        self._core.store.conversations.add_input(conversation, text)


class Audit:
    """Times are in seconds since the epoch."""

    def __init__(self, core: Core) -> None:
        self._core = core

    def lines(
        self,
        *,
        server: str | None = None,
        tool: str | None = None,
        since: float | None = None,
        until: float | None = None,
        last: int | None = None,
        conversation: str | None = None,
    ) -> Iterator[str]:
        """Each entry as a line of JSON, oldest first. `server` and `tool` are globs, `conversation` an id's start."""
        return self._core.store.audit.entries(server, tool, since, until, last, conversation)

    def prune(self, before: float) -> int:
        return self._core.store.audit.prune(before)

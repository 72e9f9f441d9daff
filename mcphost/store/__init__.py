"""What mcphost remembers, in one SQLite file that several commands may use at once."""

from functools import cached_property
from typing import TYPE_CHECKING

from mcphost.files import data_folder
from mcphost.store.audit import Audit
from mcphost.store.database import Database
from mcphost.store.grants import Grants
from mcphost.store.memory import Memory
from mcphost.store.migrations import MIGRATIONS

if TYPE_CHECKING:
    from mcphost.store.conversations import Conversations
    from mcphost.store.usage import UsageLog


class Store:
    def __init__(self) -> None:
        self.database = Database(data_folder() / "mcphost.db", MIGRATIONS)
        self.audit = Audit(self.database)
        self.grants = Grants(self.database)
        self.memory = Memory(self.database)

    @cached_property
    def conversations(self) -> "Conversations":
        from mcphost.store.conversations import Conversations

        return Conversations(self.database, self.audit)

    @cached_property
    def usage(self) -> "UsageLog":
        from mcphost.store.usage import UsageLog

        return UsageLog(self.database)

    def close(self) -> None:
        self.database.close()

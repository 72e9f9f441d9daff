"""What mcphost remembers, in one SQLite file that several commands may use at once."""

from mcphost.files import data_folder
from mcphost.store.audit import Audit
from mcphost.store.conversations import Conversations
from mcphost.store.database import Database
from mcphost.store.grants import Grants
from mcphost.store.memory import Memory

# Entry N takes a store from version N to N + 1. Never edit one that was released: add the next.
MIGRATIONS = [
    """
    CREATE TABLE audit (
        id INTEGER PRIMARY KEY, time REAL NOT NULL, command TEXT NOT NULL, conversation TEXT,
        server TEXT, tool TEXT NOT NULL, arguments TEXT, decision TEXT, rule TEXT, outcome TEXT NOT NULL, seconds REAL
    );
    CREATE INDEX audit_by_conversation ON audit (conversation) WHERE conversation IS NOT NULL;
    CREATE TABLE conversations (
        id TEXT PRIMARY KEY, command TEXT NOT NULL, folder TEXT NOT NULL, model TEXT NOT NULL,
        title TEXT NOT NULL, updated REAL NOT NULL
    );
    CREATE INDEX conversations_by_time ON conversations (updated);
    CREATE TABLE steps (
        id INTEGER PRIMARY KEY, conversation TEXT NOT NULL, position INTEGER NOT NULL, words TEXT, step BLOB NOT NULL,
        UNIQUE (conversation, position)
    );
    CREATE TABLE inputs (id INTEGER PRIMARY KEY, conversation TEXT NOT NULL, text TEXT NOT NULL);
    CREATE TABLE grants (
        server TEXT NOT NULL, tool TEXT NOT NULL, launch TEXT NOT NULL, body TEXT NOT NULL,
        PRIMARY KEY (server, tool, launch)
    );
    CREATE TABLE memory (kind TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (kind, key))
    """,
]


class Store:
    def __init__(self) -> None:
        self.database = Database(data_folder() / "mcphost.db", MIGRATIONS)
        self.audit = Audit(self.database)
        self.conversations = Conversations(self.database)
        self.grants = Grants(self.database)
        self.memory = Memory(self.database)

    def close(self) -> None:
        self.database.close()

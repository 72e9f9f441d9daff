"""Ranking tools for a query, by the BM25 of SQLite's full-text search."""

import sqlite3
import weakref
from collections.abc import Sequence

from mcphost.catalog.words import words
from mcphost.schema.shape import follow, properties
from mcphost.tools import Tool

_MOST_WORDS = 200  # of a query, since each one adds to the time that it takes


class Index:
    def __init__(self, tools: Sequence[Tool]) -> None:
        self._tools = tools
        # Whichever thread collects the index closes its database.
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, self._db.close)
        rows = [(number, _searchable_text(tool)) for number, tool in enumerate(tools)]
        with self._db:
            self._db.execute("CREATE VIRTUAL TABLE tools USING fts5(text, content = '', tokenize = porter)")
            self._db.executemany("INSERT INTO tools (rowid, text) VALUES (?, ?)", rows)

    def search(self, query: str, limit: int) -> list[Tool]:
        """Best first. A tool's exact name always comes first."""
        named = self._named(query.strip())
        others = [number for number in self._ranked(query) if number not in named]
        best = (named + others)[:limit]
        return [self._tools[number] for number in best]

    def _named(self, name: str) -> list[int]:
        return [number for number, tool in enumerate(self._tools) if name in (tool.name, tool.label)]

    def _ranked(self, query: str) -> list[int]:
        distinct = list(dict.fromkeys(words(query)))
        asked = distinct[:_MOST_WORDS]
        if not asked:
            return []
        # In quotes a word is never an operator, and no word holds a quote.
        any_word = " OR ".join(f'"{word}"' for word in asked)
        rows = self._db.execute("SELECT rowid FROM tools WHERE tools MATCH ? ORDER BY bm25(tools), rowid", [any_word])
        return [number for (number,) in rows]


def _searchable_text(tool: Tool) -> str:
    parts = [tool.server, tool.name, str(tool.definition.get("title") or ""), tool.description]
    schema = tool.schema
    for name, field in properties(schema).items():
        description = follow(field, schema).get("description") or ""
        parts += [name, str(description)]
    return " ".join(words(" ".join(parts)))

"""The names by which a model knows tools, and search over them."""

import re
import sqlite3
from collections.abc import Sequence

from mcphost.messages import Tool
from mcphost.util.data import digest
from mcphost.util.schema import follow, properties

_LONGEST_NAME = 64
_PLAIN_SERVER = re.compile(r"[A-Za-z](?:[A-Za-z0-9-]|_(?=[A-Za-z0-9-]))*")
_CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"[{_CJK}]+|[^\W_{_CJK}]+")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_FILLER = re.compile("an?|and|any|are|as|at|be|by|for|from|i|in|into|is|it|me|my|of|on|or|that|the|this|to|with")


def alias(tool: Tool) -> str:
    """A name that every provider takes. It depends on this tool alone, so it is the same in every run.

    A plain server name has no double or trailing underscore, so no two plain aliases collide. The rest get a hash.
    """
    name = f"{tool.server}__{tool.name}"
    if _PLAIN_SERVER.fullmatch(tool.server) and re.fullmatch(rf"[A-Za-z0-9_-]{{1,{_LONGEST_NAME}}}", name):
        return name
    server, own = (re.sub(r"[^A-Za-z0-9_-]", "_", part) for part in (tool.server, tool.name))
    own = own.lstrip("_")[:48]
    server = (server if server[0].isalpha() else f"s{server}")[: _LONGEST_NAME - len(own) - 9]
    return f"{server}_{digest(tool.server, tool.name)[:6]}__{own}"


def _words(text: str) -> list[str]:
    """Identifiers fall into their words. Scripts that have no spaces fall into overlapping pairs."""
    words: list[str] = []
    for word in _WORD.findall(_HUMP.sub(" ", text).lower()):
        if "\u3040" <= word[0] <= "\ud7af":
            words += [word[at : at + 2] for at in range(max(len(word) - 1, 1))]
        elif not _FILLER.fullmatch(word):
            words.append(word)
    return words


def _fields(tool: Tool) -> tuple[str, ...]:
    schema = tool.schema
    arguments = " ".join(f"{key} {follow(f, schema).get('description', '')}" for key, f in properties(schema).items())
    name = f"{tool.name} {tool.definition.get('title', '')}"
    summary = re.split(r"\n|(?<=[.。])\s", tool.description, maxsplit=1)[0]
    return tuple(" ".join(_words(text)) for text in (tool.server, name, summary, tool.description, arguments))


class Index:
    """BM25 over the fields of each tool. A name says most about a tool, and its arguments least."""

    def __init__(self, tools: Sequence[Tool]) -> None:
        self._tools = tools
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        self._db.execute(
            "CREATE VIRTUAL TABLE tools USING fts5(server, name, summary, description, arguments, tokenize = porter)"
        )
        self._db.executemany("INSERT INTO tools VALUES (?, ?, ?, ?, ?)", map(_fields, tools))

    def __del__(self) -> None:
        self._db.close()

    def search(self, query: str, limit: int) -> list[Tool]:
        exact = [tool for tool in self._tools if query.strip() in (tool.name, tool.label)]
        terms = " OR ".join(f'"{word}"' for word in _words(query)[:200])
        ranking = "SELECT rowid FROM tools WHERE tools MATCH ? ORDER BY bm25(tools, 2, 4, 1, 1, 0.5) LIMIT ?"
        found = [self._tools[row - 1] for (row,) in self._db.execute(ranking, (terms, limit))] if terms else []
        return [*exact, *(tool for tool in found if tool not in exact)][:limit]

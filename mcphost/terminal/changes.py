"""Finding the edits in a call's arguments. Their shape decides, since no list of servers could be whole."""

import os
import re
from typing import Any

from msgspec import Struct

from mcphost.data import Json
from mcphost.errors import McphostError
from mcphost.files import read_bytes

_LARGEST_FILE = 2 * 2**20
_OPPOSITES = {
    "old": ("new",),
    "search": ("replace", "replacement"),
    "find": ("replace", "replacement"),
    "original": ("new", "modified", "updated", "replacement"),
}
_NOT_TEXT = {"path", "name", "file", "filename", "id", "url", "uri"}  # a pair of these is a move, and plain as it is
_PATH_KEYS = {("path",), ("file",), ("filename",), ("filepath",), ("file", "path"), ("file", "name")}
_CONTENT_KEYS = {("content",), ("contents",), ("file", "text"), ("file", "content"), ("new", "content"), ("text",)}
_WHOLE_FILE_VERBS = {"write", "create", "save", "overwrite", "put"}


class Change(Struct, frozen=True):
    """`keys` are the arguments that it stands for. With a `file`, the old text is what that file holds now."""

    keys: tuple[str, ...]
    old: str
    new: str
    file: str | None = None


def paired(table: Json) -> list[Change]:
    """The keys that pair as old and new text, such as `oldText` and `newText`."""
    texts = {key: value for key, value in table.items() if isinstance(value, str)}
    unused = {_words(key): key for key in texts}
    changes = []
    for words, old_key in list(unused.items()):
        new_words = next((other for other in _opposites(words) if other in unused), None)
        if new_words and words in unused and not _NOT_TEXT.intersection(words):
            new_key = unused.pop(new_words)
            del unused[words]
            changes.append(Change((old_key, new_key), texts[old_key], texts[new_key]))
    return changes


def whole_file(tool: str, arguments: Json) -> Change | None:
    """A write over a text file of this machine. A relative path is the server's to resolve, so it is not looked up."""
    if not _WHOLE_FILE_VERBS.intersection(_words(tool)) or _adds_to_the_file(tool, arguments):
        return None
    path_key = _only_text_key(arguments, _PATH_KEYS)
    content_key = _only_text_key(arguments, _CONTENT_KEYS)
    if not (path_key and content_key):
        return None
    old = _text_of(arguments[path_key])
    if old is None:
        return None
    return Change((content_key,), old, arguments[content_key], file=arguments[path_key])


def _words(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", name))


def _opposites(words: tuple[str, ...]) -> list[tuple[str, ...]]:
    found = []
    for at, word in enumerate(words):
        found += [(*words[:at], other, *words[at + 1 :]) for other in _OPPOSITES.get(word, ())]
    return found


def _adds_to_the_file(tool: str, arguments: Json) -> bool:
    return "append" in _words(tool) or arguments.get("mode") in ("a", "append") or bool(arguments.get("append"))


def _only_text_key(arguments: dict[str, Any], shapes: set[tuple[str, ...]]) -> str | None:
    keys = [key for key, value in arguments.items() if isinstance(value, str) and _words(key) in shapes]
    if len(keys) == 1:
        return keys[0]
    return None


def _text_of(path: str) -> str | None:
    try:
        path = os.path.expanduser(path)
        if os.path.isabs(path) and os.path.isfile(path):  # reading a pipe or a device might never end
            return read_bytes(path, _LARGEST_FILE).decode()
    except (McphostError, ValueError):
        return None
    return None

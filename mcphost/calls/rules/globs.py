"""Globs over absolute paths: `*` stops at a slash, and `**` does not."""

import re
from fnmatch import fnmatchcase

_ANY_FOLDERS = "/**"
_PARTS = re.compile(r"/\*\*(?=/|$)|\*\*|[*?/]|[^*?/]+")
_PARTS_WITH_SETS = re.compile(r"/\*\*(?=/|$)|\*\*|[*?/]|\[[^/\]]+\]|[^*?/\[]+|\[")


def has_wildcard(text: str) -> bool:
    return "*" in text or "?" in text


def matches(path: str, glob: str, *, sets: bool = False) -> bool:
    """With `sets`, `[ab]` is one of those letters. Otherwise brackets are part of a name.

    It makes one pass over the path for each part of the glob, so no path is slow to judge.
    """
    path = path.rstrip("/")
    splitter = _PARTS_WITH_SETS if sets else _PARTS
    reached = {0}  # the lengths of path that the glob so far can match
    for part in splitter.findall(glob.rstrip("/")):
        if part == _ANY_FOLDERS:
            reached = _past_whole_folders(path, reached)
        elif part in ("*", "**"):
            reached = _past_any_text(path, reached, slashes=part == "**")
        elif part == "?" or (sets and part.startswith("[") and part.endswith("]")):
            reached = {at + 1 for at in reached if not _ends_a_name(path, at) and fnmatchcase(path[at], part)}
        else:
            reached = {at + len(part) for at in reached if path.startswith(part, at)}
        if not reached:
            return False
    return len(path) in reached


def _ends_a_name(path: str, at: int) -> bool:
    return at == len(path) or path[at] == "/"


def _past_whole_folders(path: str, reached: set[int]) -> set[int]:
    starts = [at for at in reached if _ends_a_name(path, at)]
    if not starts:
        return set()
    return {at for at in range(min(starts), len(path) + 1) if _ends_a_name(path, at)}


def _past_any_text(path: str, reached: set[int], *, slashes: bool) -> set[int]:
    further = set(reached)
    for at, character in enumerate(path):
        if at in further and (slashes or character != "/"):
            further.add(at + 1)
    return further

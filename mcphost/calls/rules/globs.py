"""Globs over absolute paths: `*` stops at a slash, and `**` does not."""

import re
from fnmatch import fnmatchcase

_ANY_FOLDERS = "/**"
_PARTS = re.compile(r"/\*\*(?=/|$)|\*\*|[*?/]|[^*?/]+")
_PARTS_WITH_SETS = re.compile(r"/\*\*(?=/|$)|\*\*|[*?/]|\[[^/\]]+\]|[^*?/\[]+|\[")
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")


def alternatives(glob: str) -> set[str]:
    """`*.{pem,key}` is `*.pem`, `*.key`, and also itself, since a name may have braces."""
    found = {glob}
    braces = _BRACES.search(glob)
    if braces:
        for choice in braces[1].split(","):
            found |= alternatives(glob[: braces.start()] + choice + glob[braces.end() :])
    return found


def has_wildcard(text: str) -> bool:
    return "*" in text or "?" in text


def matches(path: str, glob: str, *, sets: bool = False) -> bool:
    """With `sets`, `[ab]` is one of those letters, or itself. Otherwise it is only itself.

    It makes one pass over the path for each part of the glob, so no path is slow to judge.
    """
    path = path.rstrip("/")
    splitter = _PARTS
    if sets:
        splitter = _PARTS_WITH_SETS
    reached = {0}  # the lengths of path that the glob so far can match
    for part in splitter.findall(glob.rstrip("/")):
        if part == _ANY_FOLDERS:
            reached = _past_whole_folders(path, reached)
        elif part in ("*", "**"):
            reached = _past_any_text(path, reached, slashes=part == "**")
        elif part == "?":
            reached = _past_one_letter(path, reached, part)
        elif sets and part.startswith("[") and part.endswith("]"):
            reached = _past_one_letter(path, reached, part) | _past_literal(path, reached, part)
        else:
            reached = _past_literal(path, reached, part)
        if not reached:
            return False
    return len(path) in reached


def _ends_a_name(path: str, at: int) -> bool:
    return at == len(path) or path[at] == "/"


def _past_literal(path: str, reached: set[int], text: str) -> set[int]:
    return {at + len(text) for at in reached if path.startswith(text, at)}


def _past_one_letter(path: str, reached: set[int], letters: str) -> set[int]:
    letters = letters.replace("[^", "[!", 1)  # a shell takes either for "none of these"
    return {at + 1 for at in reached if not _ends_a_name(path, at) and fnmatchcase(path[at], letters)}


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

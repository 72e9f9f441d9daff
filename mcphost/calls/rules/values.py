"""The values in a call's arguments, and the paths that each may name."""

import os
import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from mcphost.calls.rules import globs, paths

_PATH_NAME = re.compile(
    r"path|file|dir|folder|source|src|dest|dst|target|root|cwd|repo|new.?name|^(from|to)$", re.IGNORECASE
)
_SEARCH_NAME = re.compile("pattern|glob", re.IGNORECASE)
_PATH_START = re.compile(r"/|~|\.\.?(/|$)|file:", re.IGNORECASE)


def is_path_name(name: str) -> bool:
    return bool(_PATH_NAME.search(name)) and not _SEARCH_NAME.search(name)


class Value(Struct, frozen=True):
    """One value, with the name of the argument or field that holds it."""

    name: str
    content: Any

    @property
    def is_a_path(self) -> bool:
        """Whether it is surely meant as a path, and not as a search pattern or as text."""
        if not isinstance(self.content, str):
            return False
        if is_path_name(self.name):
            return True
        text = self.content.strip()
        return bool(_PATH_START.match(text)) and "\n" not in text and not globs.has_wildcard(text)

    @property
    def may_be_a_path(self) -> bool:
        if not isinstance(self.content, str):
            return False
        text = self.content.strip()
        is_one_line = "\n" not in text
        has_folders = "/" in text and is_one_line and not text.startswith(("http://", "https://"))
        return self.is_a_path or has_folders or text.startswith(("~", "/"))

    def readings(self) -> set[str]:
        """Those that are short enough to be opened."""
        found = paths.readings(self.content)
        return {path for path in found if len(paths.tidy(path)) <= paths.LONGEST_PATH}

    def reaches(self, folders: list[str]) -> set[str]:
        """Every name of the file that it leads to, taken as a path from any of `folders`."""
        starts = {os.path.join(folder, path) for path in self.readings() for folder in folders or ["/"]}
        return {name for start in starts for route in paths.routes(start) for name in route}


def leaves(name: str, content: Any) -> Iterator[Value]:
    """Every value at any depth."""
    if isinstance(content, list):
        for item in content:
            yield from leaves(name, item)
    elif isinstance(content, dict):
        for key, item in content.items():
            if name or "/" in key:  # a table may be keyed by path
                yield Value("", key)
            yield from leaves(key or "?", item)
    else:
        yield Value(name, content)

"""The values in a call's arguments, and the paths that each may name."""

import os
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from msgspec import Struct

from mcphost.calls.rules import globs, paths, roles
from mcphost.calls.rules.roles import Role

_PATH_START = re.compile(r"/|~|\.\.?(/|$)|file:", re.IGNORECASE)


class Value(Struct, frozen=True):
    """One value, with the name of the argument or field that holds it."""

    name: str
    content: Any

    @property
    def role(self) -> Role:
        return roles.role_of(self.name)

    @property
    def is_a_path(self) -> bool:
        """Whether it is surely meant as a path, and not as a search pattern or as text."""
        if not isinstance(self.content, str):
            return False
        if self.role in roles.PATHS:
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


class Locator:
    """Where texts lead as paths. It asks the disk once about each, however many patterns there are."""

    def __init__(self, folders: list[str]) -> None:
        self.folders = folders or ["/"]
        self.readings = cache(self._readings)
        self.folders_with = cache(self._folders_with)
        self._names_of = cache(_names_of)

    def reaches(self, text: str, folders: list[str]) -> set[str]:
        """Every name of the file that `text` leads to. A relative path starts from each of `folders`."""
        found: set[str] = set()
        for path in self.readings(text):
            if os.path.isabs(path):
                found |= self._names_of(path)
                continue
            for folder in folders:
                found |= self._names_of(os.path.join(folder, path))
        return found

    def relative_readings(self, text: str) -> list[str]:
        return [path for path in self.readings(text) if not os.path.isabs(path)]

    def _readings(self, text: str) -> set[str]:
        """Those that are short enough to be opened."""
        return {path for path in paths.readings(text) if len(paths.tidy(path)) <= paths.LONGEST_PATH}

    def _folders_with(self, text: str) -> list[str]:
        """The folders in which `text` is a file, or starts with a subfolder."""
        relative = self.relative_readings(text)
        return [folder for folder in self.folders if any(paths.starts_in(folder, path) for path in relative)]


def _names_of(path: str) -> set[str]:
    return set().union(*paths.routes(path))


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

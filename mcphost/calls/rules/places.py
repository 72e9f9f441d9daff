"""The files that a `deny` or `ask` rule guards, and whether a path gets at them."""

import os
import re
from fnmatch import fnmatchcase

from mcphost.calls.rules import globs, paths

_ANYWHERE = "/**"


def is_anchored(pattern: str) -> bool:
    return pattern.startswith(("/", "~"))


def anchored_globs(pattern: str) -> list[str]:
    """The glob as it is written, and then with each link in its fixed part followed."""
    names = paths.tidy(os.path.join("/", os.path.expanduser(pattern))).split("/")
    fixed = 0
    while fixed < len(names) and not globs.has_wildcard(names[fixed]):
        fixed += 1
    routes = paths.routes("/".join(names[:fixed]) or "/")
    return [os.path.join(start, *names[fixed:]) for route in routes for start in route]


class Place:
    """A pattern that starts with `/` or `~` is one place. Any other, such as `**/.env`, is that name in any folder."""

    def __init__(self, pattern: str) -> None:
        if pattern.endswith("/") and pattern != "/":  # a folder, with all that is in it
            pattern += "**"
        self.anchored = is_anchored(pattern)
        self.names_a_folder = "/" in pattern
        self._pattern = paths.fold(pattern)
        if self.anchored:
            self._globs = {paths.fold(glob) for glob in anchored_globs(pattern)}
        else:
            self._globs = {_in_any_folder(self._pattern)}

    def holds(self, path: str) -> bool:
        path = paths.fold(path)
        if not self.anchored and fnmatchcase(path, self._pattern):
            return True
        return any(self._matches(path, glob) for glob in self._globs)

    def lies_under(self, path: str) -> bool:
        """Whether moving or copying `path` would take the place along, to where the rule no longer names it."""
        if os.path.isfile(path):
            return False
        for glob in self._parents():
            if glob == _ANYWHERE:  # a name that is guarded in any folder stays so wherever its folder goes
                continue
            if glob.endswith("**") and not os.path.isdir(path):
                continue
            if self._matches(paths.fold(path), glob):
                return True
        return False

    def approaches(self, relative: str) -> list[str]:
        """Where a relative path leads from each folder above the place, since a server may work in any of them."""
        way_down = re.sub(r"^(\.\.?(/|$))+", "", paths.tidy(relative))
        if not way_down:
            return []
        if not self.anchored:
            return [f"/{way_down}"]
        return [os.path.join(folder, way_down) for folder in self._parents(named_below=True)]

    def _parents(self, *, named_below: bool = False) -> list[str]:
        """The globs of the folders above. With `named_below`, only those from which not just any name leads in."""
        parents = []
        for glob in self._globs:
            for slash in re.finditer("/", glob):
                if not named_below or glob[slash.end() :].strip("*/"):
                    parents.append(glob[: slash.start()] or "/")
        return parents

    def _matches(self, path: str, glob: str) -> bool:
        if "[" in glob and globs.matches(path, glob, sets=True):
            return True
        return globs.matches(path, glob)


def _in_any_folder(pattern: str) -> str:
    pattern = re.sub(r"^((\*+|\.\.?)/+)+", "", pattern)
    if "/" in pattern:  # as in any glob over text, a star here runs past slashes
        pattern = re.sub(r"\*+", "**", pattern)
    return paths.tidy(f"{_ANYWHERE}/{pattern}")

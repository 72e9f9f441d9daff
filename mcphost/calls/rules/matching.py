"""Whether a rule covers a call. In doubt, `allow` does not and `deny` and `ask` do."""

import os
import re
import unicodedata
from collections.abc import Iterator
from functools import cached_property
from pathlib import PurePath
from typing import Any

from mcphost.calls.rules import globs, paths, roles
from mcphost.calls.rules.naming import is_like, names_tool
from mcphost.calls.rules.places import Place, anchored_globs, is_anchored
from mcphost.calls.rules.roles import Role
from mcphost.calls.rules.values import Locator, Value, leaves
from mcphost.config.settings import Rule, Scalar
from mcphost.data import Json, as_text
from mcphost.schema.shape import properties, with_defaults
from mcphost.tools import Tool

_ANY_ARGUMENT = "*"
_ANY_PATH = re.compile(r"(file_?)?paths?|files?|file_?names?", re.IGNORECASE)  # keys that say nothing of a path's role
_FILE_GLOB = re.compile(r"[^\s:]*[/.][^\s:]*")


def covers(rule: Rule, tool: Tool, arguments: Json, folders: list[str] | None = None) -> bool:
    """`folders` are those from which the server may start a relative path, or None if they are not known."""
    if not names_tool(rule, tool):
        return False
    call = _Arguments(tool, arguments, folders)
    if rule.action == "allow":
        return all(call.all_match(key, patterns) for key, patterns in rule.args.items())
    return all(call.any_matches(key, patterns) for key, patterns in rule.args.items())


def may_get_around(rule: Rule, tool: Tool, arguments: Json, folders: list[str] | None = None) -> bool:
    """Whether the call names a folder above a place that the rule guards, and somewhere to take it."""
    if rule.action == "allow" or not rule.args or not names_tool(rule, tool):
        return False
    call = _Arguments(tool, arguments, folders)
    moving = {key for key, patterns in rule.args.items() if call.may_move(key, patterns)}
    if not moving:
        return False
    return all(key in moving or call.any_matches(key, patterns) for key, patterns in rule.args.items())


class _Arguments:
    """A call's arguments, as the server will understand them."""

    def __init__(self, tool: Tool, given: Json, folders: list[str] | None) -> None:
        self._tool = tool
        self._given = given
        self._server_folders = folders

    def all_match(self, key: str, patterns: list[Scalar]) -> bool:
        """The test of an `allow` rule."""
        if key not in self._filled:
            return False
        values = _elements(self._filled[key])
        return bool(values) and all(_is_allowed(value, patterns) for value in values)

    def any_matches(self, key: str, patterns: list[Scalar]) -> bool:
        """The test of a `deny` or `ask` rule."""
        for pattern in _with_alternatives(patterns):
            if any(_matches_as_text(value.content, pattern) for value in self._values(key)):
                return True
            if not isinstance(pattern, str):
                continue
            place = Place(pattern)
            if any(self._leads_into(value, place, key) for value in self._paths_for(key, pattern)):
                return True
        return False

    def may_move(self, key: str, patterns: list[Scalar]) -> bool:
        """Whether a folder above one of these places comes with somewhere to take it."""
        for pattern in _with_alternatives(patterns):
            if not isinstance(pattern, str):
                continue
            place = Place(pattern)
            for value in filter(_can_be_moved, self._paths_for(key, pattern)):
                above = filter(place.lies_under, self._destinations(value, place))
                if any(self._has_a_way_out(value, folder) for folder in above):
                    return True
        return False

    def _has_a_way_out(self, moved: Value, folder: str) -> bool:
        for other in self._leaves:
            if other == moved or not isinstance(other.content, str):
                continue
            # Even inside the folder, a copy or an archive is no longer where the rule looks.
            if other.role in (Role.DESTINATION, Role.NAME):
                return True
            if _can_be_moved(other) and not self._stays_inside(other, folder):
                return True
        return False

    def _stays_inside(self, value: Value, folder: str) -> bool:
        if self._server_folders is None and self._locator.relative_readings(value.content):
            return False
        reached = self._locator.reaches(value.content, self._working_folders or self._locator.folders)
        return all(PurePath(path).is_relative_to(folder) for path in reached)

    @cached_property
    def _working_folders(self) -> list[str]:
        named = [value.content for value in self._paths if value.role is Role.WORKING_FOLDER]
        return [folder for folder in named if os.path.isabs(folder)]

    @cached_property
    def _leaves(self) -> list[Value]:
        """Each once, since the rows of a table repeat their values."""
        distinct = {(value.name, repr(value.content)): value for value in leaves("", self._filled)}
        return list(distinct.values())

    @cached_property
    def _paths(self) -> list[Value]:
        return [value for value in self._leaves if value.is_a_path]

    @cached_property
    def _filled(self) -> Json:
        return with_defaults(self._given, self._tool.schema)

    @cached_property
    def _locator(self) -> Locator:
        """A relative path may also start from a folder that the call itself names, such as a repository."""
        known = Locator(self._server_folders or [])
        folders = set(known.folders)
        for value in self._paths:
            if value.role is not Role.TEXT:
                reached = known.reaches(value.content, known.folders_with(value.content))
                folders.update(filter(os.path.isdir, reached))
        return Locator(sorted(folders))

    def _values(self, key: str) -> list[Value]:
        if key == _ANY_ARGUMENT:
            return self._leaves
        given = _elements(self._filled.get(key, []))
        return [Value(key, content) for content in given if content is not None]

    def _paths_for(self, key: str, pattern: str) -> list[Value]:
        """The values to hold against `pattern` as paths."""
        describes_a_path = is_anchored(pattern) or _FILE_GLOB.fullmatch(pattern) or pattern.startswith("**/")
        values = self._values(key)
        if _ANY_PATH.fullmatch(key) and key not in properties(self._tool.schema):
            values += self._paths  # this tool calls its path something else, such as `paths` or `source`
        return [value for value in values if describes_a_path or value.role in roles.PATHS]

    def _leads_into(self, value: Value, place: Place, key: str) -> bool:
        is_named = value.name == key
        if not isinstance(value.content, str):
            return is_named and place.anchored
        if value.role is Role.TEXT and not is_named:
            return any(map(place.holds, self._locator.reaches(value.content, [])))
        if not (is_named or value.may_be_a_path):
            # Plain words count only where there is such a file, or the rule would stop every call that carries text.
            reached = self._locator.reaches(value.content, self._locator.folders_with(value.content))
            return any(os.path.lexists(path) and place.holds(path) for path in reached)
        is_relative = not any(map(os.path.isabs, self._locator.readings(value.content)))
        is_on_another_machine = value.is_a_path and self._server_folders is None
        if place.anchored and is_relative and (is_named or is_on_another_machine):
            return True
        return any(map(place.holds, self._destinations(value, place)))

    def _destinations(self, value: Value, place: Place) -> set[str]:
        found = self._locator.reaches(value.content, self._starts(value, place))
        for path in self._locator.relative_readings(value.content):
            found.update(place.approaches(path))
        return found

    def _starts(self, value: Value, place: Place) -> list[str]:
        """The folders to join a value to. `release/*` must not match a branch by the name of the working folder."""
        if place.anchored:
            return self._locator.folders
        folders = self._locator.folders_with(value.content)
        is_a_new_file = not folders and value.role in (Role.FILE, Role.DESTINATION)
        if is_a_new_file and place.names_a_folder:
            return self._locator.folders
        return folders


def _can_be_moved(value: Value) -> bool:
    return value.is_a_path and value.role not in (Role.TEXT, Role.WORKING_FOLDER)


def _with_alternatives(patterns: list[Scalar]) -> Iterator[Scalar]:
    for pattern in patterns:
        if isinstance(pattern, str):
            yield from globs.alternatives(pattern)
        else:
            yield pattern


def _is_allowed(value: Any, patterns: list[Scalar]) -> bool:
    for pattern in patterns:
        if isinstance(pattern, str) and is_anchored(pattern):
            if _stays_within(value, pattern):
                return True
        elif value == pattern and isinstance(value, bool) == isinstance(pattern, bool):
            return True
    return False


def _stays_within(value: Any, pattern: str) -> bool:
    """Only a plain absolute path can be allowed, and only if it ends up inside whichever way it is followed."""
    if not isinstance(value, str) or not (value.startswith(("/", "~/")) or value == "~"):
        return False
    if "\0" in value or len(value) > paths.LONGEST_PATH or value != value.strip():  # some servers trim a path
        return False
    glob = anchored_globs(pattern)[-1]
    return all(globs.matches(route[-1], glob) for route in paths.routes(os.path.expanduser(value)))


def _matches_as_text(value: Any, pattern: Scalar) -> bool:
    if isinstance(pattern, str) and is_anchored(pattern):
        return False
    if isinstance(value, dict | list) or value == pattern:
        return True
    text = unicodedata.normalize("NFC", as_text(value))
    glob = unicodedata.normalize("NFC", as_text(pattern))
    return is_like(text, glob) or is_like(text.strip(), glob)


def _elements(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    return [value]

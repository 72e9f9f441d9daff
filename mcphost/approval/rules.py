"""Whether a rule covers a call. In doubt, `allow` does not and `deny` and `ask` do."""

import os
import re
import sys
import unicodedata
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

from mcphost.config.settings import Rule, Scalar
from mcphost.messages import Tool
from mcphost.util.data import Json, as_text
from mcphost.util.schema import defaults

_PATH_NAME = re.compile(r"path|file|dir|folder|source|src|dest|dst|target|root|cwd|repo|^(from|to)$", re.IGNORECASE)
_LONGEST_PATH = 4096


def names(rule: Rule, server: str, tool: str | None = None) -> bool:
    """Whether the rule is about this server and tool, whatever the arguments."""
    in_scope = rule.servers is None or server in rule.servers
    return in_scope and _glob(server, rule.server) and (tool is None or _glob(tool, rule.tool))


def covers(rule: Rule, tool: Tool, arguments: Json) -> bool:
    if not names(rule, tool.server, tool.name):
        return False
    if rule.args:  # the server will use its default for an argument that is left out
        arguments = arguments | {
            key: value for key, value in defaults(tool.schema).items() if arguments.get(key) is None
        }
    test = _allows if rule.action == "allow" else _stops
    return all(test(key, patterns, arguments) for key, patterns in rule.args.items())


def _allows(key: str, patterns: list[Scalar], arguments: Json) -> bool:
    def allowed(value: Any, pattern: Scalar) -> bool:
        if not _is_path(pattern):
            return bool(value == pattern) and isinstance(value, bool) == isinstance(pattern, bool)
        places = _places(value)
        return places is not None and all(_inside(place, _resolved(str(pattern))) for place in places)

    values = _elements(arguments[key]) if key in arguments else []
    return bool(values) and all(any(allowed(value, pattern) for pattern in patterns) for value in values)


def _stops(key: str, patterns: list[Scalar], arguments: Json) -> bool:
    def stopped(name: str, value: Any, pattern: Scalar) -> bool:
        if not _is_path(pattern):
            unjudged = isinstance(value, dict | list)
            return unjudged or value == pattern or _glob(as_text(value), as_text(pattern))
        if (places := _places(value)) is None:
            return key != "*" or _may_be_path(name, value)
        # A link inside a denied folder is denied, wherever it leads.
        places.add(os.path.normpath(_absolute(value)))
        forms = {_resolved(str(pattern)), os.path.normpath(os.path.expanduser(str(pattern)))}
        return any(_inside(_folded(place), _folded(form)) for place in places for form in forms)

    if key == "*":
        values = list(_leaves("", arguments))
    else:
        values = [(key, value) for value in _elements(arguments.get(key, [])) if value is not None]
    return any(stopped(name, value, pattern) for name, value in values for pattern in patterns)


def _glob(text: str, pattern: str) -> bool:
    return text == pattern or fnmatchcase(text, pattern)


def _elements(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, item in value.items():
            if name or "/" in key:
                yield "", key  # a table may be keyed by path
            yield from _leaves(key or "?", item)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(name, item)
    else:
        yield name, value


def _is_path(pattern: Scalar) -> bool:
    return isinstance(pattern, str) and pattern.startswith(("/", "~"))


def _may_be_path(name: str, value: Any) -> bool:
    """Under the key "*", prose is not a relative path, or the rule would stop every call that carries text."""
    if not isinstance(value, str):
        return False
    shaped = value.strip().lower().startswith((".", "~", "/", "file:")) or bool(
        re.fullmatch(r"(?!https?://)[^\s/]*/\S*", value.strip())
    )
    return bool(_PATH_NAME.search(name)) or shaped


def _absolute(value: str) -> str:
    return "/" + os.path.expanduser(value).lstrip("/")


def _places(value: Any) -> set[str] | None:
    """Where a path leads, or None if that cannot be judged.

    After a link, the kernel and a server that tidies the text first disagree about "..", so both readings count.
    """
    if not isinstance(value, str) or not (value.startswith(("/", "~/")) or value == "~"):
        return None
    if "\0" in value or len(value) > _LONGEST_PATH or value != value.strip():  # some servers trim a path
        return None
    path = _absolute(value)
    return {os.path.realpath(path), os.path.realpath(os.path.normpath(path))}


def _resolved(pattern: str) -> str:
    """`pattern` with the links in its fixed part resolved, as they are in the values it is compared with."""
    parts = _absolute(pattern).split("/")
    fixed = next((index for index, part in enumerate(parts) if "*" in part or "?" in part), len(parts))
    return os.path.join(os.path.realpath("/".join(parts[:fixed]) or "/"), *parts[fixed:])


def _folded(path: str) -> str:
    """macOS takes another letter case or Unicode form for the same file."""
    return unicodedata.normalize("NFC", path).casefold() if sys.platform == "darwin" else path


def _inside(path: str, pattern: str) -> bool:
    """`*` stops at a slash and `**` does not. One pass for each part of the pattern, so no path is slow to judge."""
    path, reached = path.rstrip("/"), {0}  # the lengths of path that the pattern so far can match
    for part in re.findall(r"/\*\*(?=/|$)|\*\*|[*?/]|[^*?/]+", pattern.rstrip("/")):
        if part == "/**":  # any number of whole folders, none too
            reached = {at for at in reached if path[at : at + 1] in ("/", "")}
            reached = {
                at for at in range(min(reached, default=len(path) + 1), len(path) + 1) if path[at : at + 1] in ("/", "")
            }
        elif part in ("*", "**"):
            for at, char in enumerate(path):
                if at in reached and (char != "/" or part == "**"):
                    reached.add(at + 1)
        elif part == "?":
            reached = {at + 1 for at in reached if path[at : at + 1] not in ("/", "")}
        else:
            reached = {at + len(part) for at in reached if path.startswith(part, at)}
    return len(path) in reached

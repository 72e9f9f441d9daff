"""VS Code's sandbox in our words. There a server reads all but what is denied, and here only what is named."""

import os
import re
from typing import Any

from mcphost.config.dialects.dialect import START_FOLDER, Dialect, Entry, as_names, as_table, literal
from mcphost.config.dialects.references import rewrite
from mcphost.config.hosts import Target
from mcphost.config.sandbox import is_inside
from mcphost.data import Json


class _NotExpressibleError(Exception):
    """A rule takes a part out of what another allows."""


def carry_over(entry: Entry, dialect: Dialect) -> None:
    """Where that would give the server more than it had, it is also disabled."""
    own = as_table(rewrite(entry.written.get("sandbox"), entry, dialect))
    for_all = as_table(rewrite(dialect.data.get("sandbox"), entry, dialect))  # of these, only the denials count
    workspace = literal(dialect.project(entry) or "") or START_FOLDER
    write = [_from(workspace, path) for path in _list(own, "filesystem", "allowWrite")]
    read = []
    if dialect.project(entry) and workspace not in write:
        read = [workspace]
    hosts = _list(own, "network", "allowedDomains")
    entry.server["sandbox"] = _without_empty({"read": read, "write": write, "network": hosts}) or True
    dialect.import_notes.append(f"{entry.name}: in its sandbox it reads only what the entry names, unlike in VS Code")
    try:
        for rules in (own, for_all):
            _require_apart(read + write, [_from(workspace, path) for path in _list(rules, "filesystem", "denyRead")])
            _require_apart(write, [_from(workspace, path) for path in _list(rules, "filesystem", "denyWrite")])
            _require_other_hosts(hosts, _list(rules, "network", "deniedDomains"))
    except _NotExpressibleError as denied:
        entry.server["disabled"] = True
        dialect.notes.append(
            f"{entry.name}: disabled, because its sandbox here would allow {denied}, which VS Code denies"
        )


def _list(rules: Json, section: str, key: str) -> list[str]:
    return as_names(as_table(rules.get(section)).get(key))


def _without_empty(table: dict[str, Any]) -> Json:
    return {key: value for key, value in table.items() if value}


def _from(workspace: str, path: str) -> str:
    if path.startswith(("/", "~", "$")):
        return path
    return os.path.normpath(os.path.join(workspace, path))


def _require_apart(allowed: list[str], denied: list[str]) -> None:
    for path in denied:
        for folder in map(_fixed_part, allowed):
            if is_inside(_fixed_part(path), folder) or is_inside(folder, _fixed_part(path)):
                raise _NotExpressibleError(path)


def _fixed_part(path: str) -> str:
    """The folder that surely holds it. The working folder could be any, as could a variable that is not set."""
    expanded = os.path.expandvars(os.path.expanduser(path.replace(START_FOLDER, "*")))
    fixed, *open_part = re.split(r"[*?\[$]", expanded)
    if open_part:
        fixed = os.path.dirname(fixed)
    return os.path.realpath(fixed or "/")


def _require_other_hosts(allowed: list[str], denied: list[str]) -> None:
    for written in denied:
        for host in allowed:
            if _may_meet(host, written):
                raise _NotExpressibleError(written)


def _may_meet(one: str, other: str) -> bool:
    try:
        first, second = Target.parse(one), Target.parse(other)
    except ValueError:
        return True
    return first.covers(second) or second.covers(first)

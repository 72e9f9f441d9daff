"""Whether a call stays inside one folder. Where that is not sure, it does not."""

import os
import re
from pathlib import PurePath

from mcphost.calls.rules import paths
from mcphost.calls.rules.roles import Role
from mcphost.calls.rules.values import Value, leaves
from mcphost.config.launch import Launch
from mcphost.data import Json
from mcphost.platform import working_folder
from mcphost.schema.shape import with_defaults
from mcphost.tools import Tool

_PROGRAM = re.compile(
    r"command|cmd|script(?!ion)|shell|sql|(?<![a-z])code$|^argv?s?$"
    r"|function|expression|program|statement|query|queries|(^|_)(patch|diff)$",
    re.IGNORECASE,
)
_SEARCH = re.compile(r"pattern|glob", re.IGNORECASE)
_LEAVES_ITS_FOLDER = re.compile(r"(^|[{,])\s*[/~]|\.\.")
_FILE_NAME = re.compile(r"[^:@\n.]*(\.[\w-]+)*\.[A-Za-z]\w*")  # report.txt or .bashrc, under whatever key
_MAY_BE_EXPANDED = re.compile(r"[*?{\\\n]")


def folder_to_offer(tool: Tool, launch: Launch, arguments: Json) -> str | None:
    """The working folder if it holds all of the call's paths, or else the nearest folder that does."""
    places = _places(tool, launch, arguments)
    if not places:
        return None
    nearest = os.path.commonpath([_folder_of(place) for place in places])
    for folder in (working_folder() or nearest, nearest):
        if _all_under(places, folder) and not _holds_the_home_folder(folder):
            return folder
    return None


def stays_under(folder: str, tool: Tool, launch: Launch, arguments: Json) -> bool:
    """False for a call that has no paths."""
    places = _places(tool, launch, arguments)
    return bool(places) and _all_under(places, folder)


def _places(tool: Tool, launch: Launch, arguments: Json) -> set[str]:
    """Everywhere that the call's paths lead. Empty if any of them cannot be followed surely."""
    if launch.settings.url:  # its paths and links are those of another machine
        return set()
    places: set[str] = set()
    for value in leaves("", with_defaults(arguments, tool.schema)):
        if not isinstance(value.content, str):
            continue
        if _may_lead_anywhere(value):
            return set()
        if not _may_name_a_file(value):
            continue
        reached = _ends_of(value.content)
        if not reached:
            return set()
        places |= reached
    return places


def _may_name_a_file(value: Value) -> bool:
    if value.role is Role.TEXT:
        return False
    return value.may_be_a_path or bool(_FILE_NAME.fullmatch(value.content))


def _may_lead_anywhere(value: Value) -> bool:
    """A program, a query or a patch can name any file, and a search pattern can climb out of its folder."""
    if value.role is not Role.FILE and _PROGRAM.search(value.name):
        return True
    return bool(_SEARCH.search(value.name) and _LEAVES_ITS_FOLDER.search(value.content))


def _ends_of(path: str) -> set[str]:
    """Empty unless it is a plain absolute path, since a server does not say how it reads any other."""
    if not os.path.isabs(path) or len(path) > paths.LONGEST_PATH:
        return set()
    if paths.readings(path) != {path} or _MAY_BE_EXPANDED.search(path):
        return set()
    routes = paths.routes(path)
    if any(len(route) > paths.MOST_LINKS for route in routes):
        return set()
    ends = {route[-1] for route in routes}
    # To move or delete a link acts on the link itself, and not on what it leads to.
    parent, name = os.path.split(path.rstrip("/"))
    for route in paths.routes(parent or "/"):
        ends.add(paths.tidy(os.path.join(route[-1], name)))
    return ends


def _all_under(places: set[str], folder: str) -> bool:
    return all(PurePath(place).is_relative_to(folder) for place in places)


def _folder_of(place: str) -> str:
    if os.path.isdir(place):
        return place
    return os.path.dirname(place)


def _holds_the_home_folder(folder: str) -> bool:
    home = os.path.realpath(os.path.expanduser("~"))
    return PurePath(paths.fold(home)).is_relative_to(paths.fold(folder))

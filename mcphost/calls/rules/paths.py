"""Where a path may lead, once a server has tidied it and the system has followed its links."""

import os
import re
import unicodedata
from urllib.parse import unquote

from mcphost.config.launch import Launch

LONGEST_PATH = 4096
MOST_LINKS = 40  # as many as Linux follows
_ALSO_WRITTEN_OTHERWISE = re.compile(r"[^\x00-\x7f]|[K;`]")  # Unicode has a second form of these three too
_FILE_URI = re.compile(r"file:(?://[^/]*)?", re.IGNORECASE)


def fold(path: str) -> str:
    """One form for all the spellings that some disk or server takes for the same name."""
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", path).casefold())


def tidy(path: str) -> str:
    """Without `.`, `..` and spare slashes."""
    tidied = os.path.normpath(path)
    if tidied.startswith("//"):  # POSIX lets exactly two mean something else, and no system in use does
        return tidied[1:]
    return tidied


def readings(text: str) -> set[str]:
    """The paths that a server might take `text` for."""
    trimmed = text.partition("\0")[0].strip().strip("\"'")
    found = {text.partition("\0")[0], trimmed, os.path.expandvars(trimmed)}
    uri = _FILE_URI.match(trimmed)
    if uri:
        path = trimmed[uri.end() :]
        found |= {path, unquote(path), unquote(re.split("[?#]", path)[0])}
    return found | {os.path.expanduser(path) for path in found}


def routes(path: str) -> list[list[str]]:
    """Each way in which an absolute path can be followed: its names before and after each link, in order.

    After a link, the system and a server that tidies the text first disagree about "..", so both ways count.
    """
    spellings = {path, tidy(path)}
    return [_follow(spelling) for spelling in spellings if len(spelling) <= LONGEST_PATH]


def starts_in(folder: str, relative: str) -> bool:
    """Whether the first name of a relative path is on the disk in `folder`."""
    first_names = {spelling.partition("/")[0] for spelling in (relative, tidy(relative)) if relative}
    return any(os.path.lexists(_entry(folder, name)) for name in first_names)


def _follow(path: str) -> list[str]:
    route = [tidy(path)]
    reached = "/"
    left = path.split("/")[::-1]
    while left and len(route) <= MOST_LINKS:
        name = left.pop()
        if name in ("", ".", ".."):
            reached = tidy(os.path.join(reached, name))
            continue
        entry = _entry(reached, name)
        try:
            target = os.readlink(entry)
        except (OSError, ValueError):
            reached = entry
            continue
        route.append(tidy(os.path.join(entry, *filter(None, reversed(left)))))
        left += target.split("/")[::-1]
        if target.startswith("/"):
            reached = "/"
    return [*route, reached]


def _entry(folder: str, name: str) -> str:
    """The path of `name` in `folder`. Where it is missing, some servers take the same name in another Unicode form."""
    path = os.path.join(folder, name)
    if not _ALSO_WRITTEN_OTHERWISE.search(name) or os.path.lexists(path):
        return path
    try:
        entries = os.listdir(folder)
    except (OSError, ValueError):
        return path
    wanted = unicodedata.normalize("NFC", name)
    for entry in entries:
        if unicodedata.normalize("NFC", entry) == wanted:
            return os.path.join(folder, entry)
    return path


def starting_folders(launch: Launch) -> list[str] | None:
    """Where a server may start a relative path from. None for a remote server, whose folders nobody here knows."""
    settings = launch.settings
    if settings.url:
        return None
    words = [*settings.args, *settings.env.values()]
    pieces = [piece for word in words for piece in re.split("[=:,]", word)]  # as in --root=/a, or Docker's /a:/b
    folders = {launch.folder}
    for word in {*words, *pieces, *settings.roots}:
        for reading in readings(word):
            folders.add(tidy(os.path.join(launch.folder, reading)))
    return sorted(filter(os.path.isdir, folders))

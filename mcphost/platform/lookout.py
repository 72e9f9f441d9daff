"""Noticing that a place which a sandbox guards has been made or replaced from outside, which opens it in the sandbox.

mcphost may be suspended or busy meanwhile, so this also runs as a script, which then kills the sandbox. It imports only
the standard library. Its arguments are the sandbox's process group, then a descriptor or `-` and a path for each place.
"""

import os
import select
import signal
import stat
import sys

PLACEHOLDER_MODE = stat.S_ISVTX | 0o700  # no folder of the user's has it, so one that a power cut left is known again
MISSING = "-"
_SECONDS = 0.1

Places = dict[str, int | None]
"""Each path, with a descriptor of what was there when the sandbox was made. None if nothing was."""


def is_placeholder(path: str) -> bool:
    """One that the user has put something in is theirs."""
    try:
        mode = os.lstat(path).st_mode & ~stat.S_ISGID
        return mode == stat.S_IFDIR | PLACEHOLDER_MODE and not os.listdir(path)
    except OSError:
        return False


def first_changed(places: Places) -> str | None:
    for place, descriptor in places.items():
        if descriptor is None and _has_been_made(place):
            return place
        if descriptor is not None and not _is_still_there(place, descriptor):
            return place
    return None


def _has_been_made(place: str) -> bool:
    # Another sandbox's placeholder may go between two looks, so it must exist both before and after.
    return os.path.lexists(place) and not is_placeholder(place) and os.path.lexists(place)


def _is_still_there(place: str, descriptor: int) -> bool:
    try:
        return os.path.samestat(os.lstat(place), os.fstat(descriptor))
    except OSError:
        return False


def _keep_watch(group: int, places: Places) -> None:
    """Until its input ends. Raises ProcessLookupError once the group is gone, whose id may then be given to another."""
    while not first_changed(places):
        has_ended, _, _ = select.select([sys.stdin], [], [], _SECONDS)
        if has_ended:
            return
        os.killpg(group, 0)
    os.killpg(group, signal.SIGKILL)


def main(words: list[str]) -> None:
    group, *pairs = words
    places: Places = {}
    for descriptor, place in zip(pairs[::2], pairs[1::2], strict=True):
        places[place] = None
        if descriptor != MISSING:
            places[place] = int(descriptor)
    _keep_watch(int(group), places)


if __name__ == "__main__":
    main(sys.argv[1:])

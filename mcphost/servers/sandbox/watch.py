"""Noticing that a hidden place has been made or replaced from outside, which uncovers it in the sandbox."""

import os

from mcphost.platform.bubblewrap import keep_identity
from mcphost.platform.placeholders import is_placeholder


class Watch:
    def __init__(self) -> None:
        self._covered: dict[str, int] = {}
        self._missing: list[str] = []

    def add(self, place: str, *, is_covered: bool) -> None:
        if is_covered:
            self._covered[place] = keep_identity(place)
        else:
            self._missing.append(place)

    def uncovered(self) -> str | None:
        for place, descriptor in self._covered.items():
            if not _is_still_there(place, descriptor):
                return place
        for place in self._missing:
            # Another sandbox's placeholder may go between two looks, so it must exist both before and after.
            if os.path.lexists(place) and not is_placeholder(place) and os.path.lexists(place):
                return place
        return None

    def close(self) -> None:
        while self._covered:
            os.close(self._covered.popitem()[1])
        self._missing = []


def _is_still_there(place: str, descriptor: int) -> bool:
    try:
        return os.path.samestat(os.lstat(place), os.fstat(descriptor))
    except OSError:
        return False

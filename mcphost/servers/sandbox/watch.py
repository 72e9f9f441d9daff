"""Watching the places that a sandbox guards, both on request and from a process of its own."""

import os
import subprocess
import sys

from mcphost.platform import lookout
from mcphost.platform.bubblewrap import keep_identity


class Watch:
    def __init__(self) -> None:
        self._places: lookout.Places = {}
        self._lookout: subprocess.Popen[bytes] | None = None

    def add(self, place: str, *, is_covered: bool) -> None:
        if place in self._places:
            return
        self._places[place] = None
        if is_covered:
            self._places[place] = keep_identity(place)

    def start(self, group: int) -> None:
        """From now on a change kills that process group, also while this process is suspended. Raises OSError."""
        if not self._places:
            return
        words = [str(group)]
        for place, descriptor in self._places.items():
            if descriptor is None:
                words += [lookout.MISSING, place]
            else:
                words += [str(descriptor), place]
        self._lookout = subprocess.Popen(
            [sys.executable, "-I", "-S", lookout.__file__, *words],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=self._descriptors(),
            cwd="/",
            start_new_session=True,  # out of the reach of Ctrl-Z
        )

    def uncovered(self) -> str | None:
        return lookout.first_changed(self._places)

    def close(self) -> None:
        if self._lookout:
            with self._lookout:
                self._lookout.kill()
            self._lookout = None
        for descriptor in self._descriptors():
            os.close(descriptor)
        self._places = {}

    def _descriptors(self) -> list[int]:
        return [descriptor for descriptor in self._places.values() if descriptor is not None]

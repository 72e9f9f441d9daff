"""A keeper outlives the command that read the config. Its sandbox must not outlive what the config said."""

import asyncio
import os
from collections.abc import Callable
from pathlib import Path

from mcphost.config import inputs
from mcphost.config.file import ConfigFile
from mcphost.errors import McphostError

_SECONDS = 0.25


class ConfigWatch:
    def __init__(self, server: str, files: list[str]) -> None:
        self._server = server
        self._files = files
        self._stamps = self._read_stamps()
        self._terms = self._read_terms()

    async def run(self, on_change: Callable[[], None]) -> None:
        while not self._has_changed():
            await asyncio.sleep(_SECONDS)
        on_change()

    def _has_changed(self) -> bool:
        stamps = self._read_stamps()
        if stamps == self._stamps:
            return False
        self._stamps = stamps
        return self._read_terms() != self._terms

    def _read_stamps(self) -> list[tuple[int, int] | None]:
        return [_stamp(file) for file in self._files]

    def _read_terms(self) -> list[object] | None:
        """The `deny` rules, the inputs and this server's sandbox, as they are written. None if they cannot be read."""
        terms: list[object] = []
        for file in filter(os.path.isfile, self._files):
            try:
                parsed = ConfigFile(Path(file))
            except McphostError:
                return None
            settings = parsed.settings
            terms += inputs.as_written(parsed)
            terms += settings.approval.deny
            for profile in settings.profiles.values():
                terms += profile.deny
            if self._server in settings.servers:
                terms.append(settings.servers[self._server].sandbox)
        return terms


def _stamp(file: str) -> tuple[int, int] | None:
    try:
        found = os.stat(file)
    except OSError:
        return None
    return found.st_ctime_ns, found.st_size

"""A keeper outlives the command that read the config. It must not go on with less of a sandbox than the config says."""

import asyncio
import os
from collections.abc import AsyncIterator
from pathlib import Path

from mcphost.config import inputs
from mcphost.config.file import ConfigFile
from mcphost.config.launch import Launch
from mcphost.errors import McphostError

_SECONDS = 0.25


async def wait_until_stale(launch: Launch) -> None:
    if launch.sandbox:
        await _wait_for_other_terms(launch.name, launch.sandbox.config_files)
    else:
        await _wait_for_a_sandbox(launch.name, os.fsdecode(launch.source))


async def _wait_for_other_terms(server: str, files: list[str]) -> None:
    terms = _read_terms(server, files)
    async for _ in _possible_changes(files):
        if _read_terms(server, files) != terms:
            return


async def _wait_for_a_sandbox(server: str, file: str) -> None:
    async for _ in _possible_changes([file]):
        if _has_a_sandbox(server, file):
            return


async def _possible_changes(files: list[str]) -> AsyncIterator[None]:
    """The first look always counts, since a file may have changed while the keeper started."""
    last_stamps = None
    while True:
        await asyncio.sleep(_SECONDS)
        stamps = [_stamp(file) for file in files]
        if stamps != last_stamps:
            last_stamps = stamps
            yield


def _has_a_sandbox(server: str, file: str) -> bool:
    """A file that is half written must not cost a server its state."""
    if not os.path.isfile(file):
        return False
    try:
        servers = ConfigFile(Path(file)).settings.servers
    except McphostError:
        return False
    return server in servers and bool(servers[server].sandbox)


def _read_terms(server: str, files: list[str]) -> list[object] | None:
    """The `deny` rules, the inputs and this server's sandbox, as they are written. None if they cannot be read."""
    terms: list[object] = []
    for file in filter(os.path.isfile, files):
        try:
            parsed = ConfigFile(Path(file))
        except McphostError:
            return None
        settings = parsed.settings
        terms += inputs.as_written(parsed)
        terms += settings.approval.deny
        for profile in settings.profiles.values():
            terms += profile.deny
        if server in settings.servers:
            terms.append(settings.servers[server].sandbox)
    return terms


def _stamp(file: str) -> tuple[int, int] | None:
    try:
        found = os.stat(file)
    except OSError:
        return None
    return found.st_ctime_ns, found.st_size

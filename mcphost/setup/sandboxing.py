"""Giving a new entry a sandbox."""

import os
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct, structs

from mcphost.config.hosts import Hosts
from mcphost.config.sandbox import as_table
from mcphost.config.settings import SandboxSettings, ServerSettings
from mcphost.errors import UsageError
from mcphost.servers.sandbox import why_unavailable

WHOLE_NETWORK = "*"
_CONTAINER_TOOLS = ("docker", "podman")  # they confine their own, and need a daemon that no sandbox reaches


class Reach(Struct, frozen=True):
    """What a server is to be allowed, as it was typed. `network` holds hosts, or `*` for all."""

    read: Sequence[str] = ()
    write: Sequence[str] = ()
    network: Sequence[str] = ()


def is_worth_offering(settings: ServerSettings) -> bool:
    if not settings.command or settings.sandbox or os.path.basename(settings.command) in _CONTAINER_TOOLS:
        return False
    return why_unavailable() is None


def folders_in_arguments(settings: ServerSettings) -> list[str]:
    """As they are written. The home folder and those above it are left out, since with them little is kept safe."""
    folders = []
    for word in settings.args:
        path = word
        if word.startswith("-"):
            path = word.partition("=")[2]
        if path and not path.startswith(("/", "~", "$")) and settings.cwd:
            path = os.path.join(settings.cwd, path)
        place = os.path.realpath(os.path.expandvars(os.path.expanduser(path)))
        if path and os.path.isdir(place) and not Path.home().resolve().is_relative_to(place):
            folders.append(path)
    return list(dict.fromkeys(folders))


def check_hosts(hosts: Sequence[str]) -> None:
    try:
        Hosts(host for host in hosts if host != WHOLE_NETWORK)
    except ValueError as error:
        raise UsageError(f"{error}. For the whole network, write '*'.") from None


def with_sandbox(name: str, settings: ServerSettings, reach: Reach, *, portable: bool) -> ServerSettings:
    """`reach` adds to any sandbox that the entry came with. A `portable` one keeps its paths relative."""
    if not settings.command:
        raise UsageError(f"A sandbox is for a command, but '{name}' is a URL. Leave out the sandbox's options.")
    check_hosts(reach.network)
    had = as_table(settings.sandbox)
    read = [*had.read, *(_as_written(path, portable=portable) for path in reach.read)]
    write = [*had.write, *(_as_written(path, portable=portable) for path in reach.write)]
    table = SandboxSettings(read, write, _network(had.network, reach.network))
    if table == SandboxSettings():
        return structs.replace(settings, sandbox=True)
    return structs.replace(settings, sandbox=table)


def _network(had: bool | list[str], more: Sequence[str]) -> bool | list[str]:
    if had is True or WHOLE_NETWORK in more:
        return True
    return [*(had or []), *more] or False


def _as_written(path: str, *, portable: bool) -> str:
    """In the config, a relative path would start at that file."""
    if not path.strip():
        raise UsageError("A path for the sandbox is empty. Name a file or a folder.")
    if path.startswith(("~", "$")):
        return path
    whole = Path(os.path.abspath(path))
    if portable and whole.is_relative_to(Path.cwd()):
        return str(whole.relative_to(Path.cwd()))
    return str(whole)

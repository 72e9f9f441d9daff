"""What a server offered when it last ran, so that a model can be told of its tools without starting it."""

import os
import shutil
import stat
import time
from collections.abc import Collection
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import TypeVar

import msgspec
from msgspec import Struct, structs

from mcphost import __version__, platform
from mcphost.config.folder import possible_paths
from mcphost.config.launch import Launch
from mcphost.data import Json, digest, dumps
from mcphost.errors import StoreError, UnavailableError
from mcphost.servers.keeper.connection import socket_path
from mcphost.servers.keeper.control import status_file
from mcphost.store.memory import Kind, Memory

LONGEST_SECONDS = 24 * 3600
# Every server inherits these, and they decide which programs and which settings it finds.
_PLACES = ("PATH", "HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME")


class _Entry(Struct, frozen=True, kw_only=True):
    written: float
    expires: float


class Listing(_Entry, frozen=True, kw_only=True):
    """What every start learns."""

    tools: list[Json]
    instructions: str | None


class Survey(_Entry, frozen=True, kw_only=True):
    """What takes further requests to learn, which a direct call does not wait for."""

    has_resources: bool
    prompts: list[Json]


_E = TypeVar("_E", bound=_Entry)


class Remembered:
    """It is tied to one launch as its files are now, and to the login that is in use.

    It is also tied to the `capabilities` that this run declares, since a server may offer other tools without them.

    A server that a keeper already holds may run older files, or have gained tools from earlier calls. It is always
    asked, which is quick, and what it says is not kept.
    """

    def __init__(self, launch: Launch, capabilities: Collection[str], memory: Memory) -> None:
        self._memory = memory
        self._key: str | None = None  # none for a server that is kept alive
        if not _is_kept_alive(launch):
            self._key = digest(_identity(launch, memory), sorted(capabilities))

    def listing(self) -> Listing | None:
        return self._read("listing", Listing)

    def survey(self) -> Survey | None:
        return self._read("survey", Survey)

    def keep_listing(self, tools: list[Json], instructions: str | None, seconds: float) -> None:
        now = time.time()
        self._write("listing", Listing(written=now, expires=now + seconds, tools=tools, instructions=instructions))

    def keep_survey(self, prompts: list[Json], seconds: float, *, has_resources: bool) -> None:
        now = time.time()
        self._write("survey", Survey(written=now, expires=now + seconds, has_resources=has_resources, prompts=prompts))

    def _read(self, kind: Kind, shape: type[_E]) -> _E | None:
        if self._key is None:
            return None
        try:
            entry = msgspec.json.decode(self._memory.get(kind, self._key) or "", type=shape)
        except msgspec.DecodeError:
            return None
        if entry.written <= time.time() < entry.expires:  # the clock may have been set back, too
            return entry
        return None

    def _write(self, kind: Kind, entry: _Entry) -> None:
        if self._key is None:
            return
        with suppress(StoreError):  # it only saves time, so a full disk must not fail the server for it
            self._memory.set_for_a_while(kind, self._key, dumps(entry))


def note_new_login(url: str, memory: Memory) -> None:
    """Another user may be offered other tools, so what was remembered of this address no longer counts."""
    memory.set("login", digest(url), os.urandom(8).hex())


def _is_kept_alive(launch: Launch) -> bool:
    if launch.settings.keep_alive == 0:
        return False
    try:
        return platform.read_published(status_file(socket_path(launch))) is not None
    except UnavailableError:  # no keeper can have started
        return False


def _identity(launch: Launch, memory: Memory) -> str:
    settings = structs.replace(launch.settings, keep_alive=None)  # one command may overrule that
    if settings.url:
        particulars: object = memory.get("login", digest(settings.url))
    else:
        # A server may look at its folder, and what it said of one project is not for another.
        particulars = [launch.folder, _passed_variables(launch), _file_stamps(launch)]
    if launch.pending.commands:  # what they print is not known here, and may depend on the folder
        particulars = [particulars, launch.pending, launch.folder]
    # As text, since a folder's name or a variable may hold bytes that JSON cannot.
    return digest(__version__, launch.name, ascii(settings), ascii(particulars))


def _passed_variables(launch: Launch) -> list[tuple[str, str]]:
    globs = [*_PLACES, *launch.settings.pass_env]
    return sorted(item for item in launch.inherited.items() if any(fnmatchcase(item[0], glob) for glob in globs))


def _file_stamps(launch: Launch) -> list[tuple[str, int, int]]:
    """The size and time of the program, and of each file that its arguments name."""
    settings = launch.settings
    command = settings.command or ""
    search_path = settings.env.get("PATH") or launch.inherited.get("PATH")
    paths = {shutil.which(command, path=search_path) or command, *possible_paths(settings.args)}
    places = {os.path.join(launch.folder, path) for path in paths}
    for folder in list(filter(os.path.isdir, places)):  # as in `uv --directory FOLDER run server.py`
        places.update(os.path.join(folder, path) for path in paths)
    stamps = []
    for place in sorted(places):
        with suppress(OSError, ValueError):
            found = os.stat(place)
            if stat.S_ISREG(found.st_mode):
                stamps.append((place, found.st_size, found.st_mtime_ns))
    return stamps

"""A connection that a background keeper holds between commands. This side never imports the SDK."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, structs

from mcphost import __version__, platform, secrets
from mcphost.config.launch import Launch, with_secrets
from mcphost.data import Json, digest
from mcphost.errors import NotSentError, OutcomeUnknownError, UnavailableError
from mcphost.files import data_folder
from mcphost.servers.connect import prepare_sandbox, too_slow
from mcphost.servers.connection import Callbacks, Progress, ServerInfo
from mcphost.servers.keeper.channel import Channel, ClosedError, Report, Verb
from mcphost.servers.keeper.control import ask_keepers, socket_prefix

_ATTEMPTS = 3  # a keeper may be ending just as it is reached
_EXTRA_STARTUP_SECONDS = 10  # so that the keeper's own deadline comes first, since its error says more


class KeeperConfig(Struct, frozen=True):
    """What a keeper reads on its standard input, where no other user can see the secrets in it."""

    launch: Launch
    legacy: bool
    socket: str
    secrets: list[str]


class KeptConnection:
    info: ServerInfo  # known once `open` has succeeded

    def __init__(self, launch: Launch, callbacks: Callbacks, streams: platform.Streams) -> None:
        self._launch = launch
        self._callbacks = callbacks
        self._end_reason: str | None = None
        self._channel = Channel(streams, self._handle)

    @property
    def ended(self) -> str | None:
        if self._end_reason:
            return self._end_reason
        if self._channel.reading.done():
            return "lost its keeper"
        return None

    async def open(self) -> bool:
        """Wait until the server is ready. False if the keeper was ending. Any failure closes the connection."""
        settings = self._launch.settings
        try:
            async with asyncio.timeout(settings.startup_timeout + _EXTRA_STARTUP_SECONDS):
                info = await self._channel.ask("open", settings.keep_alive)
            self.info = msgspec.convert(info, ServerInfo)
        except (ClosedError, NotSentError):
            await self.close()
            return False
        except TimeoutError:
            await self.close()
            raise UnavailableError(too_slow(self._launch)) from None
        except BaseException:
            await self.close()
            raise
        return True

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """The keeper holds a place for as long as it is being asked to, and reports when it has one."""
        granted: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        holding = asyncio.create_task(self._channel.ask("hold", on_progress=lambda: granted.set_result(None)))
        try:
            await asyncio.wait([granted, holding], return_when=asyncio.FIRST_COMPLETED)
            yield
        finally:
            holding.cancel()
            await asyncio.gather(holding, return_exceptions=True)

    async def request(self, method: str, params: Json, progress: Progress | None = None) -> Json:
        if self.ended:
            raise NotSentError(f"Server '{self._launch.name}' {self.ended}.")
        body = (method, params, list(self._callbacks.capabilities()))
        try:
            result: Json = await self._channel.ask("request", body, progress)
        except ClosedError:
            raise OutcomeUnknownError(f"Server '{self._launch.name}' {self.ended} before it answered.") from None
        except NotSentError:
            if not self._end_reason:
                self._end_reason = "lost its session"
            raise
        return result

    async def close(self, *, unchanged: bool = False) -> None:
        await self._channel.close()

    async def _handle(self, verb: Verb, body: Any, _report: Report) -> Json | None:
        match verb:
            case "respond":
                method, params = body
                return await self._callbacks.respond(method, params)
            case "warn":
                self._callbacks.warn(body)
            case "lists_changed":
                self._callbacks.lists_changed()
            case "ended":
                self._end_reason = body
        return None


async def connect_kept(launch: Launch, callbacks: Callbacks, *, legacy: bool) -> KeptConnection | None:
    """Without `keep_alive`, this only joins a keeper that already holds this very server. None if there is none."""
    may_start = bool(launch.settings.keep_alive)
    try:
        socket = socket_path(launch)
    except UnavailableError:
        if may_start:
            raise
        return None

    for _ in range(_ATTEMPTS):
        streams = await platform.connect_socket(socket)
        if not streams and not may_start:
            await _warn_if_kept_elsewhere(launch, callbacks)
            return None
        if not streams:
            await prepare_sandbox(launch)  # here, since the wait for a keeper leaves no time to install
            filled = await with_secrets(launch)  # here, since a keeper has no terminal
            streams = await _start_keeper(KeeperConfig(filled, legacy, str(socket), secrets.known()), callbacks)
        if not streams:
            continue
        connection = KeptConnection(launch, callbacks, streams)
        if await connection.open():
            return connection
    raise UnavailableError(f"The keeper of server '{launch.name}' could not be started. Try without keep_alive.")


def socket_path(launch: Launch) -> Path:
    """Any change of command, environment, folder or mcphost leads to another keeper."""
    folder = platform.socket_folder()
    settings = structs.replace(launch.settings, keep_alive=0, disabled=False, include_tools=None, exclude_tools=[])
    wherever_declared = structs.replace(launch, settings=settings, source=b"")
    try:
        identity = digest(wherever_declared, __version__, sys.executable)
        return folder / f"{socket_prefix()}-{identity[:32]}.sock"
    except UnicodeEncodeError:
        problem = "keep_alive works only if folder names and variables are valid UTF-8."
        raise UnavailableError(f"{problem} Try without it.") from None


async def _warn_if_kept_elsewhere(launch: Launch, callbacks: Callbacks) -> None:
    keepers = await ask_keepers("status", launch.name)
    if not keepers:
        return
    place = "with other settings or variables"
    folder = keepers[0].get("folder", launch.folder)
    if folder != launch.folder:
        place = f"in another folder, {folder}"
    callbacks.warn(f"Server '{launch.name}' is kept alive {place}. This command gets a fresh one, without its state.")


async def _start_keeper(config: KeeperConfig, callbacks: Callbacks) -> platform.Streams | None:
    socket = Path(config.socket)
    async with platform.locked(socket.with_name("start.lock")):
        streams = await platform.connect_socket(socket)
        if streams:  # another command won the race
            return streams
        await _warn_if_kept_elsewhere(config.launch, callbacks)
        command = [sys.executable, "-P", "-m", "mcphost.servers.keeper.process"]
        env = os.environ | {"MCPHOST_HOME": str(data_folder())}  # a relative one would not hold where the keeper runs
        platform.start_listener(socket, command, env, msgspec.json.encode(config))
        return await platform.connect_socket(socket)

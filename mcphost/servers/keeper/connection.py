"""A connection that a background keeper holds between commands. This side never imports the SDK."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, structs

from mcphost import __version__, platform, secrets
from mcphost.config.launch import Launch
from mcphost.data import Json, digest
from mcphost.errors import NotSentError, OutcomeUnknownError, UnavailableError
from mcphost.files import data_folder
from mcphost.servers.connect import too_slow
from mcphost.servers.connection import Hooks, Progress, ServerInfo
from mcphost.servers.keeper.channel import Channel, ClosedError, dial
from mcphost.servers.keeper.control import ask_keepers, prefix


class Orders(Struct, frozen=True):
    """What a keeper reads on its standard input, where no other user can see the secrets in it."""

    launch: Launch
    legacy: bool
    socket: str
    secrets: list[str]


def _address(launch: Launch) -> Path:
    """Any change of command, environment, folder or mcphost leads to another keeper."""
    timeless = structs.replace(launch, settings=structs.replace(launch.settings, keep_alive=0))
    try:
        return platform.socket_folder() / f"{prefix()}-{digest(timeless, __version__, sys.executable)[:32]}.sock"
    except UnicodeEncodeError:
        raise UnavailableError("keep_alive needs a folder and variables that are UTF-8. Try without it.") from None


class Kept:
    info: ServerInfo
    channel: Channel

    def __init__(self, launch: Launch, hooks: Hooks) -> None:
        self._name, self._hooks = launch.name, hooks
        self._reason: str | None = None

    @property
    def ended(self) -> str | None:
        return self._reason or ("lost its keeper" if self.channel.reading.done() else None)

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """The keeper holds a place for as long as it is being asked to, and reports when it has one."""
        granted: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        holding = asyncio.create_task(self.channel.ask("hold", None, lambda: granted.set_result(None)))
        try:
            await asyncio.wait([granted, holding], return_when=asyncio.FIRST_COMPLETED)
            yield
        finally:
            holding.cancel()
            await asyncio.gather(holding, return_exceptions=True)

    async def request(self, method: str, params: Json, progress: Progress | None = None) -> Json:
        if self.ended:
            raise NotSentError(f"Server '{self._name}' {self.ended}.")
        try:
            result: Json = await self.channel.ask("request", (method, params), progress)
        except ClosedError:
            raise OutcomeUnknownError(f"Server '{self._name}' {self.ended} before it answered.") from None
        except NotSentError:
            self._reason = self._reason or "lost its session"
            raise
        return result

    async def close(self, *, unchanged: bool = False) -> None:
        await self.channel.close()

    async def handle(self, verb: str, body: Any, _progress: Callable[..., None]) -> Json | None:
        match verb:
            case "respond":
                return await self._hooks.respond(*body)
            case "warn":
                self._hooks.warn(body)
            case "lists_changed":
                self._hooks.lists_changed()
            case "ended":
                self._reason = body
        return None


async def connect_kept(launch: Launch, hooks: Hooks, *, legacy: bool) -> Kept | None:
    """Without `keep_alive`, this only joins a keeper that already holds this very server. None if there is none."""
    wanted = bool(launch.settings.keep_alive)
    try:
        path = _address(launch)
    except UnavailableError:
        if wanted:
            raise
        return None
    for _ in range(3):  # a keeper may be ending just as it is reached
        kept = Kept(launch, hooks)
        channel = await dial(path, kept.handle)
        if not channel and not wanted:
            await _warn_if_kept_elsewhere(launch, hooks)
            return None
        if not channel:
            channel = await _start(Orders(launch, legacy, str(path), secrets.known()), kept, hooks)
        if not channel:
            continue
        kept.channel = channel
        try:
            async with asyncio.timeout(launch.settings.startup_timeout + 10):  # the keeper's own deadline says more
                kept.info = msgspec.convert(await channel.ask("open", launch.settings.keep_alive), ServerInfo)
        except (ClosedError, NotSentError):
            await kept.close()
        except BaseException as error:
            await kept.close()
            if isinstance(error, TimeoutError):
                raise UnavailableError(too_slow(launch)) from None
            raise
        else:
            return kept
    raise UnavailableError(f"The keeper of server '{launch.name}' does not start. Try without keep_alive.")


async def _warn_if_kept_elsewhere(launch: Launch, hooks: Hooks) -> None:
    keepers = await ask_keepers("status", launch.name)
    if not keepers:
        return
    place = "with other settings or variables"
    folder = keepers[0].get("folder", launch.folder)
    if folder != launch.folder:
        place = f"in another folder, {folder}"
    hooks.warn(f"Server '{launch.name}' is kept alive {place}. This command gets a fresh one, without its state.")


async def _start(orders: Orders, kept: Kept, hooks: Hooks) -> Channel | None:
    path = Path(orders.socket)
    async with platform.locked(path.with_name("start.lock")):
        if channel := await dial(path, kept.handle):  # another command won the race
            return channel
        await _warn_if_kept_elsewhere(orders.launch, hooks)
        env = os.environ | {"MCPHOST_HOME": str(data_folder())}  # a relative one would not hold where the keeper runs
        platform.start_listener(
            path, [sys.executable, "-P", "-m", "mcphost.servers.keeper.process"], env, msgspec.json.encode(orders)
        )
        return await dial(path, kept.handle)

"""Finding and stopping this user's keepers, also those that no longer answer."""

import asyncio
from pathlib import Path
from typing import Any, Literal

from mcphost import platform
from mcphost.data import Json, digest, loads
from mcphost.errors import UnavailableError
from mcphost.files import data_folder
from mcphost.servers.keeper.channel import Channel, ClosedError
from mcphost.servers.stdio.stopping import wait_until_stopped

ControlVerb = Literal["status", "stop"]
_PATIENCE: dict[ControlVerb, float] = {"status": 5.0, "stop": 10.0}  # seconds


def socket_prefix() -> str:
    """What the names of this data folder's sockets start with."""
    return digest(str(data_folder()))[:12]


def status_file(socket: Path) -> Path:
    """Where a keeper publishes its status, which can then be read without its help."""
    return socket.with_suffix(".status")


async def ask_keepers(verb: ControlVerb, server: str | None = None) -> list[Json]:
    """Send "status" or "stop" to this user's keepers, or to those of one server. Returns the status of each."""
    try:
        sockets = platform.socket_folder().glob(f"{socket_prefix()}-*.sock")
    except UnavailableError:
        return []  # no keeper can have started there
    visits = [_visit(socket, verb, server) for socket in sockets]
    statuses = []
    for result in await asyncio.gather(*visits, return_exceptions=True):  # one that fails must not spare the others
        if isinstance(result, BaseException):
            raise result
        if result:
            statuses.append(result)
    return statuses


async def _visit(socket: Path, verb: ControlVerb, server: str | None) -> Json | None:
    try:
        # A keeper that is still starting has published nothing yet.
        status = _published(socket) or await _ask(socket, "status")
        if not status:
            return None
        if server is not None and status["server"] != server:
            return None
        if verb == "stop":
            await _stop(socket, status)
    except TimeoutError:
        if verb == "stop":
            fix = "End its process, which `ps` lists as mcphost.servers.keeper.process."
            raise UnavailableError(f"The keeper at {socket} does not answer. {fix}") from None
        return None
    return status


async def _stop(socket: Path, status: Json) -> None:
    platform.resume(status["pid"])
    try:
        await _ask(socket, "stop")
    except TimeoutError:
        if "stop_lock" not in status:
            raise
        await _kill(socket, status)


async def _kill(socket: Path, status: Json) -> None:
    """The keeper's watchdog then gives the server its time to save."""
    platform.kill(status["pid"])
    await asyncio.sleep(0.5)  # for the watchdog to take the lock
    await wait_until_stopped(Path(status["stop_lock"]))


def _published(socket: Path) -> Json | None:
    data = platform.read_published(status_file(socket))
    if not data:
        return None
    status: Json = loads(data)
    return status


async def _ask(socket: Path, verb: ControlVerb) -> Json | None:
    """None if the keeper is gone. Raises TimeoutError."""
    streams = await platform.connect_socket(socket)
    if not streams:
        return None
    channel = Channel(streams, _ignore)
    try:
        async with asyncio.timeout(_PATIENCE[verb]):
            answer: Json | None = await channel.ask(verb)
            return answer
    except ClosedError:
        return None
    finally:
        await channel.close()


async def _ignore(*_: Any) -> None:
    """What a keeper tells everyone is meant for the commands that use its server."""

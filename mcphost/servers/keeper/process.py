"""The background process that holds one connection, and ends with it.

It only relays. Timeouts, restarts, the gate and the audit log stay in the user's own command.
"""

import asyncio
import os
import socket
import sys
from collections.abc import Callable
from contextlib import nullcontext, suppress
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from mcphost import platform, secrets
from mcphost.awake import AwakeLoop
from mcphost.data import Json
from mcphost.errors import NotSentError
from mcphost.servers.connect import connect, wait_for_last_run
from mcphost.servers.connection import Connection, Hooks
from mcphost.servers.keeper.channel import Channel, ClosedError
from mcphost.servers.keeper.connection import Orders
from mcphost.servers.keeper.control import status_file
from mcphost.servers.stdio.stopping import stop_lock

_caller: ContextVar[Channel] = ContextVar("caller")


class Keeper:
    def __init__(self, orders: Orders, listener: socket.socket) -> None:
        self._orders, self._launch, self._listener = orders, orders.launch, listener
        self._idle_seconds = self._launch.settings.keep_alive or 0
        self._idle: asyncio.TimerHandle | None = None
        self._channels: set[Channel] = set()
        self._callers: list[Channel] = []  # one entry for each request under way
        limit = self._launch.settings.max_concurrency
        self._slots = asyncio.Semaphore(limit) if limit else nullcontext()
        self._ending, self._ended = asyncio.Event(), asyncio.Event()
        self._last_used = asyncio.get_running_loop().time()
        self._status_file = status_file(Path(orders.socket))
        self._status = {
            "server": self._launch.name,
            "pid": os.getpid(),
            "folder": self._launch.folder,
            "stop_lock": str(stop_lock(self._launch)),
        }

    async def run(self) -> None:
        platform.publish(self._status_file, msgspec.json.encode(self._status))
        for number in platform.STOP_SIGNALS:
            platform.on_signal(number, partial(asyncio.get_running_loop().call_soon_threadsafe, self._end))
        self._server = await asyncio.start_unix_server(self._serve, sock=self._listener, backlog=1024, limit=2**20)
        self._connecting = asyncio.create_task(self._connect())
        self._wait_for_use()
        await self._ending.wait()
        self._connecting.cancel()
        connection = (await asyncio.gather(self._connecting, return_exceptions=True))[0]
        if not isinstance(connection, BaseException):
            self._tell_all("ended", connection.ended or "was stopped")
            await connection.close()
        self._ended.set()
        await asyncio.gather(*(channel.close(patience=5) for channel in tuple(self._channels)))

    def _end(self) -> None:
        """Leave the address first, so that the next command starts a new keeper."""
        if not self._ending.is_set():
            self._status_file.unlink(missing_ok=True)
            Path(self._orders.socket).unlink(missing_ok=True)
            self._server.close()
            self._ending.set()

    async def _connect(self) -> Connection:
        hooks = Hooks(partial(self._tell_all, "warn"), partial(self._tell_all, "lists_changed"), self._respond)
        try:
            await wait_for_last_run(self._launch)
            connection = await connect(self._launch, hooks, legacy=self._orders.legacy)
        except BaseException:
            self._end()
            raise
        connection.when_ended(self._end)
        return connection

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        used = False

        async def handle(verb: str, body: Any, progress: Callable[..., None]) -> Any:
            nonlocal used
            match verb:
                case "status":
                    return self._status
                case "stop":
                    self._end()
                    await self._ended.wait()
                    return None
                case "hold":
                    async with self._slots:
                        progress()
                        return await self._ending.wait()
                case "open":
                    used, self._idle_seconds = True, body or self._idle_seconds
                    return (await self._connection()).info
                case _:
                    return await self._request(channel, *body, progress=progress)

        channel = Channel(reader, writer, handle)
        self._channels.add(channel)
        await channel.reading
        self._channels.discard(channel)
        if used:  # a look at the status is no use
            self._last_used = asyncio.get_running_loop().time()
        self._wait_for_use()

    async def _connection(self) -> Connection:
        await asyncio.wait([self._connecting])
        if self._connecting.cancelled() or (self._connecting.result() and self._ending.is_set()):
            raise NotSentError(f"Server '{self._launch.name}' was stopped.")
        return self._connecting.result()

    async def _request(self, channel: Channel, method: str, params: Json, *, progress: Callable[..., None]) -> Json:
        connection = await self._connection()
        _caller.set(channel)
        self._callers.append(channel)
        try:
            return await connection.request(method, params, progress)
        finally:
            self._callers.remove(channel)

    async def _respond(self, method: str, params: Json) -> Json | None:
        # A legacy server does not say whose request it is asking about. In doubt, nobody is asked.
        candidates = {caller} if (caller := _caller.get(None)) else set(self._callers)
        with suppress(ClosedError):
            if len(candidates) == 1:
                answer: Json | None = await candidates.pop().ask("respond", (method, params))
                return answer
        return None

    def _tell_all(self, verb: str, body: Any = None) -> None:
        for channel in self._channels:
            channel.tell(verb, body)

    def _wait_for_use(self) -> None:
        if self._idle:
            self._idle.cancel()
        loop = asyncio.get_running_loop()
        # The first command needs a moment to reach a new keeper, however short its keep_alive.
        wait = self._idle_seconds if self._idle else max(self._idle_seconds, 5)
        self._idle = loop.call_at(self._last_used + wait, self._end_if_idle)

    def _end_if_idle(self) -> None:
        if not self._channels:
            self._end()


async def _main() -> None:
    orders = msgspec.json.decode(sys.stdin.buffer.read(), type=Orders)
    for secret in orders.secrets:
        secrets.remember(secret, certain=True)
    listener = socket.socket(fileno=os.dup(sys.stdout.fileno()))
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    await Keeper(orders, listener).run()


if __name__ == "__main__":
    with asyncio.Runner(loop_factory=AwakeLoop) as runner:
        runner.run(_main())

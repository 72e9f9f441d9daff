"""The background process that holds one connection, and ends with it.

It only relays. Timeouts, restarts, the gate and the audit log stay in the user's own command.
"""

import asyncio
import os
import socket
import sys
from collections.abc import Collection
from contextlib import AbstractAsyncContextManager, nullcontext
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
from mcphost.servers.connection import NEED_A_PERSON, Callbacks, Connection, ServerInfo
from mcphost.servers.keeper.channel import Channel, ClosedError, Report, Verb
from mcphost.servers.keeper.connection import KeeperConfig
from mcphost.servers.keeper.control import status_file
from mcphost.servers.sandbox.staleness import wait_until_stale
from mcphost.servers.stdio.stopping import stop_lock

_FIRST_USE_SECONDS = 5  # the first command needs a moment to reach a new keeper, however short its keep_alive
_caller: ContextVar[Channel] = ContextVar("caller")
# A legacy server is told once, at the start. A later command may have a terminal, so it is told of everything.
_capabilities: ContextVar[Collection[str]] = ContextVar("capabilities", default=NEED_A_PERSON)


class Keeper:
    def __init__(self, config: KeeperConfig, listener: socket.socket) -> None:
        self._config = config
        self._launch = config.launch
        self._listener = listener
        self._channels: set[Channel] = set()
        self._callers: list[Channel] = []  # one entry for each request under way
        self._slots: AbstractAsyncContextManager[None] = nullcontext()
        if self._launch.settings.max_concurrency:
            self._slots = asyncio.Semaphore(self._launch.settings.max_concurrency)

        self._idle_seconds = self._launch.settings.keep_alive or 0
        self._idle_timer: asyncio.TimerHandle | None = None
        self._last_used = asyncio.get_running_loop().time()
        self._ending = asyncio.Event()
        self._ended = asyncio.Event()

        self._status_file = status_file(Path(config.socket))
        self._status = {
            "server": self._launch.name,
            "pid": os.getpid(),
            "folder": self._launch.folder,
            "stop_lock": str(stop_lock(self._launch)),
        }

    async def run(self) -> None:
        platform.publish(self._status_file, msgspec.json.encode(self._status))
        end_soon = partial(asyncio.get_running_loop().call_soon_threadsafe, self._end)
        for number in platform.STOP_SIGNALS:
            platform.on_signal(number, end_soon)
        self._socket_server = await platform.serve_socket(self._listener, self._serve)
        self._connecting = asyncio.create_task(self._connect())
        self._restart_idle_timer()
        self._watching = asyncio.create_task(self._end_when_stale())

        await self._ending.wait()
        await self._disconnect()
        self._ended.set()
        closings = [channel.close(patience=5) for channel in self._channels]
        await asyncio.gather(*closings)

    async def _end_when_stale(self) -> None:
        await wait_until_stale(self._launch)
        self._end()

    def _end(self) -> None:
        """Leave the address first, so that the next command starts a new keeper."""
        if self._ending.is_set():
            return
        self._status_file.unlink(missing_ok=True)
        Path(self._config.socket).unlink(missing_ok=True)
        self._socket_server.close()
        self._ending.set()

    async def _connect(self) -> Connection:
        callbacks = Callbacks(
            warn=partial(self._tell_all, "warn"),
            lists_changed=partial(self._tell_all, "lists_changed"),
            respond=self._respond,
            capabilities=_capabilities.get,
        )
        try:
            await wait_for_last_run(self._launch)
            connection = await connect(self._launch, callbacks, legacy=self._config.legacy)
        except BaseException:
            self._end()
            raise
        connection.when_ended(self._end)
        return connection

    async def _disconnect(self) -> None:
        self._connecting.cancel()
        (connection,) = await asyncio.gather(self._connecting, return_exceptions=True)
        if isinstance(connection, BaseException):
            return
        self._tell_all("ended", connection.ended or "was stopped")
        await connection.close()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Serve one command until it leaves."""
        used_the_server = False  # a look at the status does not keep a server alive

        async def handle(verb: Verb, body: Any, report: Report) -> Any:
            nonlocal used_the_server
            match verb:
                case "status":
                    return self._status
                case "stop":
                    return await self._stop()
                case "hold":
                    return await self._hold_place(report)
                case "open":
                    used_the_server = True
                    return await self._open(keep_alive=body)
                case _:
                    method, params, capabilities = body
                    _capabilities.set(capabilities)
                    return await self._request(channel, method, params, report)

        channel = Channel((reader, writer), handle)
        self._channels.add(channel)
        await channel.reading
        self._channels.discard(channel)
        if used_the_server:
            self._last_used = asyncio.get_running_loop().time()
        self._restart_idle_timer()

    async def _stop(self) -> None:
        self._end()
        await self._ended.wait()

    async def _hold_place(self, report: Report) -> None:
        async with self._slots:
            report()
            await self._ending.wait()

    async def _open(self, keep_alive: float | None) -> ServerInfo:
        if keep_alive:
            self._idle_seconds = keep_alive
        connection = await self._connection()
        return connection.info

    async def _connection(self) -> Connection:
        await asyncio.wait([self._connecting])
        if not self._connecting.cancelled():
            connection = self._connecting.result()  # raises if the server did not start
            if not self._ending.is_set():
                return connection
        raise NotSentError(f"Server '{self._launch.name}' was stopped.")

    async def _request(self, channel: Channel, method: str, params: Json, report: Report) -> Json:
        connection = await self._connection()
        _caller.set(channel)
        self._callers.append(channel)
        try:
            return await connection.request(method, params, report)
        finally:
            self._callers.remove(channel)

    async def _respond(self, method: str, params: Json) -> Json | None:
        caller = self._caller_to_ask()
        if not caller:
            return None
        try:
            answer: Json | None = await caller.ask("respond", (method, params))
        except ClosedError:
            return None
        return answer

    def _caller_to_ask(self) -> Channel | None:
        """A legacy server does not say whose request it is asking about. In doubt, nobody is asked."""
        caller = _caller.get(None)
        if caller:
            return caller
        if len(set(self._callers)) == 1:
            return self._callers[0]
        return None

    def _tell_all(self, verb: Verb, body: Any = None) -> None:
        for channel in self._channels:
            channel.tell(verb, body)

    def _restart_idle_timer(self) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()
            seconds = self._idle_seconds
        else:
            seconds = max(self._idle_seconds, _FIRST_USE_SECONDS)
        self._idle_timer = asyncio.get_running_loop().call_at(self._last_used + seconds, self._end_if_idle)

    def _end_if_idle(self) -> None:
        if not self._channels:
            self._end()


async def _main() -> None:
    config = msgspec.json.decode(sys.stdin.buffer.read(), type=KeeperConfig)
    for secret in config.secrets:
        secrets.remember(secret, certain=True)
    await Keeper(config, platform.take_listener()).run()


if __name__ == "__main__":
    with asyncio.Runner(loop_factory=AwakeLoop) as runner:
        runner.run(_main())

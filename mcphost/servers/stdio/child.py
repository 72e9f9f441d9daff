"""A stdio server's process. It starts before the SDK is imported, so that the two overlap."""

import asyncio
import os
import shlex
import shutil
import signal
from collections.abc import Callable
from contextlib import suppress
from typing import cast

from mcphost.config.launch import Launch
from mcphost.data import MAX_MESSAGE_BYTES, dumps
from mcphost.errors import UnavailableError
from mcphost.files import private
from mcphost.platform import ProcessGroup
from mcphost.platform.watchdog import GRACE
from mcphost.servers.connection import TOO_LARGE
from mcphost.servers.logs import ServerLog
from mcphost.servers.stdio.stopping import may_leave_early, stop_lock

_MOMENT = 0.05  # most servers exit within this, but many Node servers first sit out their timers
_LAUNCHERS = {"npx": "Node.js", "node": "Node.js", "uvx": "uv", "uv": "uv", "docker": "Docker"}
_running: set["Child"] = set()  # asyncio kills a process whose transport is garbage collected


def find_command(launch: Launch) -> str:
    """The program to run. Raises UnavailableError with the fix."""
    command, path = launch.settings.command or "", _environment(launch).get("PATH", os.defpath)
    problem = f"Server '{launch.name}' cannot start:"
    if not os.path.isdir(launch.folder):
        raise UnavailableError(f"{problem} its cwd, {launch.folder}, is not a folder. Create it, or correct `cwd`.")
    wanted = os.path.join(launch.folder, command) if "/" in command else command
    if found := shutil.which(wanted, path=path):
        return found
    if "/" in command and os.path.exists(wanted):
        raise UnavailableError(f"{problem} {command} is not executable. Run `chmod +x` on it, or name its interpreter.")
    try:
        first, *rest = shlex.split(command)
    except ValueError:
        first, rest = command, []
    if rest and ("/" not in first or os.path.isfile(first)):
        entry = f"command = {dumps(first)}\n  args = {dumps([*rest, *launch.settings.args])}"
        raise UnavailableError(f"{problem} `command` takes the program alone. Write:\n  {entry}")
    if "/" in command:
        raise UnavailableError(f"{problem} the command {wanted} does not exist. Correct `command`.")
    install = _LAUNCHERS.get(command, "it")
    raise UnavailableError(f"{problem} '{command}' is not on PATH ({path}). Install {install}, or give its full path.")


def _environment(launch: Launch) -> dict[str, str]:
    return launch.inherited | launch.settings.env


class Child(asyncio.SubprocessProtocol):
    """Lines in and out of one process. `ended` resolves with the reason once no more can come."""

    def __init__(self, launch: Launch) -> None:
        self.log = ServerLog(launch.name)
        self._stop_lock = private(str(stop_lock(launch)), os.O_RDWR | os.O_CREAT)
        self._loop = asyncio.get_running_loop()
        self.ended: asyncio.Future[str] = self._loop.create_future()
        self._exited = asyncio.Event()
        self._pipes_closed = False
        self._buffer = bytearray()
        self._early: list[bytearray] = []
        self._deliver: Callable[[list[bytearray]], None] = self._hold
        self._stopping: asyncio.Task[None] | None = None

    @classmethod
    async def spawn(cls, launch: Launch) -> "Child":
        command = find_command(launch)
        child = cls(launch)
        try:
            # Its own session keeps the terminal's Ctrl-C away from it, and lets its whole group be stopped.
            await asyncio.get_running_loop().subprocess_exec(
                lambda: child,
                *(command, *launch.settings.args),
                cwd=launch.folder,
                env=_environment(launch),
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            os.close(child._stop_lock)
            raise UnavailableError(f"Server '{launch.name}' cannot start: {error}. Check its `command`.") from error
        return child

    def read_lines(self, deliver: Callable[[list[bytearray]], None]) -> None:
        self._deliver = deliver
        self._stdout.resume_reading()
        early, self._early = self._early, []
        deliver(early)

    def _hold(self, lines: list[bytearray]) -> None:
        """Until there is a reader, a server that chatters has to wait."""
        self._early += lines
        if len(self._early) > 1000:
            self._stdout.pause_reading()

    def write(self, data: bytes) -> None:
        """Never blocks, so a server that has stopped reading cannot hold up a timeout."""
        if not self._stdin.is_closing():
            self._stdin.write(data)

    @property
    def stuck(self) -> bool:
        return self._stdin.get_write_buffer_size() > 0

    def give_up(self) -> None:
        self._end("did not start")

    async def stop(self, *, hurry: bool = False) -> None:
        """End of input, then SIGTERM, then SIGKILL. Goes on even if the caller is cancelled.

        With `hurry`, a command waits only a moment. If it then exits, the watchdog does the rest.
        """
        if not self._stopping:
            self._group.begin_stopping()
            self._stopping = asyncio.create_task(self._stop())
        if hurry and may_leave_early.get():
            await asyncio.wait([self._stopping], timeout=_MOMENT)
            return
        await asyncio.shield(self._stopping)

    async def _stop(self) -> None:
        self._stdin.close()
        self._stdout.resume_reading()
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(GRACE):
                    await self._exited.wait()
            self._group.terminate()
            await self._wait_for_group()
        finally:
            self._group.kill()
            _running.discard(self)
        await self._exited.wait()
        self._transport.close()

    async def _wait_for_group(self) -> None:
        """A launcher may die from SIGTERM at once, while the server that it started is still saving."""
        deadline = self._loop.time() + GRACE
        while self._group.alive() and self._loop.time() < deadline:
            if self._pipes_closed:
                deadline = min(deadline, self._loop.time() + 0.5)  # orphans that init has yet to reap look alive
            await asyncio.sleep(0.01)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)
        self._stdin = cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0))
        self._stdout = cast(asyncio.ReadTransport, self._transport.get_pipe_transport(1))
        readers = [self._transport.get_pipe_transport(fd) for fd in (1, 2)]
        pipes = [reader.get_extra_info("pipe") for reader in readers if reader]
        output = [pipe.fileno() for pipe in pipes if pipe and not pipe.closed]
        self._group = ProcessGroup(self._transport.get_pid(), self._stop_lock, output)
        _running.add(self)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self.log.feed(data)
            return
        if self.ended.done():
            return
        *finished, rest = data.split(b"\n")
        if finished:
            first, self._buffer = self._buffer, bytearray()
            first += finished[0]
            self._deliver([first, *map(bytearray, finished[1:])])
        self._buffer += rest
        if len(self._buffer) > MAX_MESSAGE_BYTES:
            self._buffer = bytearray()
            self._end(TOO_LARGE)
            self._group.kill()

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1 or (fd == 0 and not self._stopping):
            self._loop.call_later(0.5, self._end)

    def process_exited(self) -> None:
        self._exited.set()
        self._loop.call_later(0.2, self._end)  # a grandchild may hold the pipes open for ever

    def connection_lost(self, exc: Exception | None) -> None:
        self._pipes_closed = True
        self._end()

    def _end(self, reason: str | None = None) -> None:
        if not self.ended.done():
            self.ended.set_result(reason or _describe_exit(self._transport.get_returncode()))


def _describe_exit(status: int | None) -> str:
    if status is None:
        return "closed its input or output"
    return (
        f"exited with status {status}"
        if status >= 0
        else f"was ended by signal {-status} ({signal.strsignal(-status)})"
    )

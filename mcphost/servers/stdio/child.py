"""A stdio server's process. It starts before the SDK is imported, so that the two overlap."""

import asyncio
import os
import shlex
import shutil
from collections.abc import Callable, Sequence
from typing import cast

from mcphost import platform
from mcphost.awake import wait_at_most
from mcphost.config.launch import Launch
from mcphost.data import MAX_MESSAGE_BYTES, dumps
from mcphost.errors import UnavailableError
from mcphost.files import private
from mcphost.servers.connection import TOO_LARGE
from mcphost.servers.logs import ServerLog
from mcphost.servers.stdio.stopping import may_leave_early, stop_lock

LineReader = Callable[[list[bytearray]], None]
_STDIN = 0
_STDOUT = 1
_STDERR = 2
_MAX_UNREAD_LINES = 1000
_MOMENT = 0.05  # most servers exit within this, but many Node servers first sit out their timers
_LAUNCHERS = {"npx": "Node.js", "node": "Node.js", "uvx": "uv", "uv": "uv", "docker": "Docker"}
_running: set["Child"] = set()  # asyncio kills a process whose transport is garbage collected


def find_command(launch: Launch) -> str:
    """The program to run. Raises UnavailableError with the fix."""
    cannot_start = f"Server '{launch.name}' cannot start:"
    if not os.path.isdir(launch.folder):
        fix = "Create it, or correct `cwd`."
        raise UnavailableError(f"{cannot_start} its cwd, {launch.folder}, is not a folder. {fix}")
    program = launch.settings.command or ""
    if "/" in program:
        program = os.path.join(launch.folder, program)
    search_path = _environment(launch).get("PATH", os.defpath)
    found = shutil.which(program, path=search_path)
    if not found:
        raise UnavailableError(f"{cannot_start} {_why_not_found(launch, program, search_path)}")
    return found


def _why_not_found(launch: Launch, program: str, search_path: str) -> str:
    command = launch.settings.command or ""
    is_path = "/" in command
    if is_path and os.path.exists(program):
        return f"{command} is not executable. Run `chmod +x` on it, or name its interpreter."
    first, *rest = _split_words(command)
    if rest and ("/" not in first or os.path.isfile(first)):
        args = [*rest, *launch.settings.args]
        return f"`command` must be only the program. Write:\n  command = {dumps(first)}\n  args = {dumps(args)}"
    if is_path:
        return f"the command {program} does not exist. Correct `command`."
    install = _LAUNCHERS.get(command, "it")
    return f"'{command}' is not on PATH ({search_path}). Install {install}, or give its full path."


def _split_words(command: str) -> list[str]:
    try:
        return shlex.split(command) or [command]
    except ValueError:
        return [command]


def _environment(launch: Launch) -> dict[str, str]:
    return launch.inherited | launch.settings.env


class Child(asyncio.SubprocessProtocol):
    """Lines in and out of one process. `ended` resolves with the reason once no more can come."""

    _seconds_after_closing = 0.5  # it may still be saving, but orphans that init has yet to reap look alive too

    def __init__(self, launch: Launch) -> None:
        self.log = ServerLog(launch.name)
        self._stop_lock_path = stop_lock(launch)
        self._placeholders: dict[int, str] = {}
        self._loop = asyncio.get_running_loop()
        self.ended: asyncio.Future[str] = self._loop.create_future()
        self._exited = asyncio.Event()
        self._pipes_closed = False
        self._buffer = bytearray()
        self._reader: LineReader | None = None
        self._unread: list[bytearray] = []  # lines that came before there was a reader
        self._stopping: asyncio.Task[None] | None = None

    @classmethod
    async def spawn(cls, launch: Launch) -> "Child":
        if launch.sandbox:
            from mcphost.servers.sandbox.starting import spawn

            return await spawn(launch, launch.sandbox)
        command = [find_command(launch), *launch.settings.args]
        child = cls(launch)
        try:
            await child.start(command, cwd=launch.folder, env=_environment(launch))
        except (OSError, ValueError) as error:
            raise UnavailableError(f"Server '{launch.name}' cannot start: {error}. Check its `command`.") from error
        return child

    async def start(self, command: list[str], *, cwd: str, env: dict[str, str], shared: Sequence[int] = ()) -> None:
        self._stop_lock = private(str(self._stop_lock_path), os.O_RDWR | os.O_CREAT)
        try:
            await platform.start_group_leader(self, command, cwd=cwd, env=env, shared=shared)
        except (OSError, ValueError):
            os.close(self._stop_lock)
            raise

    def check(self) -> str | None:
        """Why it must take no further request. Only a sandbox has a reason."""
        return None

    def refusal_since(self, moment: float) -> str:
        """The hosts that its sandbox has refused since then, by the loop's clock, and how to allow them."""
        return ""

    def path_advice(self, content: object) -> str:
        """What its sandbox has to do with a path that a failed call's content names."""
        return ""

    def start_advice(self) -> str:
        """What else may explain a failed start."""
        return ""

    def read_lines(self, reader: LineReader) -> None:
        """Call this once. `reader` gets the lines so far, and then each batch as it comes."""
        self._reader = reader
        self._stdout.resume_reading()
        reader(self._unread)
        self._unread = []

    def _deliver(self, lines: list[bytearray]) -> None:
        if self._reader:
            self._reader(lines)
            return
        self._unread += lines
        if len(self._unread) > _MAX_UNREAD_LINES:
            self._stdout.pause_reading()  # until there is a reader, a server that chatters has to wait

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
            await wait_at_most(self._exited, platform.STOP_GRACE)
            self._group.terminate()
            await self._wait_for_group()
        finally:
            self._group.kill()
            _running.discard(self)
        await self._exited.wait()
        self._transport.close()

    async def _wait_for_group(self) -> None:
        """A launcher may die from SIGTERM at once, while the server that it started is still saving."""
        deadline = self._loop.time() + platform.STOP_GRACE
        while self._group.alive() and self._loop.time() < deadline:
            if self._pipes_closed:
                deadline = min(deadline, self._loop.time() + self._seconds_after_closing)
            await asyncio.sleep(0.01)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)
        self._stdin = cast(asyncio.WriteTransport, self._transport.get_pipe_transport(_STDIN))
        self._stdout = cast(asyncio.ReadTransport, self._transport.get_pipe_transport(_STDOUT))
        leader = self._transport.get_pid()
        self._group = platform.ProcessGroup(leader, self._stop_lock, self._output_descriptors(), self._placeholders)
        _running.add(self)

    def _output_descriptors(self) -> list[int]:
        descriptors = []
        for fd in (_STDOUT, _STDERR):
            transport = self._transport.get_pipe_transport(fd)
            if not transport:
                continue
            pipe = transport.get_extra_info("pipe")
            if pipe and not pipe.closed:
                descriptors.append(pipe.fileno())
        return descriptors

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == _STDERR:
            self.log.feed(data)
            return
        if self.ended.done():
            return
        lines = self._finished_lines(data)
        if lines:
            self._deliver(lines)
        if len(self._buffer) > MAX_MESSAGE_BYTES:
            self._buffer = bytearray()
            self._end(TOO_LARGE)
            self._group.kill()

    def _finished_lines(self, data: bytes) -> list[bytearray]:
        """The lines that `data` completes. What follows them stays in the buffer, which is never copied."""
        first, *others = data.split(b"\n")
        self._buffer += first
        lines = []
        for piece in others:
            lines.append(self._buffer)
            self._buffer = bytearray(piece)
        return lines

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == _STDOUT or (fd == _STDIN and not self._stopping):
            self._loop.call_later(0.5, self._end)

    def process_exited(self) -> None:
        self._exited.set()
        self._loop.call_later(0.2, self._end)  # a grandchild may hold the pipes open for ever

    def connection_lost(self, exc: Exception | None) -> None:
        self._pipes_closed = True
        self._end()

    def _end(self, reason: str | None = None) -> None:
        if not self.ended.done():
            self.ended.set_result(reason or _describe_exit(self._exit_status()))

    def _exit_status(self) -> int | None:
        return self._transport.get_returncode()


def _describe_exit(status: int | None) -> str:
    if status is None:
        return "closed its input or output"
    return platform.describe_exit(status)

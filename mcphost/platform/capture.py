"""Running a short command for its output. It may ask the person at the terminal, but never reads our own input."""

import asyncio
import os
import signal
import subprocess
from contextlib import AsyncExitStack, suppress
from typing import NamedTuple

from mcphost.awake import wait_at_most
from mcphost.platform import lending
from mcphost.platform.terminal import find_terminal

MAX_BYTES = 64 * 1024
_STDOUT = 1
_LAST_OUTPUT_SECONDS = 0.5


class Ended(NamedTuple):
    status: int | None  # None if it ran out of time
    stdout: bytes
    stderr: bytes

    @property
    def is_too_long(self) -> bool:
        return len(self.stdout) > MAX_BYTES


class _Collector(asyncio.SubprocessProtocol):
    def __init__(self, terminal: int | None) -> None:
        self.stdout = b""
        self.stderr = b""
        self.is_over = asyncio.Event()  # it has exited, or printed too much
        self.exited = asyncio.Event()
        self.pipes_closed = asyncio.Event()
        self._terminal = terminal

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == _STDOUT:
            self.stdout = (self.stdout + data)[: MAX_BYTES + 1]
            if len(self.stdout) > MAX_BYTES:
                self.is_over.set()
            return
        self.stderr = (self.stderr + data)[-MAX_BYTES:]
        if self._terminal is not None:  # some programs ask their question on stderr
            with suppress(OSError):
                os.write(self._terminal, data)

    def process_exited(self) -> None:
        self.exited.set()
        self.is_over.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.pipes_closed.set()


async def run(command: list[str], folder: str, seconds: float) -> Ended:
    """Raises OSError or ValueError if it cannot be started."""
    async with AsyncExitStack() as stack:
        terminal = _open_terminal()
        if terminal is not None:
            stack.callback(os.close, terminal)
            await stack.enter_async_context(lending.borrowed(terminal))
        return await _run(command, folder, seconds, terminal)


def _open_terminal() -> int | None:
    standard = find_terminal()
    if standard is not None:  # gpg tells its agent the name of this one, and /dev/tty would mean nothing there
        return os.dup(standard)
    try:
        return os.open("/dev/tty", os.O_RDWR)
    except OSError:
        return None


async def _run(command: list[str], folder: str, seconds: float, terminal: int | None) -> Ended:
    collector = _Collector(terminal)
    stdin = terminal
    if terminal is None:
        stdin = subprocess.DEVNULL
    has_own_group = terminal is None  # only our own group may read the terminal
    transport, _ = await asyncio.get_running_loop().subprocess_exec(
        lambda: collector, *command, stdin=stdin, cwd=folder, start_new_session=has_own_group
    )
    try:
        await wait_at_most(collector.is_over, seconds)
        status = transport.get_returncode()
        if status is not None:  # an agent that it has started may keep the pipes open for good
            await wait_at_most(collector.pipes_closed, _LAST_OUTPUT_SECONDS)
        return Ended(status, collector.stdout, collector.stderr)
    finally:
        try:
            if transport.get_returncode() is None:
                _kill(transport.get_pid(), with_group=has_own_group)
                await wait_at_most(collector.exited, _LAST_OUTPUT_SECONDS)
        finally:
            transport.close()


def _kill(pid: int, *, with_group: bool) -> None:
    with suppress(ProcessLookupError, PermissionError):
        if with_group:
            os.killpg(pid, signal.SIGKILL)
        else:
            os.kill(pid, signal.SIGKILL)

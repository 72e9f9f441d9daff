"""Running a line in the user's own shell."""

import asyncio
import os
import signal
import subprocess
from collections.abc import Callable
from contextlib import suppress

from mcphost.awake import wait_at_most

_LAST_OUTPUT_SECONDS = 0.2
_SECONDS_TO_STOP = 1.0


class _Output(asyncio.SubprocessProtocol):
    def __init__(self, on_output: Callable[[bytes], None]) -> None:
        self.exited = asyncio.Event()
        self.pipe_closed = asyncio.Event()
        self._on_output = on_output

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._on_output(data)

    def process_exited(self) -> None:
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.pipe_closed.set()


async def run_in_shell(line: str, on_output: Callable[[bytes], None]) -> int:
    """Returns its exit status. It has no input and no terminal, so it cannot take keys from the prompt."""
    output = _Output(on_output)
    transport, _ = await asyncio.get_running_loop().subprocess_exec(
        lambda: output,
        *(os.environ.get("SHELL") or "/bin/sh", "-c", line),
        stdin=subprocess.DEVNULL,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    try:
        await output.exited.wait()
        await wait_at_most(
            output.pipe_closed, _LAST_OUTPUT_SECONDS
        )  # a job in the background may keep it open for good
        return transport.get_returncode() or 0
    except asyncio.CancelledError:
        await _stop_group(transport.get_pid(), output)
        raise
    finally:
        transport.close()


async def _stop_group(leader: int, output: _Output) -> None:
    """First as Ctrl-C would, so that a program such as git can clear up."""
    try:
        _signal_group(leader, signal.SIGINT)
        await wait_at_most(output.pipe_closed, _SECONDS_TO_STOP)
    finally:
        _signal_group(leader, signal.SIGKILL)


def _signal_group(leader: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, number)

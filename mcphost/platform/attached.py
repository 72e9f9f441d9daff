"""Running the user's pager or editor, which has the terminal and its Ctrl-C for as long as it runs."""

import asyncio
import re
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from mcphost import platform

_SHELL_SYNTAX = re.compile(r"[;|&()\n]|^\s*\w+=")
_SECONDS_TO_STOP = 1.0


async def run_attached(command: str, text: bytes | None = None) -> int:
    """Returns the exit status. `text` is its input. It writes to stderr, since stdout may be a pipe."""
    stdin = None
    if text is not None:
        stdin = subprocess.PIPE
    with _leaving_ctrl_c():
        child = await asyncio.create_subprocess_shell(_script(command), stdin=stdin, stdout=sys.stderr)
        try:
            await child.communicate(text)
            return await child.wait()
        except asyncio.CancelledError:
            await _stop(child)
            raise


def _script(command: str) -> str:
    """The program takes the shell's place where it can, so that it is the one that is stopped."""
    if _SHELL_SYNTAX.search(command):
        return f"trap : INT; {command}"  # or Ctrl-C would end the shell, and leave the program on the terminal
    return f"exec {command}"


@contextmanager
def _leaving_ctrl_c() -> Iterator[None]:
    before = signal.getsignal(signal.SIGINT)
    platform.on_signal(signal.SIGINT, lambda: None)  # not SIG_IGN, which the program would inherit
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


async def _stop(child: asyncio.subprocess.Process) -> None:
    """It gets a moment to put the terminal back as it found it."""
    with suppress(ProcessLookupError, TimeoutError):
        child.terminate()
        async with asyncio.timeout(_SECONDS_TO_STOP):
            await child.wait()

"""All that needs POSIX: process groups, signals, file locks, local sockets and terminal modes."""

import asyncio
import fcntl
import os
import signal
import socket
import stat
import subprocess
import sys
import termios
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path

from mcphost.errors import UnavailableError
from mcphost.util.files import private

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_WATCHDOG = 'read _; kill -s TERM -- "-$0" && sleep 1 && kill -s KILL -- "-$0"'
_groups: set["ProcessGroup"] = set()


class ProcessGroup:
    """A child that leads its own session, and all that it starts.

    A shell waits on a pipe that only this process holds, so the group ends even if this process gets SIGKILL.
    """

    def __init__(self, leader: int) -> None:
        self._leader = leader
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG, str(leader)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={"PATH": os.defpath},
            start_new_session=True,
        )
        _groups.add(self)

    def alive(self) -> bool:
        return self._signal(0)

    def terminate(self) -> None:
        self._signal(signal.SIGTERM)

    def kill(self) -> None:
        self._signal(signal.SIGKILL)
        _groups.discard(self)
        with self._watchdog:
            self._watchdog.kill()

    def _signal(self, number: int) -> bool:
        # Once killed, the group's id may belong to someone else. macOS refuses to signal a group of zombies.
        with suppress(ProcessLookupError, PermissionError):
            if self in _groups:
                os.killpg(self._leader, number)
                return True
        return False


def kill_all_groups() -> None:
    for group in tuple(_groups):
        group.kill()


def on_signal(number: int, handler: Callable[[], object]) -> None:
    """`handler` runs at once, even while the loop is blocked, so it may touch the loop only in a thread-safe way."""
    # `nohup` and a shell's background jobs ignore a signal on purpose.
    if signal.getsignal(number) is not signal.SIG_IGN:
        asyncio.get_running_loop().add_signal_handler(number, lambda: None)  # wakes the loop, whichever thread is hit
        signal.signal(number, lambda *_: handler())


@contextmanager
def interrupting(task: asyncio.Task[None]) -> Iterator[None]:
    """For a while, Ctrl-C cancels `task` alone."""
    before = signal.getsignal(signal.SIGINT)
    on_signal(signal.SIGINT, lambda: task.get_loop().call_soon_threadsafe(task.cancel))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


@asynccontextmanager
async def locked(path: Path) -> AsyncIterator[None]:
    """Hold a lock that other processes respect, and that dies with this one."""
    with open(path, "ab", opener=private) as file:
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                await asyncio.sleep(0.005)
        yield


def socket_folder() -> Path:
    """A folder for the user alone. The data folder will not do: a socket's path may have only about 100 bytes."""
    folder = Path(f"/tmp/mcphost-{os.getuid()}")
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise UnavailableError(f"keep_alive needs the folder {folder}: {error.strerror}. Try without it.") from error
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise UnavailableError(f"{folder} is not a folder that only you can open. Remove it, or drop keep_alive.")
    return folder


def start_listener(path: Path, command: list[str], env: dict[str, str], stdin: bytes) -> None:
    """Start a detached `command`, whose standard output is a socket that already listens at `path`."""
    path.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        path.chmod(0o600)
        listener.listen(1024)
        # The shell exits at once, so that init adopts the command and no zombie is left to this process.
        subprocess.run(
            ["/bin/sh", "-c", 'exec 3<&0; "$@" <&3 3<&- &', "sh", *command],
            input=stdin,
            stdout=listener.fileno(),
            stderr=subprocess.DEVNULL,
            cwd="/",
            env=env,
            start_new_session=True,
            check=True,
        )


def discard_typed_input() -> None:
    termios.tcflush(sys.stdin, termios.TCIFLUSH)


@contextmanager
def no_echo() -> Iterator[None]:
    """Keep keys that are typed ahead from scribbling over the output."""
    before = termios.tcgetattr(sys.stdin)
    termios.tcsetattr(sys.stdin, termios.TCSANOW, [*before[:3], before[3] & ~termios.ECHO, *before[4:]])
    try:
        yield
    finally:
        with suppress(termios.error):  # the terminal has hung up
            termios.tcsetattr(sys.stdin, termios.TCSANOW, before)

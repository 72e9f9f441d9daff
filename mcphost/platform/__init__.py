"""All that needs POSIX: process groups, signals, file locks, local sockets and terminal modes."""

import asyncio
import fcntl
import os
import resource
import signal
import socket
import stat
import subprocess
import sys
import termios
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import cache
from pathlib import Path

from mcphost.errors import UnavailableError
from mcphost.files import private
from mcphost.platform import watchdog

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
STOP_GRACE = watchdog.GRACE
_LOCAL_MODES = 3  # where `tcgetattr` puts the flags that include ECHO
_BACKLOG = 1024
_SOCKET_BUFFER_BYTES = 2**20
# A shell does the waiting, so that Python starts only if there is a server left to end.
_WAIT_THEN_RUN = ("/bin/sh", "-c", 'read _; exec "$@"', "sh")
_groups: set["ProcessGroup"] = set()


@cache
def _lifeline() -> int:
    """The reading end of a pipe that nothing is written to. It ends when this process does, however that happens."""
    reading, _writing = os.pipe()
    return reading


class ProcessGroup:
    """A child that leads its own session, and all that it starts.

    A watchdog waits for this process to end, and then stops the group in order.
    `output` are the descriptors that read from the child. The group takes over `stop_lock`, an open file,
    and the `placeholders` of its sandbox.
    """

    def __init__(self, leader: int, stop_lock: int, output: list[int], placeholders: dict[int, str]) -> None:
        self._leader = leader
        self._stop_lock = stop_lock
        self._placeholders = placeholders
        shared = [stop_lock, *output]
        words = [str(leader), *map(str, shared), "--"]
        for descriptor, path in placeholders.items():
            words += [str(descriptor), path]
        self._watchdog = subprocess.Popen(
            [*_WAIT_THEN_RUN, sys.executable, "-I", "-S", watchdog.__file__, *words],
            stdin=_lifeline(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[*shared, *placeholders],
            cwd="/",
            start_new_session=True,
        )
        _groups.add(self)

    def begin_stopping(self) -> None:
        """Hold the stop lock until the group is gone. The watchdog shares it, so it can outlast this process."""
        if self in _groups:
            with suppress(OSError):  # a file system without locks must not keep the server running
                fcntl.flock(self._stop_lock, fcntl.LOCK_SH)

    def alive(self) -> bool:
        return self._signal(0)

    def terminate(self) -> None:
        self._signal(signal.SIGTERM)

    def kill(self) -> None:
        if self not in _groups:
            return
        self._signal(signal.SIGKILL)
        _groups.discard(self)
        if self._placeholders:
            watchdog.wait_for_killed_group(self._leader)
            watchdog.remove_placeholders(self._placeholders)
        with self._watchdog:
            self._watchdog.kill()
        os.close(self._stop_lock)

    def _signal(self, number: int) -> bool:
        # Once killed, the group's id may belong to someone else. macOS refuses to signal a group of zombies.
        with suppress(ProcessLookupError, PermissionError):
            if self in _groups:
                os.killpg(self._leader, number)
                return True
        return False


async def start_group_leader(
    protocol: asyncio.SubprocessProtocol,
    command: list[str],
    *,
    cwd: str,
    env: dict[str, str],
    shared: Sequence[int] = (),
) -> None:
    """Its own session keeps the terminal's Ctrl-C away from the child, and lets its whole group be stopped."""
    loop = asyncio.get_running_loop()
    await loop.subprocess_exec(lambda: protocol, *command, cwd=cwd, env=env, start_new_session=True, pass_fds=shared)


def working_folder() -> str:
    """Empty if it has been deleted."""
    try:
        return os.getcwd()
    except FileNotFoundError:
        return ""


def describe_exit(status: int) -> str:
    """How a process ended, in words that follow its name."""
    if status >= 0:
        return f"exited with status {status}"
    number = -status
    return f"was ended by signal {number} ({signal.strsignal(number)})"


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
def interrupting(task: asyncio.Task[object]) -> Iterator[None]:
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


class Claim:
    """A lock file that one holder has at a time, in this process or any other. It ends with its process."""

    def __init__(self, path: Path) -> None:
        """Raises BlockingIOError if it is taken."""
        self._path = path
        while True:
            self._file = open(path, "ab", opener=private)  # noqa: SIM115 - open for as long as the claim lasts
            try:
                fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError:
                self._file.close()
                raise
            if os.fstat(self._file.fileno()).st_nlink:
                return
            self._file.close()  # its last holder removed the file just as we opened it

    def release(self) -> None:
        if not self._file.closed:
            self._path.unlink(missing_ok=True)
            self._file.close()


def open_file_limit() -> int:
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]


def raise_open_file_limit(wanted: int) -> None:
    """As far as the hard limit allows."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard != resource.RLIM_INFINITY:
        wanted = min(wanted, hard)
    if wanted > soft:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def is_locked(path: Path) -> bool:
    with suppress(OSError), open(path, "rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def publish(path: Path, data: bytes) -> None:
    """Write a file that `read_published` gives only for as long as this process lives."""
    path.unlink(missing_ok=True)
    descriptor = private(str(path), os.O_WRONLY | os.O_CREAT)  # stays open, and so keeps the lock
    os.write(descriptor, data)
    fcntl.flock(descriptor, fcntl.LOCK_EX)


def read_published(path: Path) -> bytes | None:
    with suppress(FileNotFoundError), open(path, "rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return file.read()
    return None


def resume(pid: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGCONT)


def kill(pid: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)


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
        listener.listen(_BACKLOG)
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


def take_listener() -> socket.socket:
    """In the command that `start_listener` started: move the socket off standard output, where a print would hit it."""
    listener = socket.socket(fileno=os.dup(sys.stdout.fileno()))
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    return listener


async def serve_socket(
    listener: socket.socket, serve: Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]
) -> asyncio.Server:
    return await asyncio.start_unix_server(serve, sock=listener, backlog=_BACKLOG, limit=_SOCKET_BUFFER_BYTES)


async def connect_socket(path: Path) -> Streams | None:
    """None if nothing listens there."""
    try:
        return await asyncio.open_unix_connection(path, limit=_SOCKET_BUFFER_BYTES)
    except (FileNotFoundError, ConnectionRefusedError):
        return None


def discard_typed_input() -> None:
    termios.tcflush(sys.stdin, termios.TCIFLUSH)


@contextmanager
def no_echo() -> Iterator[None]:
    """Keep keys that are typed ahead from scribbling over the output."""
    before = termios.tcgetattr(sys.stdin)
    silent = list(before)
    silent[_LOCAL_MODES] &= ~termios.ECHO
    termios.tcsetattr(sys.stdin, termios.TCSANOW, silent)
    try:
        yield
    finally:
        with suppress(termios.error):  # the terminal has hung up
            termios.tcsetattr(sys.stdin, termios.TCSANOW, before)

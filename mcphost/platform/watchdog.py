"""Ends a server that mcphost has left behind, after giving it time to save its work.

It runs as a script, once mcphost is gone, and imports only the standard library. Its arguments are the server's
process id, and descriptors for the stop lock and for the reading ends of the server's stdout and stderr.
After `--` come the descriptor and the path of each placeholder of its sandbox.
"""

import fcntl
import os
import select
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress

GRACE = 2.0  # seconds after the end of input, and again after SIGTERM
_KILL_SECONDS = 0.2


class Watchdog:
    def __init__(self, leader: int, lock: int, pipes: list[int]) -> None:
        self._leader = leader
        self._lock = lock
        self._open_pipes = select.poll()
        self._open_count = len(pipes)
        for pipe in pipes:
            self._open_pipes.register(pipe, select.POLLIN)

    def run(self) -> None:
        with suppress(OSError):  # a file system without locks must not keep the server running
            fcntl.flock(self._lock, fcntl.LOCK_SH)
        self._wait_until(self._leader_exited)
        self._signal(signal.SIGTERM)
        self._wait_until(self._group_exited)
        self._signal(signal.SIGKILL)

    def _wait_until(self, done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + GRACE
        while not done() and time.monotonic() < deadline:
            self._drain()
            if self._open_count == 0 and self._leader_exited():
                # At most helpers are left, so the server may be started again.
                with suppress(OSError):
                    fcntl.flock(self._lock, fcntl.LOCK_UN)

    def _drain(self) -> None:
        """A server that writes while it saves would block on a full pipe, and die on a closed one."""
        for pipe, _ in self._open_pipes.poll(10):
            if not os.read(pipe, 2**16):
                self._open_pipes.unregister(pipe)
                self._open_count -= 1

    def _leader_exited(self) -> bool:
        try:
            os.kill(self._leader, 0)
        except OSError:
            return True
        # A container's init may never reap an orphan, which then still takes signals.
        with suppress(OSError), open(f"/proc/{self._leader}/stat", "rb") as file:
            state = file.read().rpartition(b") ")[2]
            return state.startswith(b"Z")
        return False

    def _group_exited(self) -> bool:
        return not self._signal(0)

    def _signal(self, number: int) -> bool:
        try:
            os.killpg(self._leader, number)
        except OSError:
            return False
        return True


def wait_for_killed_group(leader: int) -> None:
    """The processes of a sandbox end a moment after its first one. An orphan that nobody reaps looks alive."""
    deadline = time.monotonic() + _KILL_SECONDS
    with suppress(OSError):
        while time.monotonic() < deadline:
            os.killpg(leader, 0)
            time.sleep(0.002)


def remove_placeholders(held: dict[int, str]) -> None:
    """Those that are still empty, and that no other sandbox holds."""
    while held:
        descriptor, path = held.popitem()
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_UN)
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.path.samestat(os.fstat(descriptor), os.lstat(path)):
                os.rmdir(path)
        os.close(descriptor)


def main(words: list[str]) -> None:
    divide = words.index("--")
    server, stop_lock, *output = map(int, words[:divide])
    pairs = words[divide + 1 :]
    placeholders = dict(zip(map(int, pairs[::2]), pairs[1::2], strict=True))
    Watchdog(server, stop_lock, output).run()
    if placeholders:
        wait_for_killed_group(server)
        remove_placeholders(placeholders)


if __name__ == "__main__":
    main(sys.argv[1:])

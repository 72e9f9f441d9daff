"""Ends a server that mcphost has left behind, after giving it time to save its work.

It runs as a script, once mcphost is gone, and imports only the standard library. Its arguments are the server's
process id, and descriptors for the stop lock and for the reading ends of the server's stdout and stderr.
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


if __name__ == "__main__":
    server, stop_lock, *output = map(int, sys.argv[1:])
    Watchdog(server, stop_lock, output).run()

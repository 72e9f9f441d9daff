"""Ending a child that has nothing to save, even when this process is killed."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

# Nothing is written to its input, which ends when this process does.
_WAIT_THEN_KILL = ("/bin/sh", "-c", 'read _; kill -9 "$1"', "sh")


@contextmanager
def killed_if_we_die(pid: int | None) -> Iterator[None]:
    if pid is None:
        yield
        return
    with subprocess.Popen(
        [*_WAIT_THEN_KILL, str(pid)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        start_new_session=True,
    ) as watcher:
        try:
            yield
        finally:
            watcher.kill()

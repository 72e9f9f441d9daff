"""The terminal's descriptors and signals, and the user's editor, which is a shell command."""

import os
import select
import shlex
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

_STDIN, _STDOUT, _STDERR = range(3)


def find_terminal() -> int | None:
    """The descriptor of the first standard stream that is on a terminal."""
    for descriptor in (_STDIN, _STDOUT, _STDERR):
        if os.isatty(descriptor):
            return descriptor
    return None


@contextmanager
def redirected_to(terminal: int) -> Iterator[None]:
    """For a while, stdin and stderr are on `terminal` if they were not on one."""
    with ExitStack() as stack:
        for descriptor in (_STDIN, _STDERR):
            if os.isatty(descriptor):
                continue
            before = os.dup(descriptor)
            stack.callback(os.close, before)
            stack.callback(os.dup2, before, descriptor)
            os.dup2(terminal, descriptor)  # a terminal is open for reading and writing on each stream
        stack.callback(sys.stderr.flush)
        yield


def has_unread_keys() -> bool:
    readable, _, _ = select.select([_STDIN], [], [], 0)
    return bool(readable)


def raise_interrupt() -> None:
    """Do what Ctrl-C does when the terminal is not in raw mode."""
    signal.raise_signal(signal.SIGINT)


def chosen_editor() -> str | None:
    return os.environ.get("VISUAL") or os.environ.get("EDITOR")


def run_editor(editor: str, path: Path) -> bool:
    """Returns whether it ended without an error."""
    ended = subprocess.run(f"{editor} {shlex.quote(str(path))}", shell=True, stdout=sys.stderr)
    return ended.returncode == 0

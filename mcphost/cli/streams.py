"""The standard streams, made safe to use whatever the command was started with."""

import io
import os
import signal
import sys
from contextlib import suppress
from typing import Any

BROKEN_PIPE = 128 + signal.SIGPIPE


class _Results(io.FileIO):
    """Remembers a failed write, so that no handler on the way up can turn it into a success."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            _Results.failure = error
            raise


class _Commentary(io.FileIO):
    """A closed terminal or a full disk under stderr must not interrupt the work, or the cleaning up after it."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


def prepare() -> bool:
    """Returns whether there is a standard output. A closed stdin reads as empty, and a closed stderr shows nothing."""
    has_output = sys.stdout is not None
    unbuffered = getattr(sys.stdout, "write_through", False)
    _fill_closed_descriptors()
    sys.stdin = _as_text(io.BufferedReader(io.FileIO(0, closefd=False)), by_line=False)
    sys.stdout = _as_text(io.BufferedWriter(_Results(1, "w", closefd=False)), by_line=unbuffered or os.isatty(1))
    sys.stderr = _as_text(io.BufferedWriter(_Commentary(2, "w", closefd=False)), by_line=True)
    return has_output


def _fill_closed_descriptors() -> None:
    """Or the next file to be opened, such as the store, would get their numbers, and with them our output."""
    descriptor = os.open(os.devnull, os.O_RDWR)
    while descriptor <= 2:
        os.set_inheritable(descriptor, True)
        descriptor = os.open(os.devnull, os.O_RDWR)
    os.close(descriptor)


def _as_text(buffer: Any, *, by_line: bool) -> io.TextIOWrapper:
    return io.TextIOWrapper(buffer, encoding="utf-8", errors="replace", newline="\n", line_buffering=by_line)


def output_failed() -> bool:
    return _Results.failure is not None


def flush_or_discard() -> None:
    """After this, nothing more is raised for output that cannot be written. `finish` reports it."""
    with suppress(OSError):
        sys.stdout.flush()
    if output_failed():
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def finish(code: int) -> int:
    """Write what is left, and return the true exit code."""
    flush_or_discard()
    failure = _Results.failure
    if isinstance(failure, BrokenPipeError):
        if code <= 1:
            code = BROKEN_PIPE
    elif failure:
        lost = "The command ran, but its output is incomplete."
        print(f"Error: Cannot write to standard output: {failure.strerror}. {lost}", file=sys.stderr)
        code = code or 1
    with suppress(OSError):
        sys.stderr.flush()
    return code

"""Reaching the person at the terminal when a pipe has taken some of the standard streams."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_STDIN, _STDOUT, _STDERR = range(3)


@contextmanager
def at_the_terminal() -> Iterator[bool]:
    """For a while, questions go to the terminal that any standard stream is on. Yields whether there is one."""
    on_a_terminal = [number for number in (_STDIN, _STDOUT, _STDERR) if os.isatty(number)]
    if not on_a_terminal:
        yield False
        return
    with ExitStack() as stack:
        for number in {_STDIN, _STDERR}.difference(on_a_terminal):
            before = os.dup(number)
            stack.callback(os.close, before)
            stack.callback(os.dup2, before, number)
            os.dup2(on_a_terminal[0], number)  # a terminal is open for reading and writing on each stream
        stack.callback(sys.stderr.flush)
        yield True

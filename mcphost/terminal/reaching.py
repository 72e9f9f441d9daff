"""Reaching the person at the terminal when a pipe has taken some of the standard streams."""

from collections.abc import Iterator
from contextlib import contextmanager

from mcphost.platform.terminal import find_terminal, redirected_to


@contextmanager
def at_the_terminal() -> Iterator[bool]:
    """For a while, questions go to the terminal that any standard stream is on. Yields whether there is one."""
    terminal = find_terminal()
    if terminal is None:
        yield False
        return
    with redirected_to(terminal):
        yield True

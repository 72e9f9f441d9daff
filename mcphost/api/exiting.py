"""For a program that ends when its work does."""

from mcphost.servers.stdio.stopping import may_leave_early


def leave_readers_to_their_watchdogs() -> None:
    """For a process that is about to exit: do not wait for a server that was only read from. It still gets to save."""
    may_leave_early.set(True)

"""Confining a local server. A command loads the modules in here only for a server that has a sandbox."""


def why_unavailable() -> str | None:
    """The cause and the fix, if no sandbox can be made here. It really tries."""
    from mcphost.platform import bubblewrap

    return bubblewrap.why_unavailable()

"""Confining a local server. Only a server that has a sandbox loads the modules in here."""


def why_unavailable() -> str | None:
    """The cause and the fix, if no sandbox can be made here. It really tries."""
    from mcphost.platform import bubblewrap

    return bubblewrap.why_unavailable()

"""Names for a shell's completion. It must be quick, so this opens no client and starts no server."""

from contextlib import closing

from mcphost.config.layers import load
from mcphost.data import loads
from mcphost.store import Store


def server_names(config: str | None, *, demo: bool) -> list[str]:
    with closing(Store()) as store:
        return list(load(config, demo=demo, trusts=store.memory.trusts).servers)


def profile_names(config: str | None) -> list[str]:
    from mcphost.config import profiles

    with closing(Store()) as store:
        return profiles.profile_names(load(config, demo=False, trusts=store.memory.trusts))


def tool_names(server: str) -> list[str]:
    """Those that the server listed last."""
    with closing(Store()) as store:
        return list(loads(store.memory.get("tools", server) or "[]"))

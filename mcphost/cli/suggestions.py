"""Shell completion, from the config and the tools seen last. It starts no server."""

import re
from contextlib import closing

import typer


def servers(ctx: typer.Context, incomplete: str) -> list[str]:
    return _names(ctx, incomplete, None)


def tools(ctx: typer.Context, incomplete: str) -> list[str]:
    return _names(ctx, incomplete, ctx.params.get("server") or "")


def _names(ctx: typer.Context, incomplete: str, server: str | None) -> list[str]:
    from mcphost.config.layers import load
    from mcphost.data import loads
    from mcphost.errors import McphostError
    from mcphost.store import Store

    given = {key: ctx.params.get(key) or ctx.find_root().params.get(key) for key in ("config", "demo")}
    try:
        with closing(Store()) as store:
            if server is None:
                names = list(load(given["config"], demo=bool(given["demo"]), trusts=store.memory.trusts).servers)
            else:
                names = loads(store.memory.get("tools", server) or "[]")
    except McphostError:
        return []
    # A shell puts a completion on the command line as it is, and a server chooses its tools' names.
    return [name for name in names if name.startswith(incomplete) and re.fullmatch(r"[\w.@/-]+", name)]

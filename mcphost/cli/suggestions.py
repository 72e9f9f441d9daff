"""Shell completion, from the config and the tools seen last. It starts no server."""

import re

import typer


def servers(ctx: typer.Context, incomplete: str) -> list[str]:
    return _names(ctx, incomplete, None)


def tools(ctx: typer.Context, incomplete: str) -> list[str]:
    return _names(ctx, incomplete, ctx.params.get("server") or "")


def _names(ctx: typer.Context, incomplete: str, server: str | None) -> list[str]:
    from mcphost.api.names import server_names, tool_names
    from mcphost.errors import McphostError

    given = {key: ctx.params.get(key) or ctx.find_root().params.get(key) for key in ("config", "demo")}
    try:
        if server is None:
            names = server_names(given["config"], demo=bool(given["demo"]))
        else:
            names = tool_names(server)
    except McphostError:
        return []
    # A shell puts a completion on the command line as it is, and a server chooses its tools' names.
    return [name for name in names if name.startswith(incomplete) and re.fullmatch(r"[\w.@/-]+", name)]

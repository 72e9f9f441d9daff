"""Shell completion, from the config and the tools seen last. It starts no server."""

import re
from collections.abc import Callable, Iterable

import typer


def servers(ctx: typer.Context, incomplete: str) -> list[str]:
    from mcphost.api.names import server_names

    config = ctx.params.get("config")
    demo = bool(ctx.params.get("demo"))
    return _matching(incomplete, lambda: server_names(config, demo=demo))


def profiles(ctx: typer.Context, incomplete: str) -> list[str]:
    from mcphost.api.names import profile_names

    config = ctx.params.get("config")
    return _matching(incomplete, lambda: profile_names(config))


def tools(ctx: typer.Context, incomplete: str) -> list[str]:
    from mcphost.api.names import tool_names

    server = ctx.params.get("server") or ""
    return _matching(incomplete, lambda: tool_names(server))


def _matching(incomplete: str, read_names: Callable[[], Iterable[str]]) -> list[str]:
    from mcphost.errors import McphostError

    try:
        names = read_names()
    except McphostError:
        return []
    # A shell puts a completion on the command line as it is, and a server chooses its tools' names.
    return [name for name in names if name.startswith(incomplete) and re.fullmatch(r"[\w.@/-]+", name)]

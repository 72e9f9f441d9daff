"""audit."""

from typing import Annotated

import typer

from mcphost.cli.options import AsJson, Common

_AUDIT_ROWS = 50


async def audit(
    common: Common,
    server: Annotated[str | None, typer.Option(metavar="GLOB", help="Only this server.")] = None,
    tool: Annotated[str | None, typer.Option(metavar="GLOB", help="Only this tool.")] = None,
    conversation: Annotated[
        str | None, typer.Option(metavar="ID", help="Only this conversation. The start of its ID is enough.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="WHEN", help="Only from this time: 2h, 7d or 2027-01-31.")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="WHEN", help="Only before this time.")] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, metavar="N", help=f"The last N ({_AUDIT_ROWS} in a table, all in JSON).")
    ] = None,
    prune: Annotated[str | None, typer.Option(metavar="WHEN", help="Delete every entry before this time.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show the log of every tool call, oldest first."""
    from functools import partial

    from mcphost.cli.moments import read_moment
    from mcphost.cli.running import opened
    from mcphost.errors import UsageError
    from mcphost.terminal.plain import note, out_json_lines
    from mcphost.terminal.records import show_audit
    from mcphost.text import count

    async with opened("audit", common) as client:
        if prune is not None:
            if any(option is not None for option in (server, tool, conversation, since, until, limit)):
                raise UsageError("--prune cannot be combined with a filter or --limit. Nothing was deleted.")
            removed = client.audit.prune(read_moment(prune, deleting=True))
            note(f"Deleted {count(removed, 'record')} from the audit log.")
            return
        start = end = None
        if since is not None:
            start = read_moment(since)
        if until is not None:
            end = read_moment(until)
        read = partial(client.audit.lines, server=server, tool=tool, conversation=conversation, since=start, until=end)
        if as_json:
            out_json_lines(read(last=limit))
            return
        lines = list(read(last=limit or _AUDIT_ROWS))
        show_audit(lines)
        if len(lines) == _AUDIT_ROWS and not limit:
            note(f"These are the last {_AUDIT_ROWS}. --limit shows more.")

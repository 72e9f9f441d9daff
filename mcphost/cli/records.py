"""history, audit and approvals."""

from typing import Annotated

import typer

from mcphost.cli.options import AsJson, Common

_AUDIT_ROWS = 50


async def history(
    common: Common,
    words: Annotated[
        list[str] | None, typer.Argument(metavar="[search WORDS | show ID | export ID | delete ID...]")
    ] = None,
    output: Annotated[str | None, typer.Option("--output", "-o", metavar="FILE", help="Export to this file.")] = None,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="List at most N.")] = 20,
    everything: Annotated[bool, typer.Option("--all", help="With delete: every conversation.")] = False,
    as_json: AsJson = False,
) -> None:
    """List, search, show, export or delete saved conversations.

    An export is Markdown, or JSON with --json or a .json file. The start of an ID is enough.
    """
    from pathlib import Path

    from mcphost.cli.running import opened
    from mcphost.errors import UsageError
    from mcphost.files import write_new
    from mcphost.terminal import records
    from mcphost.terminal.plain import note, out
    from mcphost.terminal.transcript import transcript
    from mcphost.text import count

    async with opened("history", common) as client:
        saved = client.history
        match words or ["list"]:
            case ["list"]:
                records.show_history(saved.search("", limit), as_json=as_json)
            case ["search", *terms] if terms:
                records.show_history(saved.search(" ".join(terms), limit), as_json=as_json)
            case ["show" | "export", prefix]:
                is_json = as_json or (output or "").endswith(".json")
                text = transcript(saved.find(prefix).id, saved.steps(prefix), as_json=is_json)
                if output:
                    write_new(Path(output), text)
                    note(f"Wrote {output}.")
                else:
                    out(text, is_json=is_json)
            case ["delete"] if everything:
                deleted, in_use = saved.delete_all()
                note(f"Deleted {count(deleted, 'conversation')}.")
                if in_use:
                    raise UsageError(f"These are open in a chat, and were left: {', '.join(in_use)}. Close them first.")
            case ["delete", *prefixes] if prefixes and not everything:
                note(f"Deleted {count(saved.delete(*prefixes), 'conversation')}.")
            case _:
                raise UsageError("Write: mcphost history [search WORDS | show ID | export ID | delete ID...]")


async def audit(
    common: Common,
    server: Annotated[str | None, typer.Option(metavar="GLOB", help="Only this server.")] = None,
    tool: Annotated[str | None, typer.Option(metavar="GLOB", help="Only this tool.")] = None,
    since: Annotated[str | None, typer.Option(metavar="WHEN", help="From then on: 2h, 7d or 2027-01-31.")] = None,
    until: Annotated[str | None, typer.Option(metavar="WHEN", help="Before then.")] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, metavar="N", help=f"The last N ({_AUDIT_ROWS} in a table, all in JSON).")
    ] = None,
    prune: Annotated[str | None, typer.Option(metavar="WHEN", help="Delete every entry from before then.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show the log of every tool call, oldest first."""

    from mcphost.cli.moments import read_moment
    from mcphost.cli.running import opened
    from mcphost.errors import UsageError
    from mcphost.terminal.plain import note, out_json_lines
    from mcphost.terminal.records import show_audit

    async with opened("audit", common) as client:
        if prune is not None:
            if any(option is not None for option in (server, tool, since, until, limit)):
                raise UsageError("--prune goes by time alone, and takes no filter. Nothing was deleted.")
            removed = client.audit.prune(read_moment(prune, deleting=True))
            note(f"Deleted {removed:,} from the audit log.")
            return
        start = end = None
        if since is not None:
            start = read_moment(since)
        if until is not None:
            end = read_moment(until)
        if as_json:
            out_json_lines(client.audit.lines(server=server, tool=tool, since=start, until=end, last=limit))
            return
        lines = list(client.audit.lines(server=server, tool=tool, since=start, until=end, last=limit or _AUDIT_ROWS))
        show_audit(lines)
        if len(lines) == _AUDIT_ROWS and not limit:
            note(f"These are the last {_AUDIT_ROWS}. --limit shows more.")


async def approvals(
    common: Common,
    words: Annotated[
        list[str] | None, typer.Argument(metavar="[revoke SERVER:TOOL | explain SERVER TOOL [KEY=VALUE]...]")
    ] = None,
    args: Annotated[str | None, typer.Option(metavar="JSON", help="With explain: the call's arguments.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the rules and grants, revoke grants, or explain what would decide a call.

    explain starts the server, to read the tool's definition. It calls nothing.
    """
    from mcphost.cli.running import opened
    from mcphost.errors import UsageError
    from mcphost.schema.arguments import json_arguments, typed_pairs
    from mcphost.terminal import records
    from mcphost.tools import with_label_split

    verb, *rest = words or ["list"]
    if verb == "explain":
        rest = with_label_split(rest)
    async with opened("approvals", common) as client:
        match verb, rest:
            case "list", []:
                records.show_approvals(client.approvals.rules(), client.approvals.grants(), as_json=as_json)
            case "revoke", [pattern]:
                records.show_revoked(client.approvals.revoke(pattern))
            case "explain", [server, name, *pairs]:
                tool = await client.offers.tool(server, name)
                arguments = json_arguments(args or "{}") | typed_pairs(pairs, tool.schema)
                records.show_verdict(await client.approvals.explain(server, name, arguments), as_json=as_json)
            case _:
                raise UsageError("Write: mcphost approvals [revoke SERVER:TOOL | explain SERVER TOOL KEY=VALUE...]")

"""history, audit and approvals."""

from typing import TYPE_CHECKING, Annotated

import typer

from mcphost.cli.options import AsJson, Common

if TYPE_CHECKING:
    from mcphost.store import Store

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
    from contextlib import closing
    from pathlib import Path

    from mcphost.errors import UsageError
    from mcphost.store import Store
    from mcphost.terminal import records
    from mcphost.terminal.plain import note, out
    from mcphost.text import count

    with closing(Store()) as store:
        saved = store.conversations
        match words or ["list"]:
            case ["list"]:
                records.show_history(saved.search("", limit), as_json=as_json)
            case ["search", *terms] if terms:
                records.show_history(saved.search(" ".join(terms), limit), as_json=as_json)
            case ["show" | "export", prefix]:
                id = saved.find(prefix).id
                is_json = as_json or (output or "").endswith(".json")
                text = records.transcript(id, saved.steps(id), as_json=is_json)
                if output:
                    records.export(Path(output), text)
                else:
                    out(text, is_json=is_json)
            case ["delete", *prefixes] if bool(prefixes) != everything:
                chosen = _to_delete(store, prefixes)
                saved.delete(*chosen)
                note(f"Deleted {count(len(chosen), 'conversation')}.")
            case _:
                raise UsageError("Write: mcphost history [search WORDS | show ID | export ID | delete ID...]")


def _to_delete(store: "Store", prefixes: list[str]) -> list[str]:
    """The ids that start like these. No prefix stands for --all."""
    from mcphost.errors import UsageError

    if not prefixes:
        return store.conversations.all_ids()
    if "" in prefixes:
        raise UsageError("An ID is empty, so nothing was deleted. `mcphost history` lists them.")
    try:
        return [store.conversations.find(prefix).id for prefix in prefixes]
    except UsageError:
        store.database.scrub()  # this may be the second try at a deletion that could not wipe the disk
        raise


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
    from contextlib import closing

    from mcphost.cli.moments import read_moment
    from mcphost.errors import UsageError
    from mcphost.store import Store
    from mcphost.terminal.plain import note, out_json_lines
    from mcphost.terminal.records import show_audit

    with closing(Store()) as store:
        if prune is not None:
            if any(option is not None for option in (server, tool, since, until, limit)):
                raise UsageError("--prune goes by time alone, and takes no filter. Nothing was deleted.")
            removed = store.audit.prune(read_moment(prune, deleting=True))
            note(f"Deleted {removed:,} from the audit log.")
            return
        start = end = None
        if since is not None:
            start = read_moment(since)
        if until is not None:
            end = read_moment(until)
        if as_json:
            out_json_lines(store.audit.entries(server, tool, start, end, limit))
            return
        lines = list(store.audit.entries(server, tool, start, end, limit or _AUDIT_ROWS))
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

    verb, *rest = words or ["list"]
    async with opened("approvals", common) as client:
        match verb, [*rest[0].split(":", 1), *rest[1:]] if rest and verb == "explain" else rest:
            case "list", []:
                records.show_approvals(client.host, as_json=as_json)
            case "revoke", [pattern]:
                records.revoke(client.host, pattern)
            case "explain", [server, name, *pairs]:
                tool = await client.host.tool(server, name)
                arguments = json_arguments(args or "{}") | typed_pairs(pairs, tool.schema)
                verdict = client.host.gate.judge(tool, client.host.servers[server].launch, arguments)
                records.show_verdict(verdict, as_json=as_json)
            case _:
                raise UsageError("Write: mcphost approvals [revoke SERVER:TOOL | explain SERVER TOOL KEY=VALUE...]")

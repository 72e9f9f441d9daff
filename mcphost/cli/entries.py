"""add, remove, import and search: the entries of servers in the config."""

import sys
from typing import Annotated

import typer

from mcphost.cli.options import AsJson, Common, Project, Server


async def add(
    common: Common,
    words: Annotated[list[str] | None, typer.Argument(metavar="NAME -- COMMAND... | NAME URL | [NAME] JSON")] = None,
    env: Annotated[
        list[str] | None,
        typer.Option("--env", "-e", metavar="NAME[=VALUE]", help="Set an environment variable. Repeatable."),
    ] = None,
    header: Annotated[
        list[str] | None, typer.Option(metavar="'NAME: VALUE'", help="Send an HTTP header. Repeatable.")
    ] = None,
    from_registry: Annotated[
        str | None, typer.Option(metavar="NAME[@VERSION]", help="Add an entry of the MCP Registry.")
    ] = None,
    sandbox: Annotated[
        bool | None,
        typer.Option("--sandbox/--no-sandbox", show_default=False, help="Confine it. On a terminal, you are asked."),
    ] = None,
    read: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="Its sandbox may read this. Repeatable.")
    ] = None,
    write: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="Its sandbox may write this. Repeatable.")
    ] = None,
    network: Annotated[
        list[str] | None, typer.Option(metavar="HOST", help="Its sandbox may reach this, or with '*' all. Repeatable.")
    ] = None,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Accept the registry's command, and ask nothing more.")
    ] = False,
    no_check: Annotated[bool, typer.Option("--no-check", help="Do not connect to it.")] = False,
    project: Project = False,
) -> int:
    """Add a server, and check that it works.

    JSON is the snippet from a server's README, or - to read it from stdin. To keep a secret out of the file, write
    '${NAME}' in single quotes.
    """
    from mcphost.api.editing import Reach
    from mcphost.cli.adding import check_words, consents, read_headers, read_variables, report_check
    from mcphost.cli.exit_codes import DENIED
    from mcphost.cli.running import opened
    from mcphost.cli.sandboxing import choose_sandbox
    from mcphost.terminal.plain import can_ask, note
    from mcphost.terminal.setup import ask_for_value

    words = words or []
    check_words(words, sys.argv, from_registry=bool(from_registry))
    variables = read_variables(env or [])
    headers = read_headers(header or [])
    async with opened("add", common) as client:
        editor = client.setup.editor(project=project)
        if from_registry:
            name = next(iter(words), None)
            ask_for = None
            if can_ask():
                ask_for = ask_for_value
            draft = await editor.draft_from_registry(from_registry, name, variables, headers, ask_for)
        else:
            draft = editor.draft(words, variables, headers)
        if draft.for_consent and not await consents(draft.for_consent, yes=yes, will_run=not no_check):
            return DENIED
        reach = Reach(tuple(read or ()), tuple(write or ()), tuple(network or ()))
        draft = await choose_sandbox(editor, draft, sandbox, reach, may_ask=can_ask() and not yes)
        if not no_check:
            report_check(await editor.try_out(draft), draft)
        await editor.add(draft)
    note(f"Added {', '.join(draft.servers)} to {editor.path}.")
    for text in draft.notes:
        note(text)
    return 0


async def remove(common: Common, name: Server, project: Project = False) -> None:
    """Remove a server from the config."""
    from mcphost.cli.running import opened
    from mcphost.terminal.plain import note

    async with opened("remove", common) as client:
        editor = client.setup.editor(project=project)
        await editor.remove(name)
    note(f"Removed {name} from {editor.path}.")


async def import_servers(
    common: Common,
    file: Annotated[str | None, typer.Argument(metavar="[FILE]", show_default=False)] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the TOML, and write nothing.")] = False,
    project: Project = False,
) -> None:
    """Copy servers from the configs of other hosts.

    With no FILE, it looks for the configs of Claude Desktop, Claude Code, Cursor, VS Code, Windsurf, Gemini CLI,
    Codex, Zed, opencode and the Go program called mcphost.
    """
    from mcphost.cli.running import opened
    from mcphost.errors import UsageError
    from mcphost.terminal.plain import note, out
    from mcphost.terminal.setup import show_plans
    from mcphost.text import count

    async with opened("import", common) as client:
        editor = client.setup.editor(project=project)
        if not file:
            own, nearby = editor.sources()
            for source in nearby:  # whoever wrote this folder must not get programs into the user's config unasked
                note(f"This folder has a config of {source.host}. To take it too, run: mcphost import {source.path}")
            if not own:
                raise UsageError("No other host's config was found in your home folder. Name one: mcphost import FILE")
        found = editor.plan_import(file)
        show_plans(found.plans)
        if not found.servers:
            note("There is nothing new to import.")
        elif dry_run:
            text, is_masked = found.preview()
            out(text)
            if is_masked:
                note("*** stands for what may be a secret. Without --dry-run, the real values are written.")
        else:
            await editor.add(found)
            note(f"Added {count(len(found.servers), 'server')} to {editor.path}. `mcphost doctor` checks them.")


async def search(
    common: Common,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="Part of a server's name.")],
    limit: Annotated[int, typer.Option(min=1, max=5000, metavar="N", help="Show at most N.")] = 20,
    as_json: AsJson = False,
) -> None:
    """Search the MCP Registry for servers."""
    from mcphost.cli.running import opened
    from mcphost.terminal.plain import note, out_json, table

    async with opened("search", common) as client:
        found = await client.setup.search_registry(text, limit)
    if as_json:
        fields = ("name", "version", "kinds", "description", "status")
        entries = []
        for entry in found:
            entries.append({field: getattr(entry, field) for field in fields})
        out_json(entries)
    elif found:
        rows = [(entry.name, entry.version, ", ".join(entry.kinds), entry.about) for entry in found]
        table(("name", "version", "as", "about"), rows)
        note("To add one: mcphost add --from-registry NAME")
    else:
        note(f"No server has '{text}' in its name. Try one shorter word.")

"""add, remove, import, search, doctor, trust and models."""

from typing import TYPE_CHECKING, Annotated

import typer

from mcphost.cli.options import AsJson, Common, Project, Server

if TYPE_CHECKING:
    from mcphost.events import ServerStatus


async def add(
    common: Common,
    words: Annotated[list[str] | None, typer.Argument(metavar="NAME -- COMMAND... | NAME URL | [NAME] JSON")] = None,
    env: Annotated[
        list[str] | None, typer.Option("--env", "-e", metavar="NAME[=VALUE]", help="A variable. Repeatable.")
    ] = None,
    header: Annotated[list[str] | None, typer.Option(metavar="'NAME: VALUE'", help="A header. Repeatable.")] = None,
    from_registry: Annotated[
        str | None, typer.Option(metavar="NAME[@VERSION]", help="Add an entry of the MCP Registry.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Accept the registry's command without a question.")] = False,
    no_check: Annotated[bool, typer.Option("--no-check", help="Do not connect to it.")] = False,
    project: Project = False,
) -> int:
    """Add a server, and check that it works.

    JSON is the snippet from a server's README, or - to read it from stdin. To keep a secret out of the file, write
    '${NAME}' in single quotes.
    """
    from mcphost.cli.exit_codes import DENIED
    from mcphost.cli.running import opened
    from mcphost.terminal.plain import can_ask, note
    from mcphost.terminal.setup import ask_for_value

    words = words or []
    variables = _read_variables(env or [])
    headers = _read_headers(header or [])
    async with opened("add", common) as client:
        editor = client.setup.editor(project=project)
        if from_registry:
            name = words[0] if words else None
            ask_for = ask_for_value if can_ask() else None
            draft = await editor.draft_from_registry(from_registry, name, variables, headers, ask_for)
        else:
            draft = editor.draft(words, variables, headers)
        if draft.for_consent and not await _consents(draft.for_consent, yes=yes, will_run=not no_check):
            return DENIED
        if not no_check:
            _report_check(await editor.try_out(draft))
        await editor.add(draft)
    note(f"Added {', '.join(draft.servers)} to {editor.path}.")
    for text in draft.notes:
        note(text)
    return 0


def _read_variables(written: list[str]) -> dict[str, str]:
    """A bare `--env NAME` becomes a reference to the user's own variable."""
    from mcphost.errors import UsageError

    variables = {}
    for pair in written:
        name, equals, value = pair.partition("=")
        if not name:
            raise UsageError("Write --env NAME=VALUE.")
        variables[name] = value if equals else f"${{{name}}}"
    return variables


def _read_headers(written: list[str]) -> dict[str, str]:
    import re

    from mcphost.errors import UsageError

    headers = {}
    for line in written:
        match = re.fullmatch(r"([^:=\s]+)\s*[:=]\s*(.*)", line, re.DOTALL)
        if not match:
            raise UsageError("Write --header 'Name: value'.")
        headers[match[1]] = match[2]
    return headers


async def _consents(shown: str, *, yes: bool, will_run: bool) -> bool:
    from mcphost.errors import UsageError
    from mcphost.terminal.plain import can_ask, note

    note(f"\n{shown}", unmasked=True)
    if yes:
        return True
    if can_ask():
        from mcphost.terminal.lines import confirm

        return await confirm("Add it?")
    if will_run:
        raise UsageError("Nothing was run or added. If that command is right, add --yes.")
    return True


def _report_check(servers: "list[ServerStatus]") -> None:
    """Raises UnavailableError, unless all that is missing is a login."""
    from mcphost.errors import UnavailableError
    from mcphost.terminal.plain import note
    from mcphost.text import count, shorten

    for server in servers:
        if server.error is None:
            note(f"{server.name} has {count(len(server.tools), 'tool')}: {shorten(', '.join(server.tools), 400)}")
        elif server.error.kind == "login":
            note(server.error.message)
        else:
            raise UnavailableError(
                f"{server.error.message}\nNothing was added. To add it all the same, use --no-check."
            )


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
    """Take over the servers of other hosts.

    With no FILE, it looks for the configs of Claude Desktop, Claude Code, Cursor, VS Code, Windsurf, Gemini CLI,
    Codex and the Go program called mcphost.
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
        out_json(
            [{"name": e.name, "version": e.version, "kinds": e.kinds, "description": e.description} for e in found]
        )
    elif found:
        table(
            ("name", "version", "as", "about"), [(e.name, e.version, ", ".join(e.kinds), e.description) for e in found]
        )
        note("To add one: mcphost add --from-registry NAME")
    else:
        note(f"No server has '{text}' in its name. Try one shorter word.")


async def doctor(common: Common, as_json: AsJson = False) -> int:
    """Check the config, each server, the model, the rules and the store."""
    from mcphost.cli.exit_codes import exit_code
    from mcphost.cli.running import opened
    from mcphost.terminal.plain import out, out_json

    async with opened("doctor", common) as client:
        checks = await client.setup.doctor()
    code = exit_code(check.failure for check in checks)
    if as_json:
        out_json({"ok": not code, "checks": [{"name": c.name, "status": c.status, "detail": c.detail} for c in checks]})
    else:
        marks = {"ok": "✓", "warning": "!", "failed": "✗"}
        out("\n".join(f"{marks[check.status]} {check.name}: {check.detail}" for check in checks))
    return code


async def trust(
    common: Common,
    revoke: Annotated[bool, typer.Option("--revoke", help="Take the trust back.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Trust it without a question.")] = False,
) -> int:
    """Show ./mcphost.toml, and let it take effect as it is now.

    A person at a terminal is asked to confirm. With no terminal, running this command is the consent.
    """
    from mcphost.cli.exit_codes import DENIED
    from mcphost.cli.running import opened
    from mcphost.terminal.plain import note
    from mcphost.terminal.reaching import at_the_terminal
    from mcphost.terminal.setup import ask_to_trust, show_project_file

    async with opened("trust", common) as client:
        if revoke:
            note(f"{client.setup.revoke_trust()} is not trusted.")
            return 0
        file = client.setup.project_file()
        with at_the_terminal() as someone_is_there:
            if yes or not someone_is_there:
                show_project_file(file)
            elif not await ask_to_trust(file):
                note(f"{file.path} is not trusted.")
                return DENIED
        client.setup.trust(file)
    note(f"Trusted {file.path}, until it changes.")
    return 0


async def models(common: Common, as_json: AsJson = False) -> None:
    """List the models of local servers, and of providers whose keys are set."""
    from mcphost.cli.running import opened
    from mcphost.terminal.plain import note, out, out_json
    from mcphost.terminal.setup import HOW_TO_GET_A_MODEL, show_notes

    async with opened("models", common) as client:
        offers = await client.setup.models()
    found = []
    for offer in offers:
        found += [{"model": model, "provider": offer.provider, "local": offer.local} for model in offer.models]
    if as_json:
        out_json(found)
    elif found:
        out("\n".join(str(entry["model"]) for entry in found))
    show_notes(offers)
    if not (found or any(offer.note for offer in offers)):
        note(HOW_TO_GET_A_MODEL)
    if client.model:
        note(f"In use: {client.model}")

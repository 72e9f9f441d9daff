"""add, remove, import, search, doctor, trust and models."""

from typing import Annotated

import typer

from mcphost.cli.options import AsJson, Common, Project, Server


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
    from contextlib import closing

    from mcphost.cli.running import load_config
    from mcphost.errors import UsageError
    from mcphost.setup.edit import Editor
    from mcphost.setup.sharing import Variables
    from mcphost.store import Store
    from mcphost.terminal import adding
    from mcphost.terminal.plain import can_ask, note

    given, headers = adding.parse_pairs(env or [], header or [])
    with closing(Store()) as store:
        editor = Editor(common.config, store.memory, project=project)
        existing = editor.servers()
        variables = Variables(existing, given, headers) if project else None
        if from_registry:
            base = load_config(common, store).registry_url
            name = words[0] if words else None
            servers = await adding.from_registry(base, from_registry, name, given, variables)
            if variables:
                given, headers = variables.refer_to_tables(min(servers), given, headers)
            servers = adding.completed(servers, given, headers)
        else:
            servers = adding.from_words(words or [], portable=project)
            servers = adding.completed(servers, given, headers)
            if variables:
                servers = variables.share(servers)
        taken = servers.keys() & existing.keys()
        if taken:
            raise editor.taken(min(taken))
        if from_registry:
            adding.show_for_consent(servers, [*given.values(), *headers.values()])
            if can_ask() and not yes:
                from mcphost.terminal.lines import confirm

                if not await confirm("Add it?"):
                    return 4
            elif not (yes or no_check):
                raise UsageError("Nothing was run or added. If that command is right, add --yes.")
        if not no_check:
            if variables:
                variables.export()
            await adding.check(servers, editor.path, store)
        await editor.add(servers)
        note(f"Added {', '.join(servers)} to {editor.path}.")
        if variables:
            for text in variables.notes(*servers):
                note(text)
        return 0


async def remove(common: Common, name: Server, project: Project = False) -> None:
    """Remove a server from the config."""
    from contextlib import closing

    from mcphost.servers.keeper.control import ask_keepers
    from mcphost.setup.edit import Editor
    from mcphost.store import Store
    from mcphost.terminal.plain import note

    with closing(Store()) as store:
        editor = Editor(common.config, store.memory, project=project)
        await editor.remove(name)
    await ask_keepers("stop", name)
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
    from contextlib import closing
    from pathlib import Path

    from mcphost.errors import UsageError
    from mcphost.setup.edit import Editor, as_toml
    from mcphost.setup.importing import Source, find_sources, plan
    from mcphost.setup.sharing import masked
    from mcphost.store import Store
    from mcphost.terminal.plain import note, out
    from mcphost.terminal.welcome import show_plans
    from mcphost.text import count

    own = find_sources(in_folder=False)
    sources = [Source("File", Path(file).expanduser().absolute())] if file else own
    nearby = [] if file else [source for source in find_sources(in_folder=True) if source not in own]
    for source in nearby:  # whoever wrote this folder must not get programs into the user's config unasked
        note(f"This folder has a config of {source.host}. To take it too, run: mcphost import {source.path}")
    if not sources:
        raise UsageError("No other host's config was found in your home folder. Name one: mcphost import FILE")
    with closing(Store()) as store:
        editor = Editor(common.config, store.memory, project=project)
        plans = plan(sources, editor.servers(), named=bool(file), shared=project)
        show_plans(plans)
        if not (servers := {name: settings for step in plans for name, settings in step.servers.items()}):
            note("There is nothing new to import.")
        elif dry_run:
            shown = {name: masked(settings) for name, settings in servers.items()}
            out(as_toml(shown))
            if shown != servers:
                note("*** stands for what may be a secret. Without --dry-run, the real values are written.")
        else:
            await editor.add(servers)
            note(f"Added {count(len(servers), 'server')} to {editor.path}. `mcphost doctor` checks them.")


async def search(
    common: Common,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="Part of a server's name.")],
    limit: Annotated[int, typer.Option(min=1, max=5000, metavar="N", help="Show at most N.")] = 20,
    as_json: AsJson = False,
) -> None:
    """Search the MCP Registry for servers."""
    from mcphost.cli.running import opened
    from mcphost.setup import registry
    from mcphost.terminal.plain import note, out_json, table

    async with opened("search", common) as client:
        found = await registry.search(client.host.config.registry_url, text, limit)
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
    from contextlib import closing

    from mcphost.cli.running import load_config, opened
    from mcphost.errors import McphostError, StoreError, worst
    from mcphost.setup.doctor import examine, failed
    from mcphost.store import Store
    from mcphost.terminal.plain import out, out_json

    try:
        with closing(Store()) as store:
            config = load_config(common, store, quiet=True)
        async with opened("doctor", common, config=config) as client:
            checks = await examine(client)
    except McphostError as error:
        checks = [failed("store" if isinstance(error, StoreError) else "config", error.failure)]
    code = worst(check.exit_code for check in checks)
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
    from contextlib import closing

    from mcphost.config.layers import project_config
    from mcphost.errors import UsageError
    from mcphost.store import Store
    from mcphost.terminal.plain import note
    from mcphost.terminal.reaching import at_the_terminal
    from mcphost.terminal.welcome import offer_trust

    if not (path := project_config()).is_file():
        raise UsageError(f"There is no {path} to trust. `mcphost add --project` makes one.")
    with closing(Store()) as store:
        if revoke:
            store.memory.trust(path, None)
            trusted = False
        else:
            with at_the_terminal() as someone_is_there:
                trusted = await offer_trust(path, store.memory, yes=yes or not someone_is_there)
    note(f"Trusted {path}, until it changes." if trusted else f"{path} is not trusted.")
    return 0 if trusted or revoke else 4


async def models(common: Common, as_json: AsJson = False) -> None:
    """List the models of local servers, and of providers whose keys are set."""
    from mcphost.cli.running import opened
    from mcphost.models.discover import discover
    from mcphost.terminal.plain import note, out, out_json
    from mcphost.terminal.welcome import NO_MODEL

    async with opened("models", common) as client:
        offers = await discover(client.host.config.providers)
    found = [{"model": model, "provider": o.provider, "local": o.local} for o in offers for model in o.models]
    if as_json:
        out_json(found)
    elif found:
        out("\n".join(str(entry["model"]) for entry in found))
    notes = [offer.note for offer in offers if offer.note] or ([] if found else NO_MODEL[:2])
    for text in notes:
        note(text)
    if client.model_name:
        note(f"In use: {client.model_name}")

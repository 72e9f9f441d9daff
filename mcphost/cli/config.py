"""config, enable and disable."""

from typing import Annotated

import typer

from mcphost.cli.options import AsJson, Common, Project, Server


async def config(
    common: Common,
    schema: Annotated[bool, typer.Option("--schema", help="Print the config's JSON Schema, for editors.")] = False,
    edit: Annotated[bool, typer.Option("--edit", help="Open the file in your editor, and then check it.")] = False,
    project: Project = False,
    as_json: AsJson = False,
) -> None:
    """Show the config's files and what is in effect, without secrets."""
    from mcphost.cli.running import opened
    from mcphost.data import dumps
    from mcphost.errors import UsageError
    from mcphost.terminal.config import edit_until_right, show_config
    from mcphost.terminal.plain import out, out_json

    if (project and not edit) or (edit and (schema or as_json)):
        raise UsageError("Write `mcphost config` alone, or with --json, --schema, --edit or --edit --project.")
    async with opened("config", common) as client:
        if schema:
            out(dumps(client.setup.config_schema(), indent=2), is_json=True)
        elif edit:
            await edit_until_right(client.setup.editor(project=project))
        elif as_json:
            out_json(client.setup.in_effect())
        else:
            show_config(client.setup.in_effect())


async def enable(common: Common, name: Server, project: Project = False) -> None:
    """Switch a server on, in your config or for this project."""
    await _switch(common, name, on=True, project=project)


async def disable(common: Common, name: Server, project: Project = False) -> None:
    """Switch a server off, in your config or for this project."""
    await _switch(common, name, on=False, project=project)


async def _switch(common: Common, name: str, *, on: bool, project: bool) -> None:
    from mcphost.cli.running import opened
    from mcphost.terminal.plain import note

    async with opened("config", common) as client:
        editor = client.setup.editor(project=project)
        await editor.switch(name, on=on)
        if on:
            note(f"Enabled {name} in {editor.path}.")
        else:
            note(f"Disabled {name} in {editor.path}.")
        if client.setup.is_enabled(name) == on:
            return
        if not project:
            note("In this folder, mcphost.toml overrules that. To change it there, add --project.")
        elif client.setup.untrusted_file():
            note("That takes effect once the file is trusted. See `mcphost trust`.")
        elif name not in client.setup.in_effect()["mcpServers"]:
            note("You have no server of that name, so that changes nothing for you.")
        else:
            note("That file is not in use, since --config or MCPHOST_CONFIG names another.")

"""call, tools, resources and prompts."""

from typing import Annotated

import typer

from mcphost.cli import suggestions
from mcphost.cli.options import AnyServer, AsJson, Common, Pairs, Server


async def call(
    common: Common,
    server: Server,
    tool: Annotated[str, typer.Argument(metavar="TOOL", autocompletion=suggestions.tools, show_default=False)] = "",
    pairs: Pairs = None,
    args: Annotated[str | None, typer.Option(metavar="JSON|@FILE|-", help="The arguments as a JSON object.")] = None,
    keep_alive: Annotated[
        float | None,
        typer.Option(min=0, max=10**9, metavar="SECONDS", help="Keep the server running for later commands."),
    ] = None,
    as_json: AsJson = False,
) -> int:
    """Call one tool, with no model.

    Each KEY=VALUE is typed from the tool's schema, and wins over --args. Only a deny rule stops the call.
    """
    from functools import partial

    from mcphost.calls.host import Origin
    from mcphost.cli.running import fail, opened
    from mcphost.errors import UsageError
    from mcphost.files import read_text
    from mcphost.schema.arguments import json_arguments, typed_pairs
    from mcphost.terminal.plain import out, out_json, result_parts
    from mcphost.terminal.screen import Screen
    from mcphost.threads import in_thread
    from mcphost.tools import Call

    if ":" in server:  # as rules and the audit log write it
        pairs, (server, tool) = [*filter(None, [tool]), *(pairs or ())], server.split(":", 1)
    if not tool:
        raise UsageError(f"Missing argument TOOL. `mcphost tools {server}` lists them.")
    if args is not None and (args == "-" or args.startswith("@")):
        args = await in_thread(partial(read_text, args.removeprefix("@")))
    arguments = {} if args is None else json_arguments(args)
    screen = Screen()
    async with opened("call", common, screen=screen) as client:
        if keep_alive is not None and keep_alive >= 0:  # which "nan" is not
            client.host.keep_alive(server, keep_alive)
        found = await client.host.tool(server, tool)
        made = Call(server, tool, arguments | typed_pairs(pairs or [], found.schema))
        try:
            with screen.progress():
                await client.host.call(made, Origin(own=True))
        finally:  # after Ctrl-C too, a script must learn whether the call had left
            if as_json and made.result:
                out_json(made.result)
            elif made.outcome == "ok":
                for part in result_parts(made):
                    out(part)
            code = fail(made.failure, as_json=as_json and not made.result) if made.failure else 0
        return code


async def tools(
    common: Common,
    server: AnyServer = None,
    tool: Annotated[str | None, typer.Argument(metavar="[TOOL]", autocompletion=suggestions.tools)] = None,
    search: Annotated[str | None, typer.Option(metavar="TEXT", help="Show the best matches first.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, metavar="N", help="Show at most N (10 with --search).")] = None,
    as_json: AsJson = False,
) -> int:
    """List tools, or explain one."""
    from mcphost.cli.running import exit_code, opened
    from mcphost.terminal import listings

    async with opened("tools", common) as client:
        if server and tool:
            await listings.explain_tool(client, server, tool, as_json=as_json)
            return 0
        return exit_code(await listings.show_tools(client, server, search, limit, as_json=as_json))


async def resources(
    common: Common,
    server: AnyServer = None,
    uri: Annotated[str | None, typer.Argument(metavar="[URI]")] = None,
    as_json: AsJson = False,
) -> int:
    """List resources, or read one."""
    from mcphost.cli.running import exit_code, fail, opened
    from mcphost.terminal import listings

    async with opened("resources", common) as client:
        if server and uri:
            failure = (await listings.read_resource(client, server, uri, as_json=as_json)).failure
            return fail(failure, as_json=as_json) if failure else 0
        return exit_code(await listings.show_resources(client, server, as_json=as_json))


async def prompts(
    common: Common,
    server: AnyServer = None,
    name: Annotated[str | None, typer.Argument(metavar="[NAME]")] = None,
    pairs: Pairs = None,
    as_json: AsJson = False,
) -> int:
    """List prompts, or print one."""
    from mcphost.cli.running import exit_code, opened
    from mcphost.terminal import listings

    async with opened("prompts", common) as client:
        if server and name:
            await listings.show_prompt(client, server, name, pairs or [], as_json=as_json)
            return 0
        return exit_code(await listings.show_prompts(client, server, as_json=as_json))

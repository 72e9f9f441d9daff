"""call, tools, resources and prompts."""

from typing import TYPE_CHECKING, Annotated

import typer

from mcphost.cli import suggestions
from mcphost.cli.options import AnyServer, AsJson, Common, Pairs, Server

if TYPE_CHECKING:
    from mcphost.api.client import Client
    from mcphost.data import Json
    from mcphost.terminal.screen import Screen
    from mcphost.tools import Call, Tool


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
    from mcphost.cli.running import opened
    from mcphost.errors import UsageError
    from mcphost.schema.arguments import typed_pairs
    from mcphost.terminal.screen import Screen
    from mcphost.tools import with_label_split

    words = with_label_split(list(filter(None, [server, tool])) + (pairs or []))
    if len(words) < 2:
        raise UsageError(f"Missing argument TOOL. `mcphost tools {server}` lists them.")
    server, tool, *pairs = words
    arguments = await _read_arguments(args)
    screen = Screen()
    async with opened("call", common, screen=screen) as client:
        if keep_alive is not None:
            client.servers.keep_alive(server, keep_alive)
        found = await client.offers.tool(server, tool)
        arguments |= typed_pairs(pairs, found.schema)
        return await _call_and_print(client, screen, found, arguments, as_json=as_json)


async def _read_arguments(args: str | None) -> "Json":
    from mcphost.files import read_text
    from mcphost.schema.arguments import json_arguments
    from mcphost.threads import in_thread

    if args is None:
        return {}
    if args == "-" or args.startswith("@"):
        return json_arguments(await in_thread(lambda: read_text(args.removeprefix("@"))))
    return json_arguments(args)


async def _call_and_print(client: "Client", screen: "Screen", tool: "Tool", arguments: "Json", *, as_json: bool) -> int:
    import asyncio

    from mcphost.events import CallEnded, Event

    ended: list[Call] = []

    def keep_the_end(event: Event) -> None:
        if isinstance(event, CallEnded):
            ended.append(event.call)

    try:
        with screen.progress(), client.events.subscribe(keep_the_end):
            made = await client.call(tool.server, tool.name, arguments)
    except asyncio.CancelledError:
        for made in ended:  # after Ctrl-C too, a script must learn whether the call had left
            _print_call(made, as_json=as_json)
        raise
    return _print_call(made, as_json=as_json)


def _print_call(made: "Call", *, as_json: bool) -> int:
    from mcphost.api.records import saved_parts
    from mcphost.cli.running import fail
    from mcphost.terminal.plain import out, out_json

    if as_json and made.result:
        out_json(made.result)
    elif made.outcome == "ok":
        for part in saved_parts(made):
            out(part)
    if made.failure:
        return fail(made.failure, as_json=as_json and not made.result)
    return 0


async def tools(
    common: Common,
    server: AnyServer = None,
    tool: Annotated[str | None, typer.Argument(metavar="[TOOL]", autocompletion=suggestions.tools)] = None,
    search: Annotated[str | None, typer.Option(metavar="TEXT", help="Show the best matches first.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, metavar="N", help="Show at most N (10 with --search).")] = None,
    as_json: AsJson = False,
) -> int:
    """List tools, or explain one."""
    from mcphost.cli.exit_codes import exit_code
    from mcphost.cli.running import opened
    from mcphost.terminal import listings

    async with opened("tools", common) as client:
        is_denied = client.approvals.denies_every_call
        if server and tool:
            found = await client.offers.tool(server, tool)
            listings.explain_tool(found, is_denied, in_demo=client.servers.is_demo(server), as_json=as_json)
            return 0
        listing = await client.offers.tools(server, search, limit)
        listings.show_tools(listing, is_denied, searched=search is not None, as_json=as_json)
        return exit_code(listing.failures)


async def resources(
    common: Common,
    server: AnyServer = None,
    uri: Annotated[str | None, typer.Argument(metavar="[URI]")] = None,
    as_json: AsJson = False,
) -> int:
    """List resources, or read one."""
    from mcphost.cli.exit_codes import exit_code
    from mcphost.cli.running import opened
    from mcphost.terminal import listings

    async with opened("resources", common) as client:
        if server and uri:
            return _print_resource(await client.read_resource(server, uri), as_json=as_json)
        listing = await client.offers.resources(server)
        listings.show_resources(listing, as_json=as_json)
        return exit_code(listing.failures)


def _print_resource(read: "Call", *, as_json: bool) -> int:
    from mcphost.cli.running import fail
    from mcphost.terminal.plain import out_json

    if read.failure:
        return fail(read.failure, as_json=as_json)
    if as_json and read.result:
        out_json({"contents": [block["resource"] for block in read.result["content"]]})
        return 0
    return _print_call(read, as_json=False)


async def prompts(
    common: Common,
    server: AnyServer = None,
    name: Annotated[str | None, typer.Argument(metavar="[NAME]")] = None,
    pairs: Pairs = None,
    as_json: AsJson = False,
) -> int:
    """List prompts, or print one."""
    from mcphost.cli.exit_codes import exit_code
    from mcphost.cli.running import opened
    from mcphost.schema.arguments import split_pairs
    from mcphost.terminal import listings

    async with opened("prompts", common) as client:
        if server and name:
            arguments = split_pairs(pairs or [], await client.offers.prompt_arguments(server, name))
            listings.show_prompt(await client.offers.prompt(server, name, arguments), as_json=as_json)
            return 0
        listing = await client.offers.prompts(server)
        listings.show_prompts(listing, as_json=as_json)
        return exit_code(listing.failures)

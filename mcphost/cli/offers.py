"""tools, resources and prompts: what servers offer."""

from typing import Annotated

import typer

from mcphost.cli import suggestions
from mcphost.cli.options import AnyServer, AsJson, Common, Pairs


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
    from mcphost.cli.calling import print_resource
    from mcphost.cli.exit_codes import exit_code
    from mcphost.cli.running import opened
    from mcphost.terminal import listings

    async with opened("resources", common) as client:
        if server and uri:
            return print_resource(await client.read_resource(server, uri), as_json=as_json)
        listing = await client.offers.resources(server)
        listings.show_resources(listing, as_json=as_json)
        return exit_code(listing.failures)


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

"""call. Its work is in `calling`."""

from typing import Annotated

import typer

from mcphost.cli.options import AsJson, Common, Pairs, Server, ToolName


async def call(
    common: Common,
    server: Server,
    tool: ToolName = "",
    pairs: Pairs = None,
    args: Annotated[str | None, typer.Option(metavar="JSON|@FILE|-", help="The arguments as a JSON object.")] = None,
    file: Annotated[
        list[str] | None, typer.Option(metavar="KEY=PATH", help="Give an argument the text of a file. Repeatable.")
    ] = None,
    keep_alive: Annotated[
        float | None,
        typer.Option(min=0, max=10**9, metavar="SECONDS", help="Keep the server running for later commands."),
    ] = None,
    as_json: AsJson = False,
) -> int:
    """Call one tool, with no model.

    Each VALUE gets its type from the tool's schema, and KEY:=JSON is taken as written. Both win over --args. Only a
    deny rule stops the call.
    """
    from mcphost.cli.calling import call_and_print, name_the_tool, read_arguments
    from mcphost.cli.running import opened
    from mcphost.schema.arguments import typed_pairs
    from mcphost.terminal.screen import Screen

    server, tool, pairs = name_the_tool(server, tool, pairs or [])
    arguments = await read_arguments(args)
    if file:
        from mcphost.cli.file_arguments import pairs_from_files

        pairs += await pairs_from_files(file, stdin_is_taken=args in ("-", "@-"))
    screen = Screen()
    async with opened("call", common, screen=screen) as client:
        if keep_alive is not None:
            client.servers.keep_alive(server, keep_alive)
        found = await client.offers.tool(server, tool)
        arguments |= typed_pairs(pairs, found.schema)
        return await call_and_print(client, screen, found, arguments, as_json=as_json)

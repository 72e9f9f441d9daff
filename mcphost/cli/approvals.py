"""approvals, and its sub-commands."""

from typing import Annotated

import typer

from mcphost.cli.groups import Group
from mcphost.cli.options import AsJson, Common, ErrorAsJson, Pairs, Server, ToolName


def _options(
    common: Common,
    args: Annotated[str | None, typer.Option(hidden=True)] = None,
    as_json: AsJson = False,
) -> None:
    """List the rules and grants, revoke a grant, or explain a decision.

    With no command, it lists them.
    """


async def _list(common: Common, as_json: AsJson = False) -> None:
    """List the rules and the saved grants."""
    from mcphost.cli.running import opened
    from mcphost.terminal.grants import show_approvals

    async with opened("approvals", common) as client:
        show_approvals(client.approvals.rules(), client.approvals.grants(), as_json=as_json)


async def _revoke(
    common: Common,
    pattern: Annotated[str, typer.Argument(metavar="SERVER:TOOL", help="It may hold globs.")],
    as_json: ErrorAsJson = False,
) -> None:
    """Take back saved grants."""
    from mcphost.cli.running import opened
    from mcphost.terminal.grants import show_revoked

    async with opened("approvals", common) as client:
        show_revoked(client.approvals.revoke(pattern))


async def _explain(
    common: Common,
    server: Server,
    tool: ToolName = "",
    pairs: Pairs = None,
    args: Annotated[str | None, typer.Option(metavar="JSON", help="The arguments as a JSON object.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show which rule or grant would decide a call.

    It starts the server, to read the tool's definition. It calls nothing.
    """
    from mcphost.cli.calling import name_the_tool
    from mcphost.cli.running import opened
    from mcphost.schema.arguments import json_arguments, typed_pairs
    from mcphost.terminal.grants import show_verdict

    server, tool, pairs = name_the_tool(server, tool, pairs or [])
    arguments = json_arguments(args or "{}")
    async with opened("approvals", common) as client:
        found = await client.offers.tool(server, tool)
        arguments |= typed_pairs(pairs, found.schema)
        show_verdict(await client.approvals.explain(server, tool, arguments), as_json=as_json)


approvals = Group(_options, {"list": _list, "revoke": _revoke, "explain": _explain})

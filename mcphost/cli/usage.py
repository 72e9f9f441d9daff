"""usage."""

from typing import Annotated

import typer

from mcphost.cli.options import AsJson, Common


async def usage(
    common: Common,
    since: Annotated[str | None, typer.Option(metavar="AGE", help="Only from this time: 2h, 7d or 2027-01-31.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show tokens and their cost, by day and model."""
    from mcphost.cli.moments import read_moment
    from mcphost.cli.running import opened
    from mcphost.terminal.costs import show_usage
    from mcphost.terminal.plain import out_json

    start = None
    if since is not None:
        start = read_moment(since)
    async with opened("usage", common) as client:
        days = client.usage(start)
    if as_json:
        out_json([day.as_json() for day in days])
    else:
        show_usage(days)

"""join."""

from typing import Annotated

import typer

from mcphost.cli.options import Common


async def join(
    common: Common,
    outputs: Annotated[list[str], typer.Argument(metavar="OUTPUT...", help="The -o of each batch.")],
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write JSON lines here, or a .csv or .tsv table."),
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an existing file.")] = False,
) -> None:
    """Write a finished batch in another format, or its shards as one.

    The records come from the journal beside each OUTPUT, in input order. Nothing is asked or called again.
    """
    from mcphost.cli.running import opened
    from mcphost.terminal.plain import note
    from mcphost.terminal.progress import describe_outcomes
    from mcphost.text import count

    async with opened("join", common) as client:
        tally = client.join(outputs, output=output, overwrite=overwrite)
    note(f"Wrote {count(tally.total, 'row')}: {describe_outcomes(tally)}.")

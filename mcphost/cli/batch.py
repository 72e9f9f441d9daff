"""batch."""

from typing import Annotated

import typer

from mcphost.cli.options import Asking, Common, Schema


async def batch(
    common: Common,
    asking: Asking,
    file: Annotated[str, typer.Argument(metavar="FILE", help="A .txt, .jsonl, .csv or .tsv file, or - for stdin.")],
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write JSON lines here, or a .csv or .tsv table."),
    ] = None,
    template: Annotated[str | None, typer.Option(metavar="TEXT", help="The prompt, with {fields} of the row.")] = None,
    kind: Annotated[str | None, typer.Option("--format", metavar="KIND", help="txt, jsonl, csv or tsv.")] = None,
    jobs: Annotated[int, typer.Option("--jobs", "-j", min=1, max=512, metavar="N", help="Rows at once.")] = 1,
    timeout: Annotated[
        float | None, typer.Option(min=0.001, metavar="SECONDS", help="The longest a row may take.")
    ] = None,
    max_failures: Annotated[int | None, typer.Option(min=1, metavar="N", help="Stop after N failed rows.")] = None,
    schema: Schema = None,
    shard: Annotated[str | None, typer.Option(metavar="I/N", help="Run share I of N, counted from 1.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the run that wrote -o.")] = False,
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="Resume, and go on with failed rows. No call runs twice.")
    ] = False,
    repeat_calls: Annotated[
        bool, typer.Option("--repeat-calls", help="Resume, and start failed rows afresh, repeating calls that ran.")
    ] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an existing output.")] = False,
) -> int:
    """Run many questions or calls, and write one record for each."""
    import sys
    from contextlib import closing
    from pathlib import Path

    from mcphost.batch import rows as reading
    from mcphost.batch.destination import Destination
    from mcphost.batch.runner import Options, Runner, prepare
    from mcphost.cli.running import opened, read_schema
    from mcphost.cli.talk import require_model
    from mcphost.terminal.plain import note
    from mcphost.terminal.progress import Progress, advise
    from mcphost.terminal.screen import Screen
    from mcphost.threads import in_thread

    options = Options(jobs, timeout, max_failures, read_schema(schema), retry_failed, repeat_calls)
    rows = await in_thread(lambda: reading.read_rows(file, kind, template, note))
    if shard:
        rows = reading.shard(rows, shard)
    path = None
    if output not in (None, "-"):
        path = Path(output)
    screen = Screen("all" if common.verbose else "refused")
    resume = resume or retry_failed or repeat_calls
    with closing(Destination(path, file, rows, options, resume=resume, overwrite=overwrite)) as destination:
        async with opened("batch", common, asking, screen, questions=False) as client:
            if any(row.prompt is not None for row in rows):
                await require_model(client, ask=False)
            await prepare(client, rows, reading.source_name(file))
            with destination.begin() as write:
                runner = Runner(client, rows, destination.journal, options, screen)
                tally, bar = runner.tally, sys.stderr.isatty() and bool(path or not sys.stdout.isatty())
                try:
                    with Progress(tally, jobs).shown(bar=bar):
                        await runner.run(write)
                finally:
                    if tally.stopped:
                        note(f"Error: {tally.stopped.message}")
                    if path:
                        advise(tally, overwrite=overwrite, repeat_calls=repeat_calls)
            return tally.exit_code

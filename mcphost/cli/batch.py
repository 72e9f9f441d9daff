"""batch."""

from typing import Annotated

import typer

from mcphost.cli.options import Asking, Common, Schema

_OPEN_FILES = 4096  # enough for the most jobs


async def batch(
    common: Common,
    asking: Asking,
    file: Annotated[str, typer.Argument(metavar="FILE", help="A .txt, .jsonl, .csv or .tsv file, or - for stdin.")],
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write JSON lines here, or a .csv or .tsv table."),
    ] = None,
    template: Annotated[str | None, typer.Option(metavar="TEXT", help="The prompt, with {fields} of the row.")] = None,
    attach: Annotated[
        list[str] | None,
        typer.Option(
            "--attach", "-a", metavar="PATH|SERVER:URI", help="Attach this. It may hold {fields}. Repeatable."
        ),
    ] = None,
    kind: Annotated[str | None, typer.Option("--format", metavar="KIND", help="txt, jsonl, csv or tsv.")] = None,
    jobs: Annotated[int, typer.Option("--jobs", "-j", min=1, max=512, metavar="N", help="Rows at once.")] = 1,
    timeout: Annotated[
        float | None, typer.Option(min=0.001, metavar="SECONDS", help="The longest a row may take.")
    ] = None,
    max_failures: Annotated[int | None, typer.Option(min=1, metavar="N", help="Stop after N failed rows.")] = None,
    schema: Schema = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print each prompt and estimate the cost. Run nothing.")
    ] = False,
    limit: Annotated[int | None, typer.Option(min=1, metavar="N", help="Run only N more rows.")] = None,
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

    from mcphost import platform
    from mcphost.chat.welcome import explain_no_model
    from mcphost.cli.exit_codes import exit_code
    from mcphost.cli.garbage import collected_often
    from mcphost.cli.running import opened, read_schema, script_screen
    from mcphost.errors import Failure
    from mcphost.terminal.dry_run import show_estimate, show_rows
    from mcphost.terminal.plain import note
    from mcphost.terminal.progress import Progress, advise

    platform.raise_open_file_limit(_OPEN_FILES)
    to_a_file = output not in (None, "-")
    screen = script_screen(verbose=common.verbose)
    async with (
        opened("batch", common, asking, screen, questions=False) as client,
        client.batch(
            file,
            output=output,
            template=template,
            attach=attach or (),
            format=kind,
            schema=read_schema(schema),
            shard=shard,
            limit=limit,
            jobs=jobs,
            timeout=timeout,
            max_failures=max_failures,
            resume=resume,
            retry_failed=retry_failed,
            repeat_calls=repeat_calls,
            overwrite=overwrite,
            dry_run=dry_run,
        ) as run,
    ):
        if dry_run:
            show_rows(run.pending)
        if run.needs_a_model and not client.model:
            raise await explain_no_model(client)
        if dry_run:
            show_estimate(await run.estimate(), client.model)
            return 0
        await run.prepare()
        tally = run.tally
        has_room_for_a_bar = sys.stderr.isatty() and (to_a_file or not sys.stdout.isatty())
        try:
            with Progress(tally, jobs, limit).shown(bar=has_room_for_a_bar), collected_often():
                await run.run()
        finally:
            if tally.stopped:
                note(f"Error: {tally.stopped.message}")
            if to_a_file:
                flags = {"--limit": limit, "--overwrite": overwrite, "--repeat-calls": repeat_calls}
                advise(tally, used_flags=[flag for flag, value in flags.items() if value])
    return exit_code([tally.stopped, *(Failure(kind, "") for kind in tally.failures)])

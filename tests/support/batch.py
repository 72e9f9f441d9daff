"""JSON lines in and out, and a batch that runs without starting the command."""

import asyncio
import json

import mcphost
from mcphost.cli.exit_codes import exit_code
from mcphost.errors import Failure


def records(text):
    return [json.loads(line) for line in text.splitlines()]


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def run_batch(source, output="out.jsonl", *, code=0, allow=(), **options):
    """Run a batch through the Python API, and check the exit code that its failures stand for. Gives the tally."""

    async def run():
        async with mcphost.open_host(allow=allow) as client, client.batch(source, output=output, **options) as batch:
            return await batch.run()

    tally = asyncio.run(run())
    failures = [Failure(kind, "") for kind in tally.failures]
    assert exit_code([tally.stopped, *failures]) == code
    return tally

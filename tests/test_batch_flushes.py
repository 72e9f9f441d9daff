"""Jobs share the flushes of the journal, and none goes on before its own step is in the journal's file."""

import asyncio
from contextlib import closing

import pytest

from mcphost.batch.journal import Journal, Plan
from mcphost.steps import User


@pytest.mark.parametrize(("jobs", "busy"), [(1, 1), (4, 4), (8, 3)])
def test_a_step_is_in_the_file_itself_once_its_flush_returns(tmp_path, jobs, busy):
    path = tmp_path / "out.journal"

    async def job(journal, row):
        for position in range(3):
            text = f"row {row} step {position}"
            journal.save(row, position, User(text))
            await journal.flush()
            assert text.encode() in path.read_bytes()
            await asyncio.sleep(row / 1000)  # so that the jobs fall out of step

    async def run():
        with closing(Journal(path, durable=True, jobs=jobs)) as journal:
            journal.begin("input", Plan(whole="", whole_rows=0, shard="", positions=[], properties=[]), resume=False)
            await asyncio.gather(*(job(journal, row) for row in range(busy)))

    asyncio.run(run())

"""A batch: a file of rows in, and one record for each out."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing
from functools import partial

from mcphost import platform
from mcphost.api.core import Core
from mcphost.batch.destination import Destination
from mcphost.batch.estimate import Estimate
from mcphost.batch.options import BatchOptions
from mcphost.batch.rows import Row, read_rows, shard, source_name
from mcphost.batch.runner import Runner
from mcphost.batch.tally import Tally
from mcphost.batch.worker import Worker
from mcphost.errors import UsageError
from mcphost.events import Event, Notice, UsageReported
from mcphost.threads import in_thread

__all__ = ["Batch", "BatchOptions", "Estimate", "Row", "Tally", "open_batch"]

_RETRIES = 16  # with the backoff, about ten minutes in which no request gets through
_FILES_FOR_A_JOB = 2  # a connection to the model, and one to a remote server
_FILES_FOR_A_SERVER = 6
_SPARE_FILES = 32


class Batch:
    """Its rows have been read, and its output is reserved. Nothing has been started or written yet."""

    def __init__(
        self, core: Core, source: str, rows: list[Row], destination: Destination, options: BatchOptions
    ) -> None:
        self.tally = Tally(total=len(rows))
        self._core = core
        self._source = source
        self._rows = rows
        self._destination = destination
        self._options = options
        self._agents = core.new_agents(retries=_RETRIES)
        self._worker = Worker(self._agents, core.model, core.scope, options)
        self._is_prepared = False

    @property
    def needs_a_model(self) -> bool:
        return any(row.prompt is not None for row in self._rows)

    @property
    def pending(self) -> list[Row]:
        """The rows that `run` would take up."""
        runner = self._runner(Tally(total=len(self._rows)))
        return [self._rows[number] for number in runner.pending()]

    async def prepare(self) -> None:
        """Start the servers, and check each call and attachment. Raises McphostError, with the output untouched."""
        if self._is_prepared:
            return
        name = source_name(self._source)
        await self._worker.prepare(self._rows, name)
        await self._worker.check_attachments(self._rows_that_may_run(), name)
        self._is_prepared = True

    async def estimate(self) -> Estimate:
        """What the pending rows would cost. The model is asked nothing, and no tool is called."""
        await self.prepare()
        return await self._worker.estimate(self.pending)

    async def run(self) -> Tally:
        """A row that fails says so in its record. `stopped` in the tally says why the run ended early, if it did."""
        if self._options.dry_run:
            raise UsageError("This batch is only a dry run. To run it, open it again without `dry_run`.")
        await self.prepare()
        with self._destination.begin() as write, self._core.meter.events.subscribe(self._count_usage):
            await self._runner(self.tally).run(write, self._jobs_that_fit())
        return self.tally

    async def close(self) -> None:
        await self._agents.close()

    def _runner(self, tally: Tally) -> Runner:
        return Runner(self._rows, self._destination.journal, self._worker, self._options, tally)

    def _rows_that_may_run(self) -> list[Row]:
        """In this run or a later one. The files of a row that is done need no longer be there."""
        runner = self._runner(Tally(total=len(self._rows)))
        return [self._rows[number] for number in runner.unfinished()]

    def _count_usage(self, event: Event) -> None:
        """By request and not by row, since a row may hold an earlier run's requests, and a request may be no row's."""
        if isinstance(event, UsageReported):
            self.tally.usage += event.usage

    def _jobs_that_fit(self) -> int:
        limit = platform.open_file_limit()
        spare = limit - _SPARE_FILES - _FILES_FOR_A_SERVER * len(self._core.host.servers.active)
        most = max(spare // _FILES_FOR_A_JOB, 1)
        if limit < 0 or self._options.jobs <= most:
            return self._options.jobs
        text = f"Running {most} jobs, since only {limit} files may be open. For more, raise `ulimit -n`."
        self._core.notices.emit(Notice(text))
        return most


@asynccontextmanager
async def open_batch(core: Core, source: str, options: BatchOptions) -> AsyncIterator[Batch]:
    servers = []
    if options.attach:
        servers = [server.name for server in core.host.servers]
    skipped: list[str] = []
    try:
        saved_template = core.resolved.options.template
        all_rows = await in_thread(partial(read_rows, source, options, skipped.append, saved_template, servers))
    finally:
        for text in skipped:
            core.notices.emit(Notice(text))
    rows = all_rows
    if options.shard:
        rows = shard(all_rows, options.shard)
    profile = core.resolved.options.profile or ""
    async with AsyncExitStack() as stack:
        destination = stack.enter_context(closing(Destination(source, rows, all_rows, options, profile)))
        if core.options.profile is None:  # one that is named is meant
            destination.require_same_profile()
        batch = Batch(core, source, rows, destination, options)
        stack.push_async_callback(batch.close)
        yield batch

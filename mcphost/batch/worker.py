"""What all the rows of a run are run with: its servers, its model and its time limit."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from msgspec import structs

from mcphost.agent.agents import Agents
from mcphost.batch.attempt import Attempt, DirectCall, Question
from mcphost.batch.options import BatchOptions
from mcphost.batch.rows import Row, check_other_columns
from mcphost.calls.host import check_arguments
from mcphost.calls.scope import Scope
from mcphost.errors import Failure, UsageError
from mcphost.events import CallEnded, Event, Notice
from mcphost.steps import Storage


class Worker:
    """Of a row's events, `scope.emit` gets the notices and the ends of calls."""

    def __init__(self, agents: Agents, model: str | None, scope: Scope, options: BatchOptions) -> None:
        self._agents = agents
        self._host = agents.host
        self._model = model
        self._emit = scope.emit
        self._scope = structs.replace(scope, emit=self._report)
        self._options = options

    async def prepare(self, rows: list[Row], source: str) -> None:
        """Start what the rows need, and check each direct call against its tool."""
        direct = [row for row in rows if row.prompt is None]
        if len(direct) < len(rows):
            agent = self._agents.get(self._model)
            await agent.prepare(self._report)
            await agent.model.load()  # a model with no price for --max-cost fails the run here, and not each row
        servers = self._host.servers
        named = {row.server for row in direct}
        await servers.start_required(server for server in servers.active if server.name in named)
        for row in direct:
            try:
                await self._check(row)
            except UsageError as error:
                raise UsageError(f"{source}, line {row.line}: {error}") from None

    def attempt(self, row: Row, storage: Storage) -> Attempt:
        if row.prompt is None:
            return DirectCall(row, storage, self._host, self._scope)
        return Question(row, storage, self._agents, self._model or "", self._options.schema, self._report)

    async def refusal_of_any_question(self) -> Failure | None:
        return await self._agents.get(self._model).refusal_of_any_question()

    @asynccontextmanager
    async def time_limit(self, row: Row) -> AsyncIterator[None]:
        """Raises TimeoutError."""
        if not self._options.timeout:
            yield
            return
        end = self._clock(row) + self._options.timeout

        async def watch() -> None:
            while self._clock(row) < end:
                await asyncio.sleep(max(end - self._clock(row), 0.01))
            timer.reschedule(0)

        async with asyncio.timeout(None) as timer:
            watcher = asyncio.create_task(watch())
            try:
                yield
            finally:
                watcher.cancel()

    def _clock(self, row: Row) -> float:
        """It stands still while all jobs wait out a 429."""
        now = asyncio.get_running_loop().time()
        if row.prompt is None:
            return now
        return now - self._agents.get(self._model).model.pace.rested

    async def _check(self, row: Row) -> None:
        if self._host.servers.get(row.server).error:  # an optional server's rows fail one by one
            return
        tool = await self._host.servers.tool(row.server, row.tool)
        check_other_columns(row, tool)
        check_arguments(tool, row.args)

    def _report(self, event: Event) -> None:
        if isinstance(event, Notice | CallEnded):
            self._emit(event)

"""What all the rows of a run are run with: its servers, its model and its time limit."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from msgspec import structs

from mcphost.agent.agents import Agents
from mcphost.agent.attachments import Attachments, Source
from mcphost.agent.chat import Chat
from mcphost.answers import Answer
from mcphost.batch.attempt import Attempt, DirectCall, Question
from mcphost.batch.estimate import Estimate, estimate
from mcphost.batch.options import BatchOptions
from mcphost.batch.other_columns import check_other_columns
from mcphost.batch.rows import Row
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
        self._tokens_of: dict[Source, int] = {}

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

    async def check_attachments(self, rows: list[Row], source: str) -> None:
        """Only the start of each file is read."""
        with_attachments = [row for row in rows if row.attachments]
        if not with_attachments:
            return
        attachments = self._attachments()
        await attachments.learn_limits()
        for row in with_attachments:
            try:
                for attached in row.attachments:
                    if attached not in self._tokens_of:
                        self._tokens_of[attached] = await attachments.check(attached)
            except UsageError as error:
                raise UsageError(f"{source}, line {row.line}: {error}") from None
            await asyncio.sleep(0)  # on a slow disk, Ctrl-C must still get through

    def attempt(self, row: Row, storage: Storage) -> Attempt:
        if row.prompt is None:
            return DirectCall(row, storage, self._host, self._scope)
        chat = Chat(
            self._agents, storage, model=self._model, id=None, keeps_cancelled_tasks=True, on_event=self._report
        )
        return Question(row, chat, self._attachments(), self._options.schema)

    async def estimate(self, rows: list[Row]) -> Estimate:
        """Of rows whose attachments have been checked."""
        questions = [row for row in rows if row.prompt is not None]
        if not questions:
            return Estimate()
        agent = self._agents.get(self._model)
        await agent.model.prepare(self._report)  # its window decides which tools are listed
        attached = 0
        for row in questions:
            attached += sum(self._tokens_of[source] for source in row.attachments)
        price = await self._agents.price(agent.model)
        return await estimate(agent, questions, attached, self._options.schema, price)

    async def refusal_of_any_question(self) -> Failure | None:
        return await self._agents.get(self._model).refusal_of_any_question()

    def lost_server(self, answer: Answer) -> Failure | None:
        """Why a call of this row could not run, if the calls of later rows to its server could not either."""
        for call in answer.tool_calls:
            if call.error and call.error.stops_the_run and call.server in self._lost_servers():
                return call.error
        return None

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

    def _lost_servers(self) -> list[str]:
        required = [server for server in self._host.servers if not server.settings.optional]
        return [
            server.name for server in required if server.state == "failed" or server.traffic.rate_limit.has_given_up
        ]

    def _clock(self, row: Row) -> float:
        """It stands still while a model or server that the row may need has all jobs wait out a 429."""
        now = asyncio.get_running_loop().time()
        if row.prompt is None:
            return now - self._host.servers.get(row.server).traffic.rate_limit.pace.rested
        paces = [server.traffic.rate_limit.pace for server in self._host.servers]
        paces.append(self._agents.get(self._model).model.pace)
        return now - sum(pace.rested for pace in paces)

    async def _check(self, row: Row) -> None:
        if self._host.servers.get(row.server).error:  # an optional server's rows fail one by one
            return
        tool = await self._host.servers.tool(row.server, row.tool)
        check_other_columns(row, tool)
        check_arguments(tool, row.args)

    def _attachments(self) -> Attachments:
        return Attachments(self._host, self._scope, self._agents.get(self._model).model)

    def _report(self, event: Event) -> None:
        if isinstance(event, Notice | CallEnded):
            self._emit(event)

"""Running rows concurrently, each in a fresh conversation, and writing their records in input order."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from msgspec import Struct

from mcphost.agent.conversation import Conversation
from mcphost.agent.loop import Agent
from mcphost.answers import Answer, Usage
from mcphost.api import Client
from mcphost.batch import output, retry
from mcphost.batch.journal import Journal
from mcphost.batch.rows import Row, check_other_columns
from mcphost.calls.host import Origin, check_arguments
from mcphost.data import Json
from mcphost.errors import Failure, UsageError, worst
from mcphost.events import CallEnded, Emit, Event, Notice
from mcphost.steps import Sending, User
from mcphost.tools import Call

_RETRIES = 16  # with the backoff, about ten minutes in which no request gets through
_WRITE_DELAY = 0.02  # seconds, in which the next call's flush of the journal may serve the output too
_INTERRUPTED = Failure("interrupted", "The run was interrupted.")


class Options(Struct, frozen=True):
    jobs: int = 1
    timeout: float | None = None
    max_failures: int | None = None
    schema: Json | None = None
    retry_failed: bool = False
    repeat_calls: bool = False  # a retry starts its row afresh


class Tally(Struct):
    """`codes` holds the exit code of each finished row, those of an earlier run too.

    `stuck` counts the failed rows that cannot be retried without repeating a call.
    """

    total: int
    codes: dict[int, int]
    earlier: int
    failed: int
    stuck: int = 0
    usage: Usage = Usage()
    stopped: Failure | None = None

    @property
    def exit_code(self) -> int:
        return worst([*self.codes.values(), self.stopped.exit_code if self.stopped else 0])


class Runner:
    def __init__(self, client: Client, rows: list[Row], journal: Journal, options: Options, emit: Emit) -> None:
        self._client, self._rows, self._journal, self._options, self._emit = client, rows, journal, options, emit
        codes = journal.exit_codes()
        failed = {number for number, code in codes.items() if code}
        stuck = {number for number in failed if not self._can_go_on(number)}
        # Each of these keeps its old record until its turn comes, in case the run stops first.
        self._to_retry: set[int] = set()
        if options.repeat_calls:
            self._to_retry = failed.copy()
        elif options.retry_failed:
            self._to_retry = failed - stuck
        codes = {number: code for number, code in codes.items() if number not in self._to_retry}
        self.tally = Tally(len(rows), codes, len(codes), len(failed - self._to_retry), len(stuck - self._to_retry))
        self._failed_before = self.tally.failed
        self._unfinished: dict[int, bytes] = {}  # records of rows that a resumed run takes up again
        self._written = 0
        self._row_finished = asyncio.Event()

    async def run(self, write: Callable[[bytes], None]) -> None:
        """However it ends, `write` gets the record of every row that was begun."""
        pending = (number for number in range(len(self._rows)) if number not in self.tally.codes)
        self._write_finished(write)
        jobs = [asyncio.create_task(self._job(pending)) for _ in range(min(self._options.jobs, len(self._rows)))]
        all_jobs: asyncio.Future[Any] = asyncio.gather(*jobs)
        writer = asyncio.create_task(self._keep_writing(write))
        try:
            ended, _ = await asyncio.wait([all_jobs, writer], return_when=asyncio.FIRST_COMPLETED)
            for task in ended:
                task.result()
        finally:
            for task in (*jobs, writer):
                task.cancel()
            await asyncio.gather(*jobs, all_jobs, writer, return_exceptions=True)
            self._write_the_rest(write)

    async def _keep_writing(self, write: Callable[[bytes], None]) -> None:
        while True:
            await self._row_finished.wait()
            await asyncio.sleep(_WRITE_DELAY)
            self._row_finished.clear()
            self._write_finished(write)

    def _write_the_rest(self, write: Callable[[bytes], None]) -> None:
        try:
            self._journal.flush_now()
        finally:  # on a full disk, the records are still in the journal's log
            for number in range(self._written, len(self._rows)):
                record = self._last_word(number)
                if record:
                    write(record)

    def _can_go_on(self, number: int) -> bool:
        record = output.decode_record(self._journal.record(number))
        has_conversation = self._rows[number].prompt is not None and bool(self._journal.steps(number))
        return retry.can_go_on(record, has_conversation=has_conversation)

    def _last_word(self, number: int) -> bytes | None:
        if number in self.tally.codes or number in self._to_retry:
            return self._journal.record(number)
        if number not in self._unfinished and self.tally.stopped and self.tally.stopped.kind == "rate_limit":
            return output.record(self._rows[number], Answer(error=self.tally.stopped))  # a 429 loses no row
        return self._unfinished.get(number)

    async def _job(self, pending: Iterator[int]) -> None:
        tally, limit = self.tally, self._options.max_failures
        for number in pending:
            if tally.stopped:
                return
            answer = await self._attempt(number)
            record = output.record(self._rows[number], answer)
            tally.usage += answer.usage
            if _stops_the_run(answer):
                tally.stopped = answer.error
                self._unfinished[number] = record
                return
            self._journal.finish(number, answer.exit_code, record)
            tally.codes[number] = answer.exit_code
            if answer.exit_code:
                tally.failed += 1
                tally.stuck += not self._can_go_on(number)
            self._row_finished.set()
            if limit and tally.failed - self._failed_before >= limit and len(tally.codes) < tally.total:
                tally.stopped = tally.stopped or Failure("failures", f"Stopped at --max-failures {limit}.")
            await asyncio.sleep(0)  # a row that is denied never waits, and Ctrl-C must still get through

    def _write_finished(self, write: Callable[[bytes], None]) -> None:
        self._journal.flush_now()
        while self._written in self.tally.codes:
            write(self._journal.record(self._written))
            self._written += 1

    async def _attempt(self, number: int) -> Answer:
        row, journal = self._rows[number], self._journal
        if number in self._to_retry:
            self._reopen(number)
        saved = journal.steps(number)
        conversation = Conversation(None, saved, save=partial(journal.save, number), flush=journal.flush)
        conversation.not_to_repeat = retry.ran_before_retry(saved)
        task: _Direct | _Question
        if row.prompt is None:
            task = _Direct(self._client, row, conversation, self._report)
        else:
            task = _Question(self._client, row, conversation, self._report, self._options.schema)
        try:
            async with self._time_limit(row):
                return await task.run()
        except TimeoutError:
            return task.cut_off(Failure("timeout", f"The row took over {self._options.timeout:g} s. Raise --timeout."))
        except asyncio.CancelledError:
            self._unfinished[number] = output.record(row, task.cut_off(_INTERRUPTED))
            raise

    def _reopen(self, number: int) -> None:
        kept = []
        if not self._options.repeat_calls:
            kept = retry.rewind(self._journal.steps(number))
        self._journal.reopen(number, kept)
        self._to_retry.remove(number)

    @asynccontextmanager
    async def _time_limit(self, row: Row) -> AsyncIterator[None]:
        """Time that all jobs spend waiting out a 429 does not count."""
        loop, limit = asyncio.get_running_loop(), self._options.timeout
        model = self._client.use_model().model if row.prompt is not None else None

        def clock() -> float:
            return loop.time() - (model.pace.rested if model else 0)

        async def watch(end: float) -> None:
            while (left := end - clock()) > 0:
                await asyncio.sleep(max(left, 0.01))
            timer.reschedule(0)

        async with asyncio.timeout(None) as timer:
            watcher = asyncio.create_task(watch(clock() + limit)) if limit else None
            try:
                yield
            finally:
                if watcher:
                    watcher.cancel()

    def _report(self, event: Event) -> None:
        if isinstance(event, Notice | CallEnded):
            self._emit(event)


class _Question:
    def __init__(self, client: Client, row: Row, conversation: Conversation, emit: Emit, schema: Json | None) -> None:
        self._agent, self._prompt = Agent(client.use_model(), conversation, emit, schema), row.prompt or ""

    async def run(self) -> Answer:
        conversation = self._agent.conversation
        if not conversation.steps:
            return await self._agent.ask(User(self._prompt))
        conversation.settle_sent()
        return self._agent.answer() if conversation.in_doubt else await self._agent.go_on()

    def cut_off(self, why: Failure) -> Answer:
        self._agent.conversation.settle_sent()
        return self._agent.answer(why)


class _Direct:
    def __init__(self, client: Client, row: Row, conversation: Conversation, emit: Emit) -> None:
        self._host, self._conversation, self._emit = client.host, conversation, emit
        self._call = Call(row.server, row.tool, row.args)

    async def run(self) -> Answer:
        if self._conversation.steps:
            return self.cut_off(None)
        origin = Origin(own=True, emit=self._emit, sending=partial(self._conversation.sending, ""))
        call = await self._host.call(self._call, origin)
        return Answer(call.text if call.outcome == "ok" else None, call.failure, [call])

    def cut_off(self, why: Failure | None) -> Answer:
        calls = [step.cut_off() for step in self._conversation.steps if isinstance(step, Sending)]
        return Answer(None, calls[0].error if calls and why is not _INTERRUPTED else why, calls)


async def prepare(client: Client, rows: list[Row], source: str) -> None:
    """Start what the rows need, and check each direct call against its tool."""
    if any(row.prompt is not None for row in rows):
        client.use_model(retries=_RETRIES)
        await client.prepare()
    host, direct = client.host, [row for row in rows if row.prompt is None]
    named = {row.server for row in direct}
    await host.start_required(server for server in host.active if server.name in named)
    for row in direct:
        try:
            if not host.server(row.server).error:  # an optional server's rows fail one by one
                tool = await host.tool(row.server, row.tool)
                check_other_columns(row, tool)
                check_arguments(tool, row.args)
        except UsageError as error:
            raise UsageError(f"{source}, line {row.line}: {error}") from None


def _stops_the_run(answer: Answer) -> bool:
    """A wrong key, a dead endpoint, a spent quota, an endless 429 or a full disk would fail every other row too."""
    error = answer.own_error
    return error is not None and (error.exit_code == 3 or error.kind in ("store", "rate_limit"))

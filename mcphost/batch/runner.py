"""Running rows at the same time, and writing their records in input order."""

import asyncio
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from msgspec import structs

from mcphost.answers import Answer
from mcphost.batch import output, retry
from mcphost.batch.journal import Journal
from mcphost.batch.options import BatchOptions
from mcphost.batch.rows import Row
from mcphost.batch.streaks import Streak
from mcphost.batch.tally import Tally
from mcphost.batch.worker import Worker
from mcphost.errors import Failure, Kind, McphostError

_WRITE_DELAY = 0.02  # seconds, in which the next call's flush of the journal may serve the output too
_INTERRUPTED = Failure("interrupted", "The run was interrupted.")
Write = Callable[[bytes], None]


class Runner:
    def __init__(self, rows: list[Row], journal: Journal, worker: Worker, options: BatchOptions, tally: Tally) -> None:
        self._rows = rows
        self._journal = journal
        self._worker = worker
        self._options = options
        self._tally = tally
        self._finished: set[int] = set()
        self._to_retry: set[int] = set()  # each keeps its old record until its turn comes, in case the run stops first
        self._cut_short: dict[int, bytes] = {}  # the records of rows that a resumed run takes up again
        self._streak = Streak()
        self._failed_in_this_run = 0
        self._written = 0
        self._row_finished = asyncio.Event()
        self._testing_the_model = asyncio.Lock()
        if options.resumes:
            for number, kind in journal.outcomes().items():
                self._take_over(number, kind)
        tally.earlier = tally.finished

    def unfinished(self) -> Iterator[int]:
        return (number for number in range(len(self._rows)) if number not in self._finished)

    def pending(self) -> Iterator[int]:
        """The numbers of the rows that this run is to take up."""
        return islice(self.unfinished(), self._options.limit)

    async def run(self, write: Write, jobs: int) -> None:
        """However it ends, `write` gets the record of every row that was begun."""
        pending = self.pending()
        self._write_finished(write)
        tasks = [asyncio.create_task(self._job(pending)) for _ in range(min(jobs, len(self._rows)))]
        all_jobs: asyncio.Future[Any] = asyncio.gather(*tasks)
        writer = asyncio.create_task(self._keep_writing(write))
        try:
            ended, _ = await asyncio.wait([all_jobs, writer], return_when=asyncio.FIRST_COMPLETED)
            for task in ended:
                task.result()
        finally:
            for task in (*tasks, writer):
                task.cancel()
            await asyncio.gather(*tasks, all_jobs, writer, return_exceptions=True)
            self._write_the_rest(write)

    def _take_over(self, number: int, kind: Kind | None) -> None:
        """Decide what becomes of a row that an earlier run finished."""
        if kind and self._is_to_be_retried(number):
            self._to_retry.add(number)
        else:
            self._count(number, kind)

    def _is_to_be_retried(self, number: int) -> bool:
        if self._options.repeat_calls:
            return True
        is_wanted = self._options.retry_failed or self._journal.is_excused(number)
        return is_wanted and self._can_go_on(number)

    async def _job(self, pending: Iterator[int]) -> None:
        for number in pending:
            if self._tally.stopped:
                return
            try:
                await self._run_row(number)
            except McphostError as error:  # such as a full disk. The other jobs end their rows in good order
                self._stop(error.failure)
            await asyncio.sleep(0)  # a row that is denied never waits, and Ctrl-C must still get through

    async def _run_row(self, number: int) -> None:
        answer = await self._attempt(number)
        if answer.turn_error and answer.turn_error.stops_the_run:
            self._cut_short[number] = output.record(self._rows[number], _as_cut_short(answer))
            self._stop(answer.turn_error)
            return
        error = answer.error
        kind = None
        if error:
            kind = error.kind
        self._journal.finish(number, kind, output.record(self._rows[number], answer))
        self._count(number, kind)
        self._row_finished.set()
        lost_server = self._worker.lost_server(answer)
        if lost_server:
            self._journal.excuse([number])
            self._stop(lost_server)
            return
        self._streak.add(number, answer.turn_error or error)
        if error:
            self._failed_in_this_run += 1
            await self._consider_stopping(answer.turn_error or error)

    async def _attempt(self, number: int) -> Answer:
        row = self._rows[number]
        if number in self._to_retry:
            self._reopen(number)
        attempt = self._worker.attempt(row, self._journal.storage(number))
        try:
            async with self._worker.time_limit(row):
                return await attempt.run()
        except TimeoutError:
            return attempt.so_far(
                Failure("timeout", f"The row took over {self._options.timeout:g} s. Raise --timeout.")
            )
        except asyncio.CancelledError:
            self._cut_short[number] = output.record(row, attempt.so_far(_INTERRUPTED))
            raise

    async def _consider_stopping(self, failure: Failure) -> None:
        streak = self._streak
        if streak.is_of_refusals:
            await self._stop_if_all_are_refused(streak.rows, test=streak.calls_for_a_test)
        if self._tally.finished == self._tally.total:
            return
        limit = self._options.max_failures
        if limit and self._failed_in_this_run >= limit:
            self._stop(Failure("failures", f"Stopped at --max-failures {limit}."))
        elif not limit and streak.is_the_whole_run_so_far:
            hint = "To run the rest anyway, set --max-failures above the number of failures that you expect."
            self._stop(
                Failure(
                    "failures",
                    f"The first {len(streak.rows)} rows all failed in the same way: {failure.message}\n{hint}",
                )
            )

    async def _stop_if_all_are_refused(self, rows: list[int], *, test: bool) -> None:
        """A wrong key or spent credit can look like the fault of a row. A harmless question tells them apart."""
        async with self._testing_the_model:  # meanwhile, no job whose row was refused begins another
            if test and not self._tally.stopped:
                refusal = await self._worker.refusal_of_any_question()
                if refusal and refusal.kind == "max_cost":
                    self._stop(refusal)
                elif refusal:
                    self._stop(Failure("unavailable", f"The model refuses every question. {refusal.message}"))
        if self._tally.stopped and self._tally.stopped.kind == "unavailable":
            self._journal.excuse(rows)

    def _stop(self, why: Failure) -> None:
        self._tally.stopped = self._tally.stopped or why

    def _count(self, number: int, kind: Kind | None) -> None:
        self._finished.add(number)
        self._tally.count(kind)
        if kind and not self._can_go_on(number):
            self._tally.stuck += 1

    def _can_go_on(self, number: int) -> bool:
        record = output.decode_record(self._journal.record(number))
        has_conversation = self._rows[number].prompt is not None and bool(self._journal.steps(number))
        return retry.can_go_on(record, has_conversation=has_conversation)

    def _reopen(self, number: int) -> None:
        kept = []
        if not self._options.repeat_calls:
            kept = retry.rewind(self._journal.steps(number))
        self._journal.reopen(number, kept)
        self._to_retry.remove(number)

    async def _keep_writing(self, write: Write) -> None:
        while True:
            await self._row_finished.wait()
            await asyncio.sleep(_WRITE_DELAY)
            self._row_finished.clear()
            self._write_finished(write)

    def _write_finished(self, write: Write) -> None:
        self._journal.flush_now()
        while self._written in self._finished:
            write(self._journal.record(self._written))
            self._written += 1

    def _write_the_rest(self, write: Write) -> None:
        try:
            self._journal.flush_now()
        finally:  # on a full disk, the records are still in the journal's log
            for number in range(self._written, len(self._rows)):
                record = self._record_at_the_end(number)
                if record:
                    write(record)

    def _record_at_the_end(self, number: int) -> bytes | None:
        if number in self._finished or number in self._to_retry:
            return self._journal.record(number)
        if number in self._cut_short:
            return self._cut_short[number]
        stopped = self._tally.stopped
        if stopped and stopped.kind == "rate_limit":  # every row gets a record, also one that never began
            return output.record(self._rows[number], Answer(turn_error=stopped))
        return None


def _as_cut_short(answer: Answer) -> Answer:
    """A row that the money did not reach has not failed."""
    if answer.turn_error and answer.turn_error.kind == "max_cost":
        return structs.replace(answer, turn_error=_INTERRUPTED)
    return answer

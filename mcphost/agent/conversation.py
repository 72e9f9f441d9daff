"""A conversation's steps. They are only ever appended, and saved in their order."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from mcphost.answers import Usage
from mcphost.calls.scope import Tracker
from mcphost.errors import StoreError, UsageError
from mcphost.steps import (
    Assistant,
    Briefing,
    Compacted,
    NotSent,
    Retried,
    Sending,
    Spent,
    Step,
    Storage,
    TaskStarted,
    ToolRequest,
    ToolResult,
    Undone,
    User,
)
from mcphost.tools import Call, TaskHandle, Tool


class Unsaved:
    """The storage of a conversation that ends with its chat."""

    def __init__(self, steps: list[Step] | None = None) -> None:
        self._steps = steps or []

    def load(self) -> list[Step]:
        return self._steps

    def save(self, position: int, step: Step) -> None:
        pass

    async def flush(self, *, only_reads: bool = False) -> None:
        pass

    def note_model(self, label: str) -> None:
        pass

    def close(self) -> None:
        pass


class Conversation:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self.record: list[Step] = []  # every step, as it was added
        self.steps: list[Step] = []  # the same, with an `Undone` in the place of each step that was undone
        self.usage = Usage()
        self.compacted = Compacted()
        self.compacted_at = 0  # the position of that step
        self.briefings: dict[int, Briefing] = {}  # by position
        self.turn_start = 0  # the position of the current question
        self.in_flight: dict[tuple[str, str], Sending] = {}  # by the ids of the request and of the call
        self._tasks: dict[str, TaskHandle] = {}  # by the id of the call
        self.in_doubt: set[str] = set()  # the fingerprints of calls whose outcome is unknown
        self.ran_before_retry: dict[str, ToolResult] = {}  # by fingerprint
        self.reply_at = 0  # the position of the model's latest reply
        for step in storage.load():
            self._remember(step)
        self._saved = len(self.record)  # how many of them the storage has

    def add(self, step: Step) -> None:
        """For a step that counts only once it is saved, such as a question or the sending of a call."""
        self.save_the_rest()
        self._save(step)
        self._remember(step)

    def keep(self, step: Step) -> None:
        """For what has already happened, such as a reply or a result. It counts even if StoreError is raised."""
        self._remember(step)
        self.save_the_rest()

    def save_the_rest(self) -> None:
        """Save the steps that were kept while the storage failed. Raises StoreError if it still does."""
        for step in self.record[self._saved :]:
            self._save(step)

    def close(self) -> None:
        """The last chance for the steps that are not saved, since another chat may write from here on."""
        with suppress(StoreError):  # it was reported when they were kept
            self.save_the_rest()
        self._saved = len(self.record)
        self._storage.close()

    def brief(self, briefing: Briefing) -> None:
        """Only a change is added."""
        if briefing != next(reversed(self.briefings.values()), None):
            self.add(briefing)

    def tracker(self, request_id: str) -> Tracker:
        """Adds the steps of a call that is made for this request."""
        return Tracker(
            before_sending=partial(self.add_sending, request_id),
            turned_away=partial(self._withdraw, request_id),
            save_task=partial(self.add_task, request_id),
        )

    async def add_sending(self, request_id: str, call: Call, tool: Tool) -> None:
        """Once this returns, not even a crash can make the call look as if it was never sent."""
        self.add(Sending(request_id, call))
        try:
            await self._storage.flush(only_reads="read-only" in tool.hints)
        except BaseException:
            self._withdraw(request_id, call)
            raise

    async def add_task(self, request_id: str, call: Call, task: TaskHandle) -> None:
        self.keep(TaskStarted(request_id, call.id, task))
        await self._storage.flush()

    def tasks_in_flight(self) -> list[tuple[Sending, TaskHandle]]:
        """The calls that have not ended, and whose results can still be fetched."""
        tasks = []
        for sending in self.in_flight.values():
            if sending.call.id in self._tasks:
                tasks.append((sending, self._tasks[sending.call.id]))
        return tasks

    @property
    def round_start(self) -> int:
        """The last position at which the history can be cut without parting a call from its result."""
        return max(self.turn_start, self.reply_at)

    @property
    def turn(self) -> list[Step]:
        return self.steps[self.turn_start :]

    @property
    def last_reply(self) -> Assistant | None:
        """The model's latest reply, unless the user or the host has said something since."""
        for step in reversed(self.steps):
            if isinstance(step, Assistant):
                return step
            if isinstance(step, User):
                return None
        return None

    def require_a_question(self) -> User:
        """The question of the last turn."""
        turn = self.turn
        if not turn or not isinstance(turn[0], User):
            raise UsageError("Nothing has been asked yet.")
        return turn[0]

    def open_requests(self) -> list[ToolRequest]:
        """The requests of the last reply that have no result yet."""
        reply = self.last_reply
        if reply is None:
            return []
        results = self._results(lambda result: result.answers_its_request)
        answered = {result.request_id for result in results}
        return [request for request in reply.requests if request.id not in answered]

    def calls_under(self, request_id: str) -> list[Call]:
        """The calls that a script has made for a request of the last reply."""
        results = self._results(lambda result: result.request_id == request_id and not result.answers_its_request)
        return [result.call for result in results if result.call]

    def _results(self, wanted: Callable[[ToolResult], bool]) -> list[ToolResult]:
        return [step for step in self.steps[self.reply_at :] if isinstance(step, ToolResult) and wanted(step)]

    def _withdraw(self, request_id: str, call: Call) -> None:
        with suppress(StoreError):  # if it is never saved, the call resumes as unknown, which is on the safe side
            self.keep(NotSent(request_id, call.id))

    def _save(self, step: Step) -> None:
        self._storage.save(self._saved, step)
        self._saved += 1

    def _remember(self, step: Step) -> None:
        position = len(self.steps)
        self.record.append(step)
        self.steps.append(step)
        self._note_place(position, step)
        match step:
            case Assistant():
                self.usage += step.usage
                self.in_flight.clear()  # any that is left belongs to a step that was damaged
            case Spent():
                self.usage += step.usage
            case Sending():
                self.in_flight[step.request_id, step.call.id] = step
            case TaskStarted():
                self._tasks[step.call_id] = step.task
            case NotSent():
                self.in_flight.pop((step.request_id, step.call_id), None)
            case ToolResult(call=Call() as call):
                self.in_flight.pop((step.request_id, call.id), None)
                self._note_outcome(call)
            case Retried():
                self._note_calls_that_ran()
            case Undone():
                self._undo(step)

    def _undo(self, undone: Undone) -> None:
        """Go back to how things stood, before any summary of those steps too. Usage and calls in doubt stay."""
        for position in range(undone.start, len(self.steps)):
            self.steps[position] = undone
        self.compacted = Compacted()
        self.compacted_at = 0
        self.briefings.clear()
        self.turn_start = 0
        self.reply_at = 0
        for position, step in enumerate(self.steps):
            self._note_place(position, step)

    def _note_place(self, position: int, step: Step) -> None:
        match step:
            case User() if step.begins_a_turn:
                self.turn_start = position
            case Assistant():
                self.reply_at = position
            case Compacted():
                self.compacted = step
                self.compacted_at = position
            case Briefing():
                self.briefings[position] = step

    def _note_outcome(self, call: Call) -> None:
        if call.outcome == "unknown":
            self.in_doubt.add(call.fingerprint)
        elif self.in_doubt and call.outcome != "not_run":
            self.in_doubt.discard(call.fingerprint)

    def _note_calls_that_ran(self) -> None:
        for step in self.steps:
            if isinstance(step, ToolResult) and step.call and step.call.outcome != "not_run":
                self.ran_before_retry[step.call.fingerprint] = step


def calls_in(steps: list[Step]) -> list[Call]:
    """In the model's order, though calls that ran together may end in any. One that left and never ended is unknown."""
    requests: list[dict[str, Call]] = []  # the calls of each request, by their ids
    by_request: dict[str, dict[str, Call]] = {}

    def calls_of(request_id: str) -> dict[str, Call]:
        if request_id not in by_request:
            by_request[request_id] = {}
            requests.append(by_request[request_id])
        return by_request[request_id]

    for step in steps:
        match step:
            case Assistant():
                by_request.clear()  # a provider may use the same ids in each reply
                for request in step.requests:
                    calls_of(request.id)
            case Sending():
                calls_of(step.request_id)[step.call.id] = step.call.interrupted()
            case NotSent():
                calls_of(step.request_id).pop(step.call_id, None)
            case ToolResult(call=Call() as call):
                calls_of(step.request_id)[call.id] = call
    return [call for calls in requests for call in calls.values()]

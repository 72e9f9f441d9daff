"""One conversation, and all that belongs to it. Chat, `ask`, each row of a batch and the Python API use this."""

import asyncio
from collections.abc import AsyncGenerator, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Self

from mcphost.agent import recovery
from mcphost.agent.agent import Agent
from mcphost.agent.agents import Agents
from mcphost.agent.answering import Answering
from mcphost.agent.context import Context
from mcphost.agent.conversation import Conversation
from mcphost.agent.sampling import sample
from mcphost.agent.scripts.runs import scripts_in
from mcphost.agent.streaming import stream_turn
from mcphost.agent.turn import Parts, Turn
from mcphost.answers import Answer, ScriptRun, Usage
from mcphost.calls.scope import Scope
from mcphost.data import Json
from mcphost.errors import Failure, McphostError, StoreError, UsageError
from mcphost.events import CallEnded, Emit, Event, Events, Notice, TurnEnded, TurnStarted, UsageReported, ignore
from mcphost.schema.arguments import plain_arguments
from mcphost.schema.validation import require_usable
from mcphost.steps import Assistant, Spent, Step, Storage, ToolResult, Undone, User, UserCall
from mcphost.tools import Call, CallRequest

if TYPE_CHECKING:
    from mcphost.agent.attachments import Attachments

_INTERRUPTED = Failure("interrupted", "Interrupted.")


class Chat:
    """Close it, or use it in `async with`: until then no other chat can write to its conversation.

    A `private` chat has an id for the audit log, but is not saved. With `keeps_cancelled_tasks`, the next turn asks
    what became of a task that was told to cancel, and waits for it if it went on.
    """

    def __init__(
        self,
        agents: Agents,
        storage: Storage,
        *,
        model: str | None,
        id: str | None,
        private: bool = False,
        keeps_cancelled_tasks: bool = False,
        on_event: Emit = ignore,
    ) -> None:
        self.id = id
        self.private = private
        self.model = model
        self.events = Events(on_event, parent=agents.host.notices)
        self._agents = agents
        self._host = agents.host
        self._storage = storage
        self._keeps_cancelled_tasks = keeps_cancelled_tasks
        self._conversation = Conversation(self._storage)
        self._answering = Answering(self._conversation, self._host.servers, id, private=private)
        self._users_calls: set[str] = set()  # the ids of those under way
        self._context: Context | None = None
        self._queued: list[User] = []
        self._is_busy = False
        self._last_schema: Json | None = None
        self._is_closed = False
        self.scope = Scope(
            emit=self._emit,
            sampler=self,
            conversation=id,
            private=private,
            in_doubt=self._conversation.in_doubt,
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._is_closed = True
        self._conversation.close()

    @property
    def steps(self) -> tuple[Step, ...]:
        """All of them, also those that were undone."""
        return tuple(self._conversation.record)

    @property
    def calls(self) -> list[Call]:
        """The model's and the user's, in the order in which they ended."""
        return [step.call for step in self.steps if isinstance(step, ToolResult | UserCall) and step.call]

    @property
    def scripts(self) -> list[ScriptRun]:
        return scripts_in(self._conversation.record)

    @property
    def usage(self) -> Usage:
        return self._conversation.usage

    @property
    def context_used(self) -> float:
        """The share of the model's window that the last request filled."""
        if not (self._conversation.steps and self.model):
            return 0.0
        return self._current_context().last_size() / self._agent.model.window

    @property
    def attachments(self) -> "Attachments":
        from mcphost.agent.attachments import Attachments

        return Attachments(self._host, self.scope, self._agent.model)

    def use_model(self, name: str) -> None:
        """Switch, for this chat alone. Nothing is contacted. Raises McphostError if the model cannot be used."""
        self.model = self._agents.get(name).model.label
        self._storage.note_model(self.model)

    async def warm_up(self) -> None:
        """Load now what the first question would wait for. The model is not contacted."""
        await self._agent.model.load()

    async def ask(self, question: str | User, *, schema: Json | None = None) -> Answer:
        """A turn that fails says so in its answer. Raises McphostError if the model or a server cannot be had."""
        if isinstance(question, str):
            question = User(question)
        require_usable(schema)
        with self._one_thing_at_a_time():
            await self._prepare()
            await self._take_up_tasks()
            self.add([question])
            return await self._run_turn(self._conversation.turn_start, schema)

    def stream(self, question: str | User, *, schema: Json | None = None) -> AsyncGenerator[Event | Answer, None]:
        """As `ask`, but yields each event as it happens. The last item is the answer."""
        return stream_turn(self.events, lambda: self.ask(question, schema=schema))

    async def retry(self) -> Answer:
        """Go on with a turn that ended without an answer, or else ask its question again. Its schema holds."""
        question = self._conversation.require_a_question()
        reply = self._conversation.last_reply
        if reply and not reply.requests:
            return await self.ask(question, schema=self._last_schema)
        with self._one_thing_at_a_time():
            await self._prepare()
            await recovery.start_servers_of_tasks(self._conversation, self._host)
            await self._take_up_tasks()
            self._end_open_calls()
            return await self._run_turn(len(self._conversation.steps), self._last_schema)

    async def finish_turn(self, *, schema: Json | None = None) -> Answer:
        """Take up the last turn where it stopped, its calls that never left included. Its answer covers all of it.

        With nobody there to look into a call of unknown outcome, such a turn stays as it is.
        """
        with self._one_thing_at_a_time():
            await recovery.start_servers_of_tasks(self._conversation, self._host)
            await self._take_up_tasks()
            self.recover()
            if self._conversation.in_doubt:
                return self._answering.since(self._conversation.turn_start)
            recovery.guard_a_lost_script(self._conversation)
            await self._prepare()
            return await self._run_turn(self._conversation.turn_start, schema)

    def answer_so_far(self, why: Failure) -> Answer:
        """The last turn as it stands, once it has been cancelled."""
        return self._answering.since(self._conversation.turn_start, error=why)

    def add(self, messages: Iterable[User | Assistant]) -> None:
        """Put messages in the conversation, such as those of a server's prompt, without asking the model."""
        self._end_open_calls()
        for message in messages:
            self._conversation.add(message)

    def recover(self) -> None:
        """Record as unknown each call that was under way when the chat last stopped. Every turn does this first.

        If one of them runs as a task, that is left to the next turn, which fetches its result.
        """
        self._require_open()
        tasks = self._conversation.tasks_in_flight()
        if not tasks:
            self._end_calls_in_flight()
        for sending, _ in tasks:
            self.events.emit(Notice(f"{sending.call.label} was left running as a task. The next turn gets its result."))

    def _end_open_calls(self) -> None:
        self._end_calls_in_flight()
        recovery.drop_open_requests(self._conversation)

    def _require_open(self) -> None:
        if self._is_closed:
            raise UsageError("This chat is closed. To go on with its conversation, open another that resumes it.")

    async def _take_up_tasks(self) -> None:
        self._require_open()
        try:
            await recovery.take_up_tasks(self._conversation, self._host, self.scope)
        except asyncio.CancelledError:
            self._end_calls_quietly()
            raise

    def _end_calls_in_flight(self) -> None:
        self._require_open()
        for call in recovery.end_calls_in_flight(self._conversation):
            self.events.emit(Notice(f"{call.label} was under way when the turn stopped. Its outcome is unknown."))

    def queue(self, message: str | User) -> None:
        """Send a message in mid-turn. The model gets it at its next step."""
        if isinstance(message, str):
            message = User(message)
        self._queued.append(message)

    def take_back(self) -> list[User]:
        """Remove the queued messages that the model has not been sent, and return them."""
        taken = self._queued.copy()
        self._queued.clear()
        return taken

    async def call(self, server: str, tool: str, arguments: Json | None = None) -> Call:
        """Call a tool as the user's own act. It is saved with this conversation, but the model does not see it."""
        self._require_open()
        request = CallRequest(server, tool, plain_arguments(arguments), by_user=True)
        self._users_calls.add(request.id)
        return await self._host.call(request, self.scope)

    async def undo(self) -> list[Step]:
        """Take the last turn out of what the model gets, and return its steps. Its calls are not undone."""
        with self._one_thing_at_a_time():
            self._conversation.require_a_question()
            await self._take_up_tasks()
            self._end_open_calls()
            turn = self._conversation.turn
            self._conversation.add(Undone(self._conversation.turn_start))
            self._context = None
            return turn

    async def compact(self) -> bool:
        """Give the model a summary in place of the conversation so far. False if there is nothing to summarise."""
        with self._one_thing_at_a_time():
            await self._take_up_tasks()
            self._end_open_calls()
            await self._agent.model.prepare(self._emit)
            return await self._current_context().compact(len(self._conversation.steps))

    @property
    def model_label(self) -> str:
        return self._agent.model.label

    async def sample(self, params: Json) -> Json:
        """Answer a server's sampling request, at this chat's expense."""
        result, usage = await sample(self._agent.model, params, self._emit)
        self._keep_or_warn(Spent(usage))
        return result

    @property
    def _agent(self) -> Agent:
        return self._agents.get(self.model)

    def _emit(self, event: Event) -> None:
        """The events of all that this chat does pass here, so that it hears of the requests that left no reply."""
        if isinstance(event, UsageReported) and event.failed:
            self._keep_or_warn(Spent(event.usage))
        if isinstance(event, CallEnded) and event.call.id in self._users_calls and not self._is_closed:
            self._users_calls.remove(event.call.id)
            self._keep_or_warn(UserCall(event.call))
        self.events.emit(event)

    def _keep_or_warn(self, step: Step) -> None:
        try:
            self._conversation.keep(step)
        except StoreError as error:  # it must not take the place of the result, failure or Ctrl-C that is under way
            self.events.emit(Notice(str(error)))

    async def _prepare(self) -> None:
        self.use_model(self.model_label)
        await self._agent.prepare(self._emit)

    def _current_context(self) -> Context:
        if self._context is None or self._context.model is not self._agent.model:
            self._context = Context(self._conversation, self._agent.model, self._emit)
        return self._context

    @contextmanager
    def _one_thing_at_a_time(self) -> Iterator[None]:
        if self._is_busy:
            raise UsageError("This chat is in the middle of a turn. Wait for its answer, or queue the message.")
        self._is_busy = True
        try:
            yield
        finally:
            self._is_busy = False

    async def _run_turn(self, began: int, schema: Json | None) -> Answer:
        self._last_schema = schema
        parts = Parts(
            agent=self._agent,
            conversation=self._conversation,
            context=self._current_context(),
            scope=self.scope,
            queued=self._queued,
        )
        turn = Turn(parts, began, schema)
        self.events.emit(TurnStarted())
        try:
            value = await turn.run()
        except McphostError as error:
            answer = self._answering.since(began, turn.answer_despite(error), error.failure)
        except asyncio.CancelledError:
            self._end_calls_quietly()
            self.events.emit(TurnEnded(self._answering.since(began, error=_INTERRUPTED)))
            raise
        else:
            answer = self._answering.since(began, value)
        self.events.emit(TurnEnded(answer))
        return answer

    def _end_calls_quietly(self) -> None:
        """Each has had its `CallEnded`. If the store fails now, the next `recover` does this."""
        if self._keeps_cancelled_tasks and self._conversation.tasks_in_flight():
            return
        try:
            recovery.end_calls_in_flight(self._conversation)
        except StoreError as error:
            self.events.emit(Notice(str(error)))

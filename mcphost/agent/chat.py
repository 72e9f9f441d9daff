"""One conversation, and all that belongs to it. Chat, `ask`, each row of a batch and the Python API use this."""

import asyncio
from collections.abc import AsyncGenerator, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Self

from mcphost.agent import recovery
from mcphost.agent.agent import Agent
from mcphost.agent.agents import Agents
from mcphost.agent.context import Context
from mcphost.agent.conversation import Conversation, calls_in
from mcphost.agent.sampling import sample
from mcphost.agent.turn import Parts, Turn
from mcphost.answers import Answer, Usage
from mcphost.calls.scope import Scope
from mcphost.data import Json
from mcphost.errors import Failure, McphostError, StoreError, UsageError, gravest
from mcphost.events import Emit, Event, Events, Notice, TurnEnded, TurnStarted, UsageReported, ignore
from mcphost.schema.arguments import plain_arguments
from mcphost.schema.validation import require_usable
from mcphost.steps import Assistant, Spent, Step, Storage, User
from mcphost.tools import Call, CallRequest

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
        self._storage.close()

    @property
    def steps(self) -> tuple[Step, ...]:
        return tuple(self._conversation.steps)

    @property
    def usage(self) -> Usage:
        return self._conversation.usage

    @property
    def context_used(self) -> float:
        """The share of the model's window that the last request filled."""
        if self._context and self._context.used:
            return self._context.used / self._context.model.window
        if not (self._conversation.steps and self.model):
            return 0.0
        context = self._current_context()
        return context.used_before() / context.model.window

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

    async def stream(self, question: str | User, *, schema: Json | None = None) -> AsyncGenerator[Event | Answer, None]:
        """As `ask`, but yields each event as it happens. The last item is the answer."""
        events: asyncio.Queue[Event | None] = asyncio.Queue()
        with self.events.subscribe(events.put_nowait):
            turn = asyncio.create_task(self.ask(question, schema=schema))
            turn.add_done_callback(lambda _: events.put_nowait(None))
            try:
                while (event := await events.get()) is not None:
                    yield event
                yield turn.result()
            finally:
                turn.cancel()
                await asyncio.wait([turn])

    async def retry(self) -> Answer:
        """Go on with a turn that ended without an answer, or else ask its question again. Its schema holds."""
        turn = self._conversation.turn
        if not turn or not isinstance(turn[0], User):
            raise UsageError("Nothing has been asked yet.")
        reply = self._conversation.last_reply
        if reply and not reply.requests:
            return await self.ask(turn[0], schema=self._last_schema)
        with self._one_thing_at_a_time():
            await self._prepare()
            await self._start_servers_of_tasks()
            await self._take_up_tasks()
            self.add([])
            return await self._run_turn(len(self._conversation.steps), self._last_schema)

    async def finish_turn(self, *, schema: Json | None = None) -> Answer:
        """Take up the last turn where it stopped, its calls that never left included. Its answer covers all of it.

        With nobody there to look into a call of unknown outcome, such a turn stays as it is.
        """
        with self._one_thing_at_a_time():
            await self._start_servers_of_tasks()
            await self._take_up_tasks()
            self.recover()
            if self._conversation.in_doubt:
                return self._answer(self._conversation.turn_start)
            await self._prepare()
            return await self._run_turn(self._conversation.turn_start, schema)

    def answer_so_far(self, why: Failure) -> Answer:
        """The last turn as it stands, once it has been cancelled."""
        return self._answer(self._conversation.turn_start, error=why)

    def add(self, messages: Iterable[User | Assistant]) -> None:
        """Put messages in the conversation, such as those of a server's prompt, without asking the model."""
        self._end_calls_in_flight()
        recovery.drop_open_requests(self._conversation)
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
            self.events.emit(Notice(f"{sending.call.label} was left running as a task. Going on fetches its result."))

    def _require_open(self) -> None:
        if self._is_closed:
            raise UsageError("This chat is closed. To go on with its conversation, open another that resumes it.")

    async def _start_servers_of_tasks(self) -> None:
        """Raises UnavailableError, which leaves the tasks to be taken up when their servers are back."""
        names = {sending.call.server for sending, _ in self._conversation.tasks_in_flight()}
        if names:
            servers = self._host.servers
            await servers.start_required(server for server in servers.active if server.name in names)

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
        """Call a tool as the user's own act. It is logged under this conversation, but the model does not see it."""
        return await self._host.call(CallRequest(server, tool, plain_arguments(arguments), by_user=True), self.scope)

    async def compact(self) -> bool:
        """Give the model a summary in place of the conversation so far. False if there is nothing to summarise."""
        with self._one_thing_at_a_time():
            await self._take_up_tasks()
            self.add([])
            await self._agent.model.prepare(self._emit)
            return await self._current_context().compact(len(self._conversation.steps))

    @property
    def model_label(self) -> str:
        return self._agent.model.label

    async def sample(self, params: Json) -> Json:
        """Answer a server's sampling request, at this chat's expense."""
        result, usage = await sample(self._agent.model, params, self._emit)
        self._conversation.add(Spent(usage))
        return result

    @property
    def _agent(self) -> Agent:
        return self._agents.get(self.model)

    def _emit(self, event: Event) -> None:
        """The events of all that this chat does pass here, so that it hears of the requests that left no reply."""
        if isinstance(event, UsageReported) and event.failed:
            try:
                self._conversation.add(Spent(event.usage))
            except StoreError as error:  # it must not take the place of the failure or the Ctrl-C that is under way
                self.events.emit(Notice(str(error)))
        self.events.emit(event)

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
        self.events.emit(TurnStarted())
        try:
            value = await Turn(parts, began, schema).run()
        except McphostError as error:
            answer = self._answer(began, self._text_so_far(schema), error.failure)
        except asyncio.CancelledError:
            self._end_calls_quietly()
            self.events.emit(TurnEnded(self._answer(began, error=_INTERRUPTED)))
            raise
        else:
            answer = self._answer(began, value)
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

    def _text_so_far(self, schema: Json | None) -> str | None:
        """An answer that was cut off is still worth having, unless it was to be JSON."""
        reply = self._conversation.last_reply
        if reply and reply.cut_off and not schema:
            return reply.text
        return None

    def _answer(self, began: int, value: Any = None, error: Failure | None = None) -> Answer:
        steps = self._conversation.steps[began:]
        calls = calls_in(steps)
        return Answer(
            answer=value,
            tool_calls=calls,
            usage=sum((step.usage for step in steps if isinstance(step, Assistant | Spent)), Usage()),
            conversation=None if self.private else self.id,
            turn_error=error,
            call_error=gravest(call.error for call in calls if call.error and self._must_be_reported(call, call.error)),
        )

    def _must_be_reported(self, call: Call, error: Failure) -> bool:
        """The model can recover from its own slip, or do without an optional server. A script must hear of the rest."""
        if error.kind in ("usage", "interrupted"):
            return False
        if error.kind in ("unavailable", "login"):
            return not any(server.name == call.server and server.settings.optional for server in self._host.servers)
        return True

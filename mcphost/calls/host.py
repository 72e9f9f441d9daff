"""The way of every call: find the tool, check the arguments, pass the gate, record, send, record again."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import AsyncExitStack
from functools import partial

from msgspec import structs

from mcphost.calls.gate import Case, Gate, Verdict
from mcphost.calls.outcome import ended_call
from mcphost.calls.record import Record
from mcphost.calls.requests import ServerRequests
from mcphost.calls.rules import Rules
from mcphost.calls.scope import Scope, Tracker
from mcphost.config.settings import Config, Rule, ServerEntry
from mcphost.data import Json
from mcphost.errors import (
    Failure,
    NotSentError,
    OutcomeUnknownError,
    RateLimitError,
    StoreError,
    UnavailableError,
    UsageError,
)
from mcphost.events import CallProgress, Events, Notice
from mcphost.questions import Answerers
from mcphost.schema.arguments import argument_problems, coerce_arguments
from mcphost.secrets import redact
from mcphost.servers.pool import Pool
from mcphost.servers.rate_limit import Patience
from mcphost.servers.resources import resource_tool
from mcphost.servers.traffic import CallHooks
from mcphost.store import Store
from mcphost.tools import RESOURCE_TOOL, Call, CallRequest, TaskHandle, Tool

GoAhead = Callable[[], None]
"""Raises CancelledError if the call is no longer wanted. Unlike a cancellation, it spares a call that has left."""


def still_wanted() -> None:
    pass


class Host:
    """`command` is what the audit log names as the origin of each call. `notices` gets what concerns no one caller."""

    def __init__(
        self,
        config: Config,
        store: Store,
        command: str,
        notices: Events,
        answerers: Answerers,
        *,
        more_rules: Iterable[Rule] = (),
        yes: bool = False,
        in_process: Mapping[str, object] | None = None,
    ) -> None:
        self.config = config
        self.notices = notices
        self._audit = store.audit
        self._command = command
        self._more_rules = list(more_rules)
        self._warned: set[str] = set()
        self.gate = Gate(Rules([*config.rules, *self._more_rules]), store.grants, yes=yes, approve=answerers.approve)
        self._requests = ServerRequests(answerers, self.gate.one_question_at_a_time, notices.emit)
        self.servers = Pool(self._entries(), store.memory, notices.emit, self._requests.responder, in_process or {})

    async def call(
        self,
        request: CallRequest,
        scope: Scope,
        tracker: Tracker | None = None,
        *,
        more_calls: int = 0,
        go_ahead: GoAhead = still_wanted,
    ) -> Call:
        """What came of the request. Only cancellation and a failing store are raised.

        `more_calls` is how many follow it in the model's reply.
        """
        call = _as_call(request)
        record = self._record(scope)
        if request.mistake:
            return record.end_unsent(structs.replace(call, error=Failure("usage", request.mistake)))
        with self._requests.call_under_way(call, scope):
            try:
                tool = await self._find_tool(request)
                call = self._with_checked_arguments(call, tool, request)
                call = await self._pass_the_gate(call, tool, request, scope, more_calls)
                if call.decision == "denied":
                    return record.end_unsent(call)
                return await self._deliver(call, tool, request, scope, record, tracker, go_ahead)
            except (UsageError, UnavailableError) as error:
                return record.end_unsent(structs.replace(call, error=error.failure))
            except asyncio.CancelledError:
                if not record.has_ended:
                    record.end_unsent(call.interrupted())
                raise

    def stop(self, request: CallRequest, scope: Scope, reason: str) -> Call:
        """Log a request that the user stopped before its turn came. No server is started for it."""
        error = Failure("interrupted", f"It was {reason}.")
        return self._record(scope).end_unsent(structs.replace(_as_call(request), rule=reason, error=error))

    async def take_up(self, sent: Call, task: TaskHandle, scope: Scope) -> Call:
        """What came of a call that an earlier run left running as a task. The call is not sent again."""
        record = self._record(scope)
        # After a batch was moved to another machine, the row's number is another call's.
        if self._audit.holds(task.audit_row, task.logged):
            record.row = task.audit_row
        with self._requests.call_under_way(sent, scope):
            return await self._wait(record, sent, self._fetch(sent, task, scope), scope, sent.interrupted)

    def judge(self, tool: Tool, arguments: Json, scope: Scope) -> Verdict:
        """What would decide a model's call. Nothing is asked, sent or logged."""
        call = Call(tool.server, tool.name, coerce_arguments(arguments, tool.schema))
        return self.gate.judge(call, Case(tool, self.servers.get(tool.server).launch, scope))

    def listed_tools(self, server: str) -> list[Tool]:
        """As the server last listed them, and the host's own for reading its resources."""
        listed = {RESOURCE_TOOL: resource_tool(server)} | self.servers.get(server).tools
        return list(listed.values())

    def rule_warnings(self) -> list[str]:
        return list(self.gate.rules.likely_typos(self.servers.known_tools()))

    def warn_of_rules(self) -> None:
        for warning in self.rule_warnings():
            if warning not in self._warned:
                self._warned.add(warning)
                self.notices.emit(Notice(redact(warning)))

    async def reload(self, config: Config) -> None:
        """Take a new config. Servers whose entry is unchanged keep running."""
        self.config = config
        self.gate.rules = Rules([*config.rules, *self._more_rules])
        await self.servers.reload(self._entries())

    def _entries(self) -> Mapping[str, ServerEntry]:
        entries = self.config.servers
        if not any(entry.settings.sandbox for entry in entries.values()):
            return entries
        from mcphost.calls.guarding import guarded

        return guarded(entries, self.config, self._more_rules)

    async def close(self) -> None:
        await self.servers.close()
        await self._requests.until_no_call_is_under_way()  # such calls have yet to be recorded

    async def _find_tool(self, request: CallRequest) -> Tool:
        remembered = self.servers.listed_tool(request.server, request.tool)
        if remembered and self._is_denied_without_a_start(remembered):
            return remembered
        tool = await self.servers.tool(request.server or "", request.tool)
        if not (request.by_user or tool.is_for_models):  # what the model was offered may be out of date
            raise UsageError(f"{tool.label} is meant for its server's own user interface, so a model cannot call it.")
        return tool

    def _is_denied_without_a_start(self, tool: Tool) -> bool:
        """A rule that denies every call of a remembered tool needs no live definition."""
        return self.servers.is_yet_to_start(tool.server) and self.gate.rules.deny_every_call(tool)

    def _with_checked_arguments(self, call: Call, tool: Tool, request: CallRequest) -> Call:
        if self._is_denied_without_a_start(tool):
            return call
        if not request.by_user:  # models wrap numbers and lists in strings; what a user wrote stays as it is
            call = structs.replace(call, arguments=coerce_arguments(call.arguments or {}, tool.schema))
        check_arguments(tool, call.arguments)
        return call

    async def _pass_the_gate(self, call: Call, tool: Tool, request: CallRequest, scope: Scope, more_calls: int) -> Call:
        launch = self.servers.get(tool.server).launch
        case = Case(tool, launch, scope, request.by_user, self.listed_tools(tool.server), more_calls)
        return await self.gate.decide(call, case)

    async def _deliver(
        self,
        call: Call,
        tool: Tool,
        request: CallRequest,
        scope: Scope,
        record: Record,
        tracker: Tracker | None,
        go_ahead: GoAhead,
    ) -> Call:
        """Send the call, and again if it is turned away. A UsageError or UnavailableError means that it has not run."""
        patience = Patience()
        has_reconnected = False
        while True:
            async with AsyncExitStack() as stack:
                await self._wait_for_room(stack, tool, request)
                try:
                    return await self._send(call, tool, scope, record, tracker, go_ahead)
                except RateLimitError as refusal:
                    _note_as_not_run(call, record, tracker)
                    self.servers.get(tool.server).traffic.rate_limit.pause(refusal, patience)
                    has_reconnected = False  # a session may run out in each pause
                except NotSentError:
                    _note_as_not_run(call, record, tracker)
                    if has_reconnected:
                        raise
                    has_reconnected = True
            go_ahead()

    async def _wait_for_room(self, stack: AsyncExitStack, decided: Tool, request: CallRequest) -> None:
        await stack.enter_async_context(self.servers.get(decided.server).traffic.room_for_a_call())
        if request.by_user:
            return
        # The server may have restarted while the call waited for a person, for its turn, or for a pause to end.
        if await self.servers.tool(decided.server, decided.name) != decided:
            raise UsageError(f"{decided.label} changed while the call was waiting.")

    async def _send(
        self, call: Call, tool: Tool, scope: Scope, record: Record, tracker: Tracker | None, go_ahead: GoAhead
    ) -> Call:
        sent = structs.replace(call, outcome="unknown")  # the truth, if this process dies from now on
        server = self.servers.get(tool.server)
        row = record.write(sent)
        may_have_left = asyncio.Event()

        def on_leaving() -> None:
            go_ahead()
            may_have_left.set()

        def on_cancel() -> Call:
            if may_have_left.is_set():
                return sent.interrupted()
            _note_as_not_run(call, record, tracker)
            return call.interrupted()

        async def on_task(task_id: str) -> None:
            if not tracker:
                return
            try:
                await tracker.save_task(sent, TaskHandle(task_id, server.launch.fingerprint, row, record.logged))
            except StoreError as error:  # the task is running, so its result is still worth waiting for
                scope.emit(Notice(f"If this run is cut off, the task of {sent.label} cannot be taken up. {error}"))

        try:
            if tracker:
                await tracker.before_sending(sent, tool)
        except (StoreError, asyncio.CancelledError):
            record.end(call.interrupted())
            raise
        hooks = CallHooks(on_leaving=on_leaving, on_progress=partial(_report, sent, scope), on_task=on_task)
        answer = server.call(tool, sent.arguments or {}, hooks)
        return await self._wait(record, sent, answer, scope, on_cancel)

    async def _fetch(self, sent: Call, task: TaskHandle, scope: Scope) -> Json:
        try:
            server = self.servers.get(sent.server or "")
            if server.launch.fingerprint != task.launch:
                raise UnavailableError(f"The entry of server '{server.name}' has changed since the task began.")
            return await server.take_up(task.id, partial(_report, sent, scope))
        except (UsageError, UnavailableError) as error:
            raise OutcomeUnknownError(f"The task's result could not be fetched. {error}") from error

    async def _wait(
        self, record: Record, sent: Call, answer: Awaitable[Json], scope: Scope, on_cancel: Callable[[], Call]
    ) -> Call:
        """`on_cancel` gives the call as it stands if the wait is cut off."""
        record.start(sent)
        tool = self.servers.listed_tool(sent.server, sent.tool)
        began = time.monotonic()
        try:
            ended = await ended_call(sent, tool, answer, scope)
        except asyncio.CancelledError:
            record.end(structs.replace(on_cancel(), seconds=time.monotonic() - began))
            raise
        return record.end(structs.replace(ended, seconds=time.monotonic() - began))

    def _record(self, scope: Scope) -> Record:
        return Record(self._audit, self._command, self.servers, scope)


def _as_call(request: CallRequest) -> Call:
    return Call(request.server, request.tool, request.arguments, id=request.id, script=request.script)


def _note_as_not_run(call: Call, record: Record, tracker: Tracker | None) -> None:
    """Before any wait, so that not even a kill leaves the call in doubt."""
    record.correct(call)
    if tracker:
        tracker.turned_away(call)


def _report(sent: Call, scope: Scope, done: float, total: float | None, message: str | None) -> None:
    scope.emit(CallProgress(sent, done, total, message))


def check_arguments(tool: Tool, arguments: Json | None) -> None:
    wrong = argument_problems(tool.schema, arguments or {})
    if wrong:
        raise UsageError(f"Invalid arguments for {tool.label}: {wrong}.")

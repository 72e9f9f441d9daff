"""One run of one script: its calls, its limits, and its end."""

import asyncio
import time
from contextlib import suppress

from msgspec import structs

from mcphost.agent.host_tools import Workspace
from mcphost.agent.results import whole_text
from mcphost.agent.scripts import report
from mcphost.agent.scripts.interpreter import DIED, Lent, Reply, interpret
from mcphost.agent.scripts.ordering import InOrder
from mcphost.agent.scripts.pulse import Pulse
from mcphost.content import text_block
from mcphost.data import dumps, loads
from mcphost.errors import StoreError
from mcphost.events import ScriptEnded, ScriptStarted
from mcphost.steps import ScriptEnd, ScriptStart, ToolResult
from mcphost.text import count, shorten
from mcphost.tools import Call, CallRequest, new_id

MAX_CALLS = 20_000
MAX_OUTPUT = 1_000_000  # characters
MAX_KEPT = 8_000_000  # characters of results that the conversation keeps whole. The script itself gets all of each
_KEPT_START = 200  # characters that are kept of each later result
_SECONDS_FOR_LAST_WORDS = 0.5


class Script:
    def __init__(self, code: str, workspace: Workspace) -> None:
        self._id = new_id()
        self._code = code
        self._workspace = workspace
        self._caller = workspace.caller
        self._scope = structs.replace(workspace.scope, script_grants={})
        self._in_order = InOrder(self._make, self._may_overlap)
        self._pulse = Pulse(self._interpreter_died)
        self._interpreting: asyncio.Task[str | None] | None = None
        self._calls: list[Call] = []  # those that have ended, as they are kept
        self._asked_for = 0
        self._ran_before = 0  # calls of a retried row that got their old results
        self._kept = 0
        self._output: list[str] = []
        self._output_length = 0
        self._has_ended = False
        self._problem: str | None = None
        self._host_error: Exception | None = None

    async def run(self) -> str:
        """All that the model gets. However this ends, no call of the script is still under way."""
        began = time.monotonic()
        self._workspace.keep(ScriptStart(self._workspace.request_id, self._id, self._code))
        self._scope.emit(ScriptStarted(self._id, self._code))
        try:
            await self._interpret_and_settle()
        except asyncio.CancelledError:
            self._problem = "The script was interrupted."
            raise
        finally:
            self._record_the_end(time.monotonic() - began)
        if self._host_error:
            raise self._host_error
        return self._report()

    def _record_the_end(self, seconds: float) -> None:
        output = "".join(self._output)
        with suppress(StoreError):  # saving the next step reports it, and it must not take the place of Ctrl-C
            self._workspace.keep(ScriptEnd(self._workspace.request_id, self._id, output, self._problem))
        self._scope.emit(ScriptEnded(self._id, report.summary(self._calls), output, self._problem, seconds))

    async def _interpret_and_settle(self) -> None:
        lent = Lent(call=self._call, result=self._result, print=self._print)
        interpreting = self._interpreting = asyncio.create_task(interpret(self._code, lent, self._pulse))
        try:
            await asyncio.wait([interpreting])
            if not interpreting.cancelled():
                self._end(interpreting.result())
            await self._in_order.until_none_is_open()
        except BaseException:
            self._end(None)
            for task in self._in_order.open:
                task.cancel()
            await asyncio.gather(interpreting, self._in_order.until_none_is_open(), return_exceptions=True)
            raise

    def _end(self, problem: str | None) -> None:
        """From here on no line of the script runs, and no call leaves. Those that have left run to their end."""
        self._problem = self._problem or problem
        if self._interpreting:
            self._interpreting.cancel()
        self._start_no_more_calls()

    def _interpreter_died(self) -> None:
        """If it died at a limit, Monty is about to say which. If the script was waiting, Monty would say nothing."""
        self._start_no_more_calls()
        asyncio.get_running_loop().call_later(_SECONDS_FOR_LAST_WORDS, self._end, DIED)

    def _start_no_more_calls(self) -> None:
        self._has_ended = True
        for task, wanted in self._in_order.open.items():
            is_waiting = not self._caller.has_left(self._workspace.request_id, wanted)
            if is_waiting and task is not asyncio.current_task() and not task.cancelling():
                task.cancel()

    def _print(self, text: str) -> None:
        if self._has_ended:
            return
        self._output.append(text[: MAX_OUTPUT - self._output_length])
        self._output_length += len(text)
        if self._output_length > MAX_OUTPUT:
            self._end(f"The script printed more than its limit of {MAX_OUTPUT:,} characters. Print less.")

    def _result(self, position: int) -> Reply:
        step = self._workspace.result_at(position)
        if step is None:
            raise LookupError(f"There is no result {position}.")
        if step.call:
            return _reply(step.call)
        return whole_text(step), ""

    async def _call(self, name: str, written: str) -> Reply:
        """Once the script has ended it raises CancelledError, which no line of the script is there to see."""
        arguments = loads(written)
        if not isinstance(arguments, dict):
            raise TypeError("The arguments of a call must be a dict.")
        if self._asked_for == MAX_CALLS:
            self._end(f"The script has made its limit of {MAX_CALLS:,} calls. Do the rest in another.")
        if self._has_ended:
            raise asyncio.CancelledError
        wanted = self._caller.look_up(name, arguments, script=self._id)
        earlier = self._caller.result_before_retry(wanted, self._scope)
        if earlier and earlier.call:
            self._ran_before += 1
            return _reply(earlier.call)
        self._asked_for += 1
        call = await asyncio.shield(self._in_order.add(wanted))
        if self._has_ended:
            raise asyncio.CancelledError
        return _reply(call)

    async def _may_overlap(self, wanted: CallRequest) -> bool:
        return await self._caller.may_overlap(f"{wanted.server}:{wanted.tool}", wanted.arguments or {}, self._scope)

    def _go_ahead(self) -> None:
        """Asked again at the moment of leaving, and after each time that a call was turned away."""
        self._pulse.check()
        if self._has_ended:
            raise asyncio.CancelledError

    async def _make(self, wanted: CallRequest) -> Call:
        self._go_ahead()
        try:
            call = await self._caller.call(
                self._workspace.request_id, wanted, self._scope, self._as_step, self._go_ahead
            )
        except asyncio.CancelledError:
            if self._caller.has_left(self._workspace.request_id, wanted):
                self._calls.append(Call(wanted.server, wanted.tool, wanted.arguments, outcome="unknown"))
            raise
        except Exception as error:  # such as a full disk, which the script must not be able to catch
            self._host_error = error
            self._end(str(error))
            raise asyncio.CancelledError from error
        if call.decision == "denied" or call.outcome == "unknown":
            self._end(f"The script was ended at a call of {call.label}. {whole_text(ToolResult('', call))}")
        return call

    def _as_step(self, call: Call) -> ToolResult:
        size = len(dumps(call.result))
        if self._kept + size <= MAX_KEPT:
            self._kept += size
        elif size > 2 * _KEPT_START:
            call = _with_only_its_start(call)
        self._calls.append(call)
        return ToolResult(self._workspace.request_id, call)

    def _report(self) -> str:
        lines = ["".join(self._output).rstrip("\n") or "(no output)"]
        summary = report.summary(self._calls)
        never_began = self._asked_for - len(self._calls)
        if never_began:
            summary += f". {count(never_began, 'more call')} never began"
        if self._ran_before:
            summary += f". {count(self._ran_before, 'more call')} had run before, and gave the result of that time"
        worth_telling = list(filter(self._is_worth_telling, self._calls))
        if worth_telling and (self._problem or never_began):
            lines.append("Its calls, apart from reads that went well. What they did stands:")
            lines += report.one_by_one(worth_telling)
        else:
            lines += report.one_by_one(call for call in self._calls if call.edited)
        if self._problem:  # near the end, since a long report loses its middle
            lines.append(self._problem)
        lines.append(f"[{summary}.]")
        return "\n".join(lines)

    def _is_worth_telling(self, call: Call) -> bool:
        return call.edited or call.outcome != "ok" or not self._caller.is_read_only(call.label)


def _reply(call: Call) -> Reply:
    """Raises RuntimeError for a call that did not go well."""
    if call.failure:
        raise RuntimeError(f"{call.label}: {call.failure.message}")
    result = call.result or {}
    if result.get("isCut"):
        raise RuntimeError(f"This call of {call.label} ran before, and its whole result was not kept.")
    if result.get("structuredContent") is None:
        return call.text, ""
    return call.text, dumps(result["structuredContent"])


def _with_only_its_start(call: Call) -> Call:
    text = f"{shorten(call.text, _KEPT_START)}\n[The script got all of this result. Only its start is kept.]"
    result = {"content": [text_block(text)], "isError": call.outcome == "error", "isCut": True}
    return structs.replace(call, result=result)

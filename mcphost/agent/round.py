"""Answering the requests of one reply. Every request gets a result that says what happened to it."""

import asyncio
from collections.abc import Iterator

from mcphost.agent.conversation import Conversation
from mcphost.agent.host_tools import HostTool, Workspace, checked_arguments
from mcphost.agent.results import whole_text
from mcphost.agent.tool_search import unwrapped, was_found_otherwise, written_out
from mcphost.agent.toolbox import Toolbox
from mcphost.agent.words import denied_with_words, pass_on_words
from mcphost.calls.host import Host
from mcphost.calls.scope import Scope
from mcphost.data import Json
from mcphost.errors import McphostError
from mcphost.events import Notice, Waiting
from mcphost.models.arguments import what_is_wrong
from mcphost.schema.arguments import coerce_arguments
from mcphost.steps import ToolRequest, ToolResult
from mcphost.text import shorten, suggest
from mcphost.tools import Call, CallRequest, new_id


class Round:
    def __init__(self, host: Host, scope: Scope, conversation: Conversation, toolbox: Toolbox, budget: int) -> None:
        self._host = host
        self._scope = scope
        self._conversation = conversation
        self._toolbox = toolbox
        self._budget = budget
        self._more_calls: dict[str, int] = {}  # how many follow each request, by its id
        self._stopped_at = next(iter(denied_with_words(conversation)), None)  # there is one after a crash

    async def run(self, requests: list[ToolRequest]) -> None:
        """In the model's order. Only neighbours that are read-only and need no question run together."""
        self._more_calls = {request.id: after for after, request in enumerate(reversed(requests))}
        together: list[ToolRequest] = []
        for request in self._unwrap(requests):
            if len(requests) > 1 and not self._stopped_at and await self._may_overlap(request):
                together.append(request)
                continue
            await self._answer_together(together)
            together = []
            await self._answer(request)
        await self._answer_together(together)
        pass_on_words(self._conversation)

    def _unwrap(self, requests: list[ToolRequest]) -> Iterator[ToolRequest]:
        """From here on a `call_tool` is the call that it stands for. One that stands for none is answered."""
        for request in requests:
            try:
                meant = unwrapped(request)
            except ValueError as wrong:
                self._conversation.add(_invalid(request, wrong))
            else:
                yield meant

    async def _may_overlap(self, request: ToolRequest) -> bool:
        offered = self._toolbox.offer.named(request.name)
        if offered is None or "read-only" not in offered.hints:
            return False
        if self._host.gate.rules.deny_every_call(offered):
            return False
        self._say_if_starting(offered.server)
        try:
            tool = await self._host.servers.tool(offered.server, offered.name)  # what was offered may be out of date
        except McphostError:
            return False  # the call will report it
        return "read-only" in tool.hints and self._host.judge(tool, request.arguments, self._scope).action == "allow"

    async def _answer_together(self, requests: list[ToolRequest]) -> None:
        """Each runs to its end, even if another fails."""
        outcomes = await asyncio.gather(*map(self._answer, requests), return_exceptions=True)
        for outcome in outcomes:
            if isinstance(outcome, BaseException):
                raise outcome

    async def _answer(self, request: ToolRequest) -> None:
        host_tool = self._toolbox.host_tools.get(request.name)
        if host_tool and self._stopped_at:
            self._conversation.add(ToolResult(request.id, text=f"Not run. It was {_why_stopped(self._stopped_at)}."))
            return
        if host_tool:
            self._conversation.add(await self._use_host_tool(host_tool, request))
            return
        wanted = self._look_up(request.name, request.arguments, request.malformed)
        earlier = self._result_before_retry(request)
        if earlier:
            text = f"This call already ran, and was not made again. Its result at the time:\n{whole_text(earlier)}"
            self._conversation.add(ToolResult(request.id, text=text))
            label = f"{wanted.server}:{wanted.tool}"
            self._scope.emit(Notice(f"The model asked again for a call of {label} that ran. It got the old result."))
            return
        await self._call(request, wanted)

    async def _call(self, request: ToolRequest, wanted: CallRequest) -> Call:
        if self._stopped_at:
            call = self._host.stop(wanted, self._scope, _why_stopped(self._stopped_at))
            self._conversation.add(ToolResult(request.id, call))
            return call
        if wanted.server:
            self._say_if_starting(wanted.server)
        tracker = self._conversation.tracker(request.id)
        more_calls = self._more_calls[request.id]
        call = await self._host.call(wanted, self._scope, tracker, more_calls=more_calls)
        if call.words:
            self._stopped_at = call
        self._conversation.add(ToolResult(request.id, call, self._word_of_a_change(call)))
        return call

    def _say_if_starting(self, server: str) -> None:
        if self._host.servers.is_yet_to_start(server):
            self._scope.emit(Waiting(f"starting {server}"))

    def _word_of_a_change(self, call: Call) -> str:
        """The call met the tool as it is now. The model may have gone by an older definition."""
        live = self._host.servers.listed_tool(call.server, call.tool)
        if live is None:
            return ""
        known = self._toolbox.offer.named(live.label)
        if self._toolbox.searching:
            has_changed = was_found_otherwise(live, self._conversation.steps)
        else:
            has_changed = known is not None and known is not live and written_out(known) != written_out(live)
        if has_changed:
            return f"This tool has changed since you got its definition. It is now:\n{written_out(live)}"
        return ""

    def _look_up(
        self, name: str, arguments: Json, malformed: str | None = None, parent: str | None = None
    ) -> CallRequest:
        tool = self._toolbox.offer.named(name)
        if tool is None:
            mistake = f"Unknown tool '{name}'. {suggest(name, self._toolbox.offer.by_alias)}"
            return CallRequest(None, name, arguments, mistake=mistake, parent=parent)
        if malformed is not None:
            mistake = f"Invalid arguments: {what_is_wrong(malformed)}: {shorten(malformed, 200)}"
            return CallRequest(tool.server, tool.name, None, mistake=mistake, parent=parent)
        return CallRequest(tool.server, tool.name, arguments, parent=parent)

    def _result_before_retry(self, request: ToolRequest) -> ToolResult | None:
        tool = self._toolbox.offer.named(request.name)
        if tool is None or not self._conversation.ran_before_retry:
            return None
        call = Call(tool.server, tool.name, coerce_arguments(request.arguments, tool.schema))
        return self._conversation.ran_before_retry.get(call.fingerprint)

    async def _use_host_tool(self, tool: HostTool, request: ToolRequest) -> ToolResult:
        try:
            arguments = checked_arguments(tool.definition, request)
        except ValueError as wrong:
            return _invalid(request, wrong)
        parent = new_id()

        async def call(name: str, arguments: Json) -> Call:
            return await self._call(request, self._look_up(name, arguments, parent=parent))

        workspace = Workspace(steps=self._conversation.steps, budget=self._budget, emit=self._scope.emit, call=call)
        return ToolResult(request.id, text=await tool.run(arguments, workspace))


def _why_stopped(denied: Call) -> str:
    return f"stopped when the user denied an earlier call, of {denied.label}"


def _invalid(request: ToolRequest, wrong: ValueError) -> ToolResult:
    return ToolResult(request.id, text=f"Not run. Invalid arguments: {wrong}.")

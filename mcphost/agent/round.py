"""Answering the requests of one reply. Every request gets a result that says what happened to it."""

import asyncio
from collections.abc import Iterator
from functools import partial

from mcphost.agent.conversation import Conversation
from mcphost.agent.host_tools import HostTool, Workspace, checked_arguments
from mcphost.agent.results import whole_text
from mcphost.agent.tool_search import unwrapped
from mcphost.agent.toolbox import Toolbox
from mcphost.calls.host import Host
from mcphost.calls.scope import Scope
from mcphost.data import Json
from mcphost.events import Notice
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

    async def run(self, requests: list[ToolRequest]) -> None:
        """In the model's order. Only neighbours that are read-only and need no question run together."""
        together: list[ToolRequest] = []
        for request in self._unwrap(requests):
            if len(requests) > 1 and self._may_overlap(request):
                together.append(request)
                continue
            await self._answer_together(together)
            together = []
            await self._answer(request)
        await self._answer_together(together)

    def _unwrap(self, requests: list[ToolRequest]) -> Iterator[ToolRequest]:
        """From here on a `call_tool` is the call that it stands for. One that stands for none is answered."""
        for request in requests:
            try:
                meant = unwrapped(request)
            except ValueError as wrong:
                self._conversation.add(_invalid(request, wrong))
            else:
                yield meant

    def _may_overlap(self, request: ToolRequest) -> bool:
        tool = self._toolbox.offer.named(request.name)
        if tool is None or "read-only" not in tool.hints:
            return False
        return self._host.judge(tool, request.arguments, self._scope).action == "allow"

    async def _answer_together(self, requests: list[ToolRequest]) -> None:
        """Each runs to its end, even if another fails."""
        outcomes = await asyncio.gather(*map(self._answer, requests), return_exceptions=True)
        for outcome in outcomes:
            if isinstance(outcome, BaseException):
                raise outcome

    async def _answer(self, request: ToolRequest) -> None:
        host_tool = self._toolbox.host_tools.get(request.name)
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
        call = await self._host.call(wanted, self._scope, partial(self._conversation.add_sending, request.id))
        self._conversation.add(ToolResult(request.id, call))
        return call

    def _look_up(
        self, name: str, arguments: Json, malformed: str | None = None, parent: str | None = None
    ) -> CallRequest:
        tool = self._toolbox.offer.named(name)
        if tool is None:
            mistake = f"Unknown tool '{name}'. {suggest(name, self._toolbox.offer.by_alias)}"
            return CallRequest(None, name, arguments, mistake=mistake, parent=parent)
        if malformed is not None:
            mistake = f"Invalid arguments: not a JSON object: {shorten(malformed, 200)}"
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


def _invalid(request: ToolRequest, wrong: ValueError) -> ToolResult:
    return ToolResult(request.id, text=f"Not run. Invalid arguments: {wrong}.")

"""Answering the requests of one reply. Every request gets a result that says what happened to it."""

from collections.abc import Iterator

from mcphost.agent.caller import Caller
from mcphost.agent.conversation import Conversation
from mcphost.agent.host_tools import HostTool, Workspace, checked_arguments
from mcphost.agent.results import whole_text
from mcphost.agent.together import run_each_to_its_end
from mcphost.agent.tool_search import has_changed_since_found, unwrapped, written_out
from mcphost.agent.toolbox import Toolbox
from mcphost.agent.words import pass_on_words
from mcphost.calls.host import Host
from mcphost.calls.scope import Scope
from mcphost.steps import ToolRequest, ToolResult
from mcphost.tools import Call


class Round:
    def __init__(self, host: Host, scope: Scope, conversation: Conversation, toolbox: Toolbox, budget: int) -> None:
        self._host = host
        self._scope = scope
        self._conversation = conversation
        self._toolbox = toolbox
        self._budget = budget
        self._caller = Caller(host, conversation, toolbox.offer)

    async def run(self, requests: list[ToolRequest]) -> None:
        """In the model's order. Only neighbours that are read-only and need no question run together."""
        together: list[ToolRequest] = []
        for request in self._unwrap(requests):
            if len(requests) > 1 and await self._caller.may_overlap(request.name, request.arguments, self._scope):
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

    async def _answer_together(self, requests: list[ToolRequest]) -> None:
        await run_each_to_its_end(map(self._answer, requests))

    async def _answer(self, request: ToolRequest) -> None:
        host_tool = self._toolbox.host_tools.get(request.name)
        if host_tool:
            self._conversation.keep(await self._use_host_tool(host_tool, request))
            return
        wanted = self._caller.look_up(request.name, request.arguments, request.malformed)
        earlier = self._caller.result_before_retry(wanted, self._scope)
        if earlier:
            text = f"This call already ran, and was not made again. Its result at the time:\n{whole_text(earlier)}"
            self._conversation.add(ToolResult(request.id, text=text))
            return

        def as_step(call: Call) -> ToolResult:
            return ToolResult(request.id, call, self._note_if_the_tool_changed(call))

        await self._caller.call(request.id, wanted, self._scope, as_step)

    def _note_if_the_tool_changed(self, call: Call) -> str:
        """The call met the tool as it is now. The model may have gone by an older definition."""
        live = self._host.servers.listed_tool(call.server, call.tool)
        if live is None:
            return ""
        known = self._toolbox.offer.named(live.label)
        if self._toolbox.searching:
            has_changed = has_changed_since_found(live, self._conversation.steps)
        else:
            has_changed = known is not None and known is not live and written_out(known) != written_out(live)
        if has_changed:
            return f"This tool has changed since you got its definition. It is now:\n{written_out(live)}"
        return ""

    async def _use_host_tool(self, tool: HostTool, request: ToolRequest) -> ToolResult:
        if self._caller.why_stopped:
            return ToolResult(request.id, text=f"Not run. It was {self._caller.why_stopped}.")
        try:
            arguments = checked_arguments(tool.definition, request)
        except ValueError as wrong:
            return _invalid(request, wrong)
        workspace = Workspace(
            steps=self._conversation.steps,
            budget=self._budget,
            request_id=request.id,
            scope=self._scope,
            caller=self._caller,
            keep=self._conversation.keep,
        )
        return ToolResult(request.id, text=await tool.run(arguments, workspace))


def _invalid(request: ToolRequest, wrong: ValueError) -> ToolResult:
    return ToolResult(request.id, text=f"Not run. Invalid arguments: {wrong}.")

"""Running the calls of one reply. Every request gets a result that says what happened to it."""

import asyncio
from functools import partial

from mcphost.agent.conversation import Conversation
from mcphost.agent.results import read_result
from mcphost.agent.toolbox import HOST_TOOLS, Toolbox
from mcphost.calls.host import Host, Origin
from mcphost.errors import Failure
from mcphost.events import Emit, Waiting
from mcphost.schema.arguments import coerce_arguments
from mcphost.schema.validation import problems
from mcphost.steps import ToolRequest, ToolResult
from mcphost.text import shorten, suggest
from mcphost.tools import Call


class Round:
    def __init__(self, host: Host, conversation: Conversation, toolbox: Toolbox, page_budget: int, emit: Emit) -> None:
        self._host, self._conversation, self._toolbox = host, conversation, toolbox
        self._page_budget, self._emit = page_budget, emit

    async def run(self, requests: list[ToolRequest]) -> None:
        """In the model's order. Only neighbours that are read-only and need no question run together."""
        together: list[ToolRequest] = []
        for request in requests:
            tool = self._toolbox.by_alias.get(request.name)
            if (
                len(requests) > 1
                and tool
                and self._host.may_overlap(tool, request.arguments, self._conversation.in_doubt)
            ):
                together.append(request)
                continue
            await self._run_together(together)
            together = []
            await self._answer(request)
        await self._run_together(together)

    async def _run_together(self, requests: list[ToolRequest]) -> None:
        for outcome in await asyncio.gather(*map(self._answer, requests), return_exceptions=True):
            if outcome:
                raise outcome

    async def _answer(self, request: ToolRequest) -> None:
        conversation = self._conversation
        if request.name in HOST_TOOLS:
            conversation.add(self._use_host_tool(request))
            return
        tool = self._toolbox.by_alias.get(request.name)
        call = Call(tool.server if tool else None, tool.name if tool else request.name, request.arguments)
        if not tool:
            hint = suggest(request.name, self._toolbox.by_alias)
            call.error = Failure("usage", f"Unknown tool '{request.name}'. {hint}")
        elif request.malformed is not None:
            written = shorten(request.malformed, 200)
            call.arguments, call.error = None, Failure("usage", f"Invalid arguments: not a JSON object: {written}")
        sending = partial(conversation.sending, request.id)
        origin = Origin(
            conversation=conversation.id,
            private=conversation.private,
            in_doubt=conversation.in_doubt,
            emit=self._emit,
            sending=sending,
        )
        await self._host.call(call, origin)
        conversation.add(ToolResult(request.id, call, loaded=[request.name] if tool else []))

    def _use_host_tool(self, request: ToolRequest) -> ToolResult:
        """These reach no server, and show only what the model could already have been sent."""
        schema = HOST_TOOLS[request.name]["parameters"]
        arguments = coerce_arguments(request.arguments, schema)
        if wrong := "not a JSON object" if request.malformed is not None else problems(schema, arguments):
            return ToolResult(request.id, text=f"Not run. Invalid arguments: {wrong}.")
        if request.name == "find_tools":
            self._emit(Waiting("looking for tools"))
            text, loaded = self._toolbox.find(arguments.get("names", []), arguments.get("query", ""))
            return ToolResult(request.id, text=text, loaded=loaded)
        id, offset, search = int(arguments["id"]), int(arguments.get("offset", 0)), arguments.get("search", "")
        return ToolResult(request.id, text=read_result(self._conversation.steps, id, offset, search, self._page_budget))

"""Making the calls of one reply, and saving what came of each. A direct call and a script's both go this way."""

from collections.abc import Callable

from mcphost.agent.conversation import Conversation
from mcphost.agent.offer import Offer
from mcphost.agent.words import denied_with_words
from mcphost.calls.host import GoAhead, Host, still_wanted
from mcphost.calls.scope import Scope
from mcphost.data import Json
from mcphost.errors import McphostError
from mcphost.events import Notice, Waiting
from mcphost.models.arguments import what_is_wrong
from mcphost.schema.arguments import coerce_arguments
from mcphost.steps import ToolResult
from mcphost.text import shorten, suggest
from mcphost.tools import Call, CallRequest

AsStep = Callable[[Call], ToolResult]


class Caller:
    def __init__(self, host: Host, conversation: Conversation, offer: Offer) -> None:
        self._host = host
        self._conversation = conversation
        self._offer = offer
        self._stopped_at = next(iter(denied_with_words(conversation)), None)  # there is one after a crash
        self._more_calls: dict[str, int] = {}  # how many follow each request, by its id
        for after, request in enumerate(reversed(conversation.open_requests())):
            self._more_calls[request.id] = after

    @property
    def why_stopped(self) -> str | None:
        """A no with words stops the rest of the reply."""
        if self._stopped_at is None:
            return None
        return f"stopped when the user denied an earlier call, of {self._stopped_at.label}"

    def look_up(
        self, name: str, arguments: Json, malformed: str | None = None, script: str | None = None
    ) -> CallRequest:
        tool = self._offer.named(name)
        if tool is None:
            mistake = f"Unknown tool '{name}'. {suggest(name, self._offer.by_alias)}"
            return CallRequest(None, name, arguments, mistake=mistake, script=script)
        if malformed is not None:
            mistake = f"Invalid arguments: {what_is_wrong(malformed)}: {shorten(malformed, 200)}"
            return CallRequest(tool.server, tool.name, None, mistake=mistake, script=script)
        return CallRequest(tool.server, tool.name, arguments, script=script)

    def is_read_only(self, name: str) -> bool:
        """As it was offered to the model."""
        tool = self._offer.named(name)
        return tool is not None and "read-only" in tool.hints

    async def may_overlap(self, name: str, arguments: Json, scope: Scope) -> bool:
        """Only calls that are read-only and need no question run together."""
        offered = self._offer.named(name)
        if offered is None or self._stopped_at or not self.is_read_only(name):
            return False
        if self._host.gate.rules.deny_every_call(offered):
            return False
        self._say_if_starting(offered.server, scope)
        try:
            tool = await self._host.servers.tool(offered.server, offered.name)  # what was offered may be out of date
        except McphostError:
            return False  # the call will report it
        return "read-only" in tool.hints and self._host.judge(tool, arguments, scope).action == "allow"

    def result_before_retry(self, wanted: CallRequest, scope: Scope) -> ToolResult | None:
        """A batch row that is retried never makes a call again that ran before."""
        if not self._conversation.ran_before_retry:
            return None
        tool = self._offer.named(f"{wanted.server}:{wanted.tool}")
        if tool is None or wanted.arguments is None:
            return None
        call = Call(tool.server, tool.name, coerce_arguments(wanted.arguments, tool.schema))
        earlier = self._conversation.ran_before_retry.get(call.fingerprint)
        if earlier:
            scope.emit(Notice(f"The model repeated a call of {call.label}, and got the earlier result instead."))
        return earlier

    async def call(
        self, request_id: str, wanted: CallRequest, scope: Scope, as_step: AsStep, go_ahead: GoAhead = still_wanted
    ) -> Call:
        """`as_step` gives what is saved of the call once it has ended."""
        if self.why_stopped:
            call = self._host.stop(wanted, scope, self.why_stopped)
            self._conversation.keep(ToolResult(request_id, call))
            return call
        if wanted.server:
            self._say_if_starting(wanted.server, scope)
        tracker = self._conversation.tracker(request_id)
        call = await self._host.call(wanted, scope, tracker, more_calls=self._more_calls[request_id], go_ahead=go_ahead)
        if call.words:
            self._stopped_at = call
        self._conversation.keep(as_step(call))
        return call

    def has_left(self, request_id: str, wanted: CallRequest) -> bool:
        """Whether the call is with its server at this moment."""
        return (request_id, wanted.id) in self._conversation.in_flight

    def _say_if_starting(self, server: str, scope: Scope) -> None:
        if self._host.servers.is_yet_to_start(server):
            scope.emit(Waiting(f"starting {server}"))

"""A conversation: steps that are only ever appended, each saved as it happens."""

import os
from collections.abc import Awaitable, Callable

from msgspec import structs

from mcphost.errors import Failure
from mcphost.steps import Assistant, Compacted, Sending, Step, ToolRequest, ToolResult, User
from mcphost.tools import Call


def new_id() -> str:
    return os.urandom(5).hex()


class Conversation:
    """`save` gets each step with its position. `flush` is awaited before a call leaves, to make that step durable."""

    def __init__(
        self,
        id: str | None = None,
        steps: list[Step] | None = None,
        *,
        save: Callable[[int, Step], None] | None = None,
        flush: Callable[[], Awaitable[None]] | None = None,
        private: bool = False,
    ) -> None:
        self.id, self.private = id, private
        self.steps: list[Step] = []
        self.compacted = Compacted()
        self.in_doubt: set[str] = set()  # fingerprints of the calls whose outcome is unknown
        self.not_to_repeat: dict[str, ToolResult] = {}  # by fingerprint: the model gets this reply, and no call is made
        self._save, self._flush = save, flush
        for step in steps or ():
            self._remember(step)

    def add(self, step: Step) -> None:
        if self._save:
            self._save(len(self.steps), step)
        self._remember(step)

    async def sending(self, request_id: str, call: Call) -> None:
        self.add(Sending(request_id, structs.replace(call, outcome="unknown")))
        if self._flush:
            await self._flush()

    @property
    def turn_start(self) -> int:
        """The position of the current question."""
        return self._last(lambda step: isinstance(step, User) and not step.repair)

    @property
    def round_start(self) -> int:
        """The last position at which the history can be cut without parting a call from its result."""
        return max(self.turn_start, self._last_reply)

    @property
    def turn(self) -> list[Step]:
        return self.steps[self.turn_start :]

    def unanswered(self) -> list[ToolRequest]:
        """The requests of the last reply that have no result yet."""
        at = self._last_reply
        if not self.steps or not isinstance(reply := self.steps[at], Assistant):
            return []
        answered = {step.request_id for step in self.steps[at:] if isinstance(step, ToolResult)}
        return [request for request in reply.requests if request.id not in answered]

    def settle_sent(self) -> list[Call]:
        """Close the calls that had left when the turn was cut off. Returns them: their outcome is unknown."""
        open_ids = {request.id for request in self.unanswered()}
        sent = [s for s in self.steps[self._last_reply :] if isinstance(s, Sending) and s.request_id in open_ids]
        calls = [step.cut_off() for step in sent]
        for step, call in zip(sent, calls, strict=True):
            self.add(ToolResult(step.request_id, call))
        return calls

    def settle(self) -> list[Call]:
        """Give every open request a result, as providers demand. Returns the calls whose outcome is unknown."""
        unknown = self.settle_sent()
        for request in self.unanswered():
            error = Failure("interrupted", "The turn was interrupted first.")
            self.add(ToolResult(request.id, Call(None, request.name, request.arguments, error=error)))
        return unknown

    @property
    def _last_reply(self) -> int:
        return self._last(lambda step: isinstance(step, Assistant))

    def _last(self, wanted: Callable[[Step], bool]) -> int:
        return next((at for at in range(len(self.steps) - 1, 0, -1) if wanted(self.steps[at])), 0)

    def _remember(self, step: Step) -> None:
        self.steps.append(step)
        if isinstance(step, Compacted):
            self.compacted = step
        elif isinstance(step, ToolResult) and step.call:
            if step.call.outcome == "unknown":
                self.in_doubt.add(step.call.fingerprint)
            elif self.in_doubt and step.call.outcome != "not_run":
                self.in_doubt.discard(step.call.fingerprint)

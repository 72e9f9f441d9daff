"""What a turn's steps come to."""

from typing import Any

from mcphost.agent.conversation import Conversation, calls_in
from mcphost.agent.scripts.runs import scripts_in
from mcphost.answers import Answer, Usage
from mcphost.errors import Failure, gravest
from mcphost.servers.pool import Pool
from mcphost.steps import Assistant, Spent, Step
from mcphost.tools import Call


class Answering:
    def __init__(self, conversation: Conversation, servers: Pool, id: str | None, *, private: bool) -> None:
        self._conversation = conversation
        self._servers = servers
        self._id = id
        if private:
            self._id = None  # it could not be resumed

    def since(self, began: int, value: Any = None, error: Failure | None = None) -> Answer:
        """The answer that the steps from position `began` make."""
        steps = self._conversation.steps[began:]
        calls = calls_in(steps)
        text = ""
        if error and value is None:
            text = _last_try(steps)
        return Answer(
            answer=value,
            text=text,
            tool_calls=calls,
            scripts=scripts_in(steps),
            usage=sum((step.usage for step in steps if isinstance(step, Assistant | Spent)), Usage()),
            conversation=self._id,
            turn_error=error,
            call_error=gravest(call.error for call in calls if call.error and self._must_be_reported(call, call.error)),
        )

    def _must_be_reported(self, call: Call, error: Failure) -> bool:
        """The model can recover from its own slip, or do without an optional server. A script must hear of the rest."""
        if error.kind in ("usage", "interrupted"):
            return False
        if error.kind in ("unavailable", "login"):
            return not any(server.name == call.server and server.settings.optional for server in self._servers)
        return True


def _last_try(steps: list[Step]) -> str:
    """The last reply, if it was meant as the answer. It has been paid for, though it misses the schema."""
    for step in reversed(steps):
        if isinstance(step, Assistant) and step.requests:
            return ""
        if isinstance(step, Assistant):
            return step.text
    return ""

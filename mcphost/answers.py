"""How a question ended, and what it used."""

from typing import Any, Literal

from msgspec import Struct

from mcphost.data import Json
from mcphost.errors import Failure
from mcphost.tools import Call

Status = Literal["ok", "denied", "unknown", "error", "interrupted"]


class Usage(Struct, frozen=True):
    input_tokens: int = 0
    output_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(self.input_tokens + other.input_tokens, self.output_tokens + other.output_tokens)


class Answer(Struct):
    """How a question ended. With a schema, `answer` is the validated JSON value; otherwise it is text."""

    answer: Any = None
    error: Failure | None = None
    tool_calls: list[Call] = []
    usage: Usage = Usage()
    conversation: str | None = None

    @property
    def status(self) -> Status:
        if self.error is None:
            return "ok"
        named: dict[str, Status] = {"denied": "denied", "unknown": "unknown", "interrupted": "interrupted"}
        return named.get(self.error.kind, "error")

    @property
    def own_error(self) -> Failure | None:
        """`error`, unless it is just that of a call, which was reported when the call ended."""
        return None if any(call.error is self.error for call in self.tool_calls) else self.error

    @property
    def exit_code(self) -> int:
        return self.error.exit_code if self.error else 0

    def as_json(self) -> Json:
        return {
            "status": self.status,
            "answer": self.answer,
            "error": self.error,
            "tool_calls": [call.as_json() for call in self.tool_calls],
            "usage": self.usage,
            "conversation": self.conversation,
        }

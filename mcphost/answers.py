"""How a question ended, and what it used."""

from typing import Any, Literal

from msgspec import Struct

from mcphost.data import Json
from mcphost.errors import Failure, Kind, gravest
from mcphost.tools import Call

Status = Literal["ok", "denied", "unknown", "error", "interrupted"]
_STATUSES: dict[Kind, Status] = {"denied": "denied", "unknown": "unknown", "interrupted": "interrupted"}


def status_of(kind: Kind | None) -> Status:
    if kind is None:
        return "ok"
    return _STATUSES.get(kind, "error")


class Usage(Struct, frozen=True, omit_defaults=True):
    """`output_tokens` includes reasoning."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0  # the part of `input_tokens` that was read from the provider's cache
    cache_write_tokens: int = 0  # the part that was written to it, where that is billed apart
    cost: float | None = None  # in US dollars, or None where no price is known

    def __add__(self, other: "Usage") -> "Usage":
        if self == Usage():
            return other
        if other == Usage():
            return self
        cost = None
        if self.cost is not None and other.cost is not None:
            cost = self.cost + other.cost
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
            cost,
        )

    def as_json(self) -> Json:
        return {key: getattr(self, key) for key in ("input_tokens", "output_tokens", "cached_tokens", "cost")}


class Answer(Struct, frozen=True, kw_only=True):
    """With a schema, `answer` is the checked JSON value. Otherwise it is text."""

    answer: Any = None
    tool_calls: list[Call] = []
    usage: Usage = Usage()
    conversation: str | None = None
    turn_error: Failure | None = None  # why the turn ended early
    call_error: Failure | None = None  # the gravest failure of a call that the caller must hear of

    @property
    def error(self) -> Failure | None:
        """Both errors as one, of the graver kind."""
        if not (self.turn_error and self.call_error):
            return self.turn_error or self.call_error
        if gravest([self.turn_error, self.call_error]) is self.turn_error:
            return self.turn_error
        return Failure(self.call_error.kind, f"{self.call_error.message}\n{self.turn_error.message}")

    @property
    def status(self) -> Status:
        error = self.error
        return status_of(error.kind if error else None)

    def as_json(self) -> Json:
        return {
            "status": self.status,
            "answer": self.answer,
            "error": self.error,
            "tool_calls": [call.as_json() for call in self.tool_calls],
            "usage": self.usage.as_json(),
            "conversation": self.conversation,
        }

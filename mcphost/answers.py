"""How a question ended, and what it used."""

from typing import Any, Literal

from msgspec import Struct, structs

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
    """What some requests used. `Usage()` stands for no request. `output_tokens` includes reasoning."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0  # the part of `input_tokens` that was read from the provider's cache
    cache_write_tokens: int = 0  # the part that was written to it, where that is billed apart
    cost: float | None = None  # in US dollars, or None unless that of every request is known
    partial_cost: float = 0.0  # where `cost` is None, that of the requests whose cost is known
    unreported: int = 0  # requests whose usage never came, so that their tokens are missing too

    @property
    def known_cost(self) -> float:
        """The least that was spent."""
        if self.cost is None:
            return self.partial_cost
        return self.cost

    def __add__(self, other: "Usage") -> "Usage":
        if self == Usage():
            return other
        if other == Usage():
            return self
        tokens = Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
        )
        return tokens.with_cost(
            self.known_cost + other.known_cost,
            is_whole=self.cost is not None and other.cost is not None,
            unreported=self.unreported + other.unreported,
        )

    def with_cost(self, dollars: float, *, is_whole: bool, unreported: int) -> "Usage":
        dollars = round(dollars, 12)  # or 0.1 and 0.2 would make 0.30000000000000004
        if is_whole:
            return structs.replace(self, cost=dollars, unreported=unreported)
        return structs.replace(self, partial_cost=dollars, unreported=unreported)

    def as_json(self) -> Json:
        cost = self.cost
        if self == Usage():
            cost = 0.0
        return {
            "input_tokens": self.input_tokens,
            "output_tokens": self.output_tokens,
            "cached_tokens": self.cached_tokens,
            "cost": cost,
        }


class ScriptRun(Struct, frozen=True):
    """A script of the model's that has ended. Each of its calls has this `id` as its `script`."""

    id: str
    code: str
    output: str
    error: str | None


class Answer(Struct, frozen=True, kw_only=True):
    """With a schema, `answer` is the checked JSON value. Otherwise it is text."""

    answer: Any = None
    text: str = ""  # what the model wrote, where that could not be taken as the answer
    tool_calls: list[Call] = []
    scripts: list[ScriptRun] = []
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
        if not error:
            return "ok"
        return status_of(error.kind)

    def as_json(self) -> Json:
        fields = {
            "status": self.status,
            "answer": self.answer,
            "error": self.error,
            "tool_calls": [call.as_json() for call in self.tool_calls],
            "usage": self.usage.as_json(),
            "conversation": self.conversation,
        }
        if self.scripts:
            fields["scripts"] = [structs.asdict(script) for script in self.scripts]
        if self.text:
            fields["text"] = self.text
        return fields

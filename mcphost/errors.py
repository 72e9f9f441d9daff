"""What can go wrong. An error is classified where it arises, and its kind says what to do about it."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from mcphost.secrets import redact

if TYPE_CHECKING:
    from mcphost.answers import Usage

Kind = Literal[
    "interrupted",  # by Ctrl-C or a signal
    "usage",  # a wrong command, name or argument
    "config",
    "unavailable",  # a server or model could not be started or reached
    "login",  # its credentials were refused
    "forbidden",  # it took the credentials, and refused this one request
    "unknown",  # a call may or may not have run
    "tool",  # a tool ran and reported an error
    "server",  # a server answered with a protocol error
    "model",  # a model gave no usable answer
    "rate_limit",
    "timeout",
    "failures",  # too many rows of a batch failed
    "max_cost",  # the limit on spending was reached
    "store",
    "system",  # such as a full disk, or too many open files
    "bug",
    "error",
    "denied",
]

# Where several failures apply, the one of the lowest rank is reported. A kind that is not here has rank 4.
_RANKS: dict[Kind, int] = {
    "interrupted": 0,
    "usage": 1,
    "config": 1,
    "unavailable": 2,
    "login": 2,
    "forbidden": 2,
    "unknown": 3,
    "denied": 5,
}
_STOP_THE_RUN: set[Kind] = {"unavailable", "login", "rate_limit", "max_cost", "store", "system"}


class Failure(Struct, frozen=True):
    """An error as data: what JSON output and stored conversations hold."""

    kind: Kind
    message: str

    @property
    def stops_the_run(self) -> bool:
        """Whether, having ended one question, it would end every other too. Otherwise only that question fails."""
        return self.kind in _STOP_THE_RUN


def gravest(failures: Iterable[Failure]) -> Failure | None:
    """Of equally grave ones, the first."""
    return min(failures, key=lambda failure: _RANKS.get(failure.kind, 4), default=None)


class McphostError(Exception):
    """A failure that the user can act on. The message names the cause and the next step, and holds no secret."""

    kind: Kind = "error"
    usage: "Usage | None" = None  # that of a request to a model, which failed and is billed all the same

    def __init__(self, message: str) -> None:
        # It may quote half of a surrogate pair, which could be neither stored nor printed.
        super().__init__(redact(message).encode(errors="replace").decode())

    @property
    def failure(self) -> Failure:
        return Failure(self.kind, str(self))


class UsageError(McphostError):
    """A wrong command, name or argument. Nothing ran."""

    kind: Kind = "usage"


class ConfigError(UsageError):
    kind: Kind = "config"


class UnavailableError(McphostError):
    """A server or model could not be started, reached or used."""

    kind: Kind = "unavailable"


class LoginError(UnavailableError):
    kind: Kind = "login"


class NotSentError(UnavailableError):
    """The connection is gone and the request provably never ran, so a new connection may send it."""


class RateLimitError(UnavailableError):
    """A server turned the request away with a 429, so it never ran. `wait` is the seconds that it asked for."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait


class OutcomeUnknownError(McphostError):
    """The request left and no answer came. It must never be sent again unasked."""

    kind: Kind = "unknown"


class ServerError(McphostError):
    """A server answered with a protocol error."""

    kind: Kind = "server"


class ModelError(McphostError):
    kind: Kind = "model"


class ContextOverflowError(ModelError):
    """The request did not fit. `window` is the real size, where the provider named it."""

    def __init__(self, message: str, window: int | None = None) -> None:
        super().__init__(message)
        self.window = window


class CostLimitError(McphostError):
    """No request was sent, because the money that the user allowed is spent."""

    kind: Kind = "max_cost"


class TimeLimitError(McphostError):
    kind: Kind = "timeout"


class StoreError(McphostError):
    kind: Kind = "store"

"""What can go wrong, and the exit code that tells a script so."""

from collections.abc import Iterable

from msgspec import Struct

from mcphost.secrets import redact

INTERRUPTED = 130
_EXIT_CODES = {
    "usage": 2,
    "config": 2,
    "unavailable": 3,
    "login": 3,
    "denied": 4,
    "unknown": 5,
    "interrupted": INTERRUPTED,
}
_WORST_FIRST = (INTERRUPTED, 2, 3, 5, 1, 4)


class Failure(Struct, frozen=True):
    """An error as data: what JSON output and stored conversations hold."""

    kind: str
    message: str

    @property
    def exit_code(self) -> int:
        return _EXIT_CODES.get(self.kind, 1)


class McphostError(Exception):
    """A failure that the user can act on. The message names the cause and the next step, and holds no secret."""

    kind = "error"

    def __init__(self, message: str) -> None:
        super().__init__(redact(message))

    @property
    def failure(self) -> Failure:
        return Failure(self.kind, str(self))


class UsageError(McphostError):
    """A wrong command, name or argument. Nothing ran."""

    kind = "usage"


class ConfigError(UsageError):
    kind = "config"


class UnavailableError(McphostError):
    """A server or model could not be started, reached or used."""

    kind = "unavailable"


class LoginError(UnavailableError):
    kind = "login"


class NotSentError(UnavailableError):
    """The connection is gone and the request provably never ran, so a new connection may send it."""


class OutcomeUnknownError(McphostError):
    """The request left and no answer came. It must never be sent again unasked."""

    kind = "unknown"


class ServerError(McphostError):
    """A server answered with a protocol error."""

    kind = "server"


class ModelError(McphostError):
    kind = "model"


class ContextOverflowError(ModelError):
    """The request did not fit. `window` is the real size, where the provider named it."""

    def __init__(self, message: str, window: int | None = None) -> None:
        super().__init__(message)
        self.window = window


class StoreError(McphostError):
    kind = "store"


def worst(codes: Iterable[int]) -> int:
    """The exit code to report where several apply."""
    seen = set(codes)
    return next((code for code in _WORST_FIRST if code in seen), 0)

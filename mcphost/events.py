"""What the host reports while it works. Nothing below the terminal prints: it emits these."""

from collections.abc import Callable

from msgspec import Struct

from mcphost.tools import Call


class Notice(Struct):
    """Something that the user should know: a retry, a restart, a skipped tool. Holds no secret."""

    text: str


class Waiting(Struct):
    """The host is busy with `what`, until the next event."""

    what: str


class TextDelta(Struct):
    text: str


class ReasoningDelta(Struct):
    text: str


class CallStarted(Struct):
    """The call passed the gate and is on its way."""

    call: Call


class CallProgress(Struct):
    call: Call
    done: float
    total: float | None
    message: str | None


class CallEnded(Struct):
    """Follows every call, also one that was denied, invalid or cancelled."""

    call: Call


Event = Notice | Waiting | TextDelta | ReasoningDelta | CallStarted | CallProgress | CallEnded
Emit = Callable[[Event], None]


def ignore(_event: Event) -> None:
    """The listener of a caller that wants no events."""

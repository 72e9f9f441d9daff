"""What the host reports while it works. Nothing below the front ends prints: it emits these."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Literal

from msgspec import Struct

from mcphost.answers import Answer, Usage
from mcphost.errors import Failure
from mcphost.tools import Call

ServerState = Literal["idle", "starting", "ready", "crashed", "failed", "off"]


class ServerStatus(Struct, frozen=True):
    """`transport` and `protocol` are None until the server has connected."""

    name: str
    state: ServerState
    optional: bool
    tools: list[str]
    transport: str | None
    protocol: str | None
    error: Failure | None


class Notice(Struct, frozen=True):
    """Something that the user should know: a retry, a restart, a skipped tool. Holds no secret."""

    text: str


class ServerStarted(Struct, frozen=True):
    """A server's start has ended: it is ready, or it has failed."""

    status: ServerStatus


class TurnStarted(Struct, frozen=True):
    pass


class Waiting(Struct, frozen=True):
    """The host is busy with `what`, until the next event."""

    what: str


class TextDelta(Struct, frozen=True):
    text: str


class ReasoningDelta(Struct, frozen=True):
    text: str


class UsageReported(Struct, frozen=True):
    """What one request to the model used. One that `failed` gave no reply that is kept, but may be billed."""

    usage: Usage
    failed: bool = False


class CallDrafted(Struct, frozen=True):
    """The model is writing a call: to `name`, with arguments whose text begins with `opening`. It may never be made."""

    name: str
    opening: str


class CallStarted(Struct, frozen=True):
    """The call passed the gate and is on its way. The later events of this call have the same `call.id`."""

    call: Call


class CallProgress(Struct, frozen=True):
    call: Call
    done: float
    total: float | None
    message: str | None


class CallEnded(Struct, frozen=True):
    """Follows every call, also one that was denied, invalid or cancelled."""

    call: Call


class ScriptStarted(Struct, frozen=True):
    """The model's script begins to run. Each of its calls has this `id` as its `script`."""

    id: str
    code: str


class ScriptEnded(Struct, frozen=True):
    """Follows every `ScriptStarted`, and the ends of all its calls. `problem` says why it did not go well."""

    id: str
    summary: str  # of its calls
    output: str
    problem: str | None
    seconds: float


class MessageTaken(Struct, frozen=True):
    """A message that was sent in mid-turn has joined the conversation, and can no longer be taken back."""

    text: str


class TurnEnded(Struct, frozen=True):
    """Follows every `TurnStarted`, also where the turn failed or was cancelled."""

    answer: Answer


Event = (
    Notice
    | ServerStarted
    | TurnStarted
    | Waiting
    | TextDelta
    | ReasoningDelta
    | UsageReported
    | CallDrafted
    | CallStarted
    | CallProgress
    | CallEnded
    | ScriptStarted
    | ScriptEnded
    | MessageTaken
    | TurnEnded
)
Emit = Callable[[Event], None]


def ignore(_event: Event) -> None:
    """The listener of a caller that wants no events."""


class Events:
    """A stream of events. `listener` gets them all. Subscribers also get what the `parent` stream emits."""

    def __init__(self, listener: Emit = ignore, parent: "Events | None" = None) -> None:
        self._listeners = [listener]
        self._parent = parent

    def emit(self, event: Event) -> None:
        for listener in tuple(self._listeners):
            listener(event)

    @contextmanager
    def subscribe(self, listener: Emit) -> Iterator[None]:
        """`listener` is called with each event until the block ends."""
        with ExitStack() as stack:
            if self._parent:
                stack.enter_context(self._parent.subscribe(listener))
            self._listeners.append(listener)
            stack.callback(self._listeners.remove, listener)
            yield

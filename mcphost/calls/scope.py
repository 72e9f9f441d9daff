"""What a caller brings to each of its calls."""

from collections.abc import Awaitable, Callable, Collection
from typing import Protocol

from msgspec import Struct

from mcphost.config.settings import Rule, SandboxSettings
from mcphost.data import Json
from mcphost.events import Emit
from mcphost.tools import Call, TaskHandle, Tool


class ChatGrant(Struct, frozen=True):
    """A yes that lasts for one chat. `covered` has a hash of each tool, with its launch, as they were at the time."""

    covered: frozenset[str]
    rule: Rule  # what it is called, and which tools it was meant for
    sandboxes: dict[str, SandboxSettings] = {}  # what each server could reach, where it had one


ChatGrants = dict[str, ChatGrant]
"""By the text of their rules."""


class Sampler(Protocol):
    """The caller's model, for a server that asks to use it during a call."""

    @property
    def model_label(self) -> str: ...

    async def sample(self, params: Json) -> Json: ...


class Scope(Struct, frozen=True, kw_only=True):
    emit: Emit
    sampler: Sampler
    conversation: str | None = None
    private: bool = False  # keeps the arguments out of the audit log
    grants: ChatGrants = {}
    script_grants: ChatGrants = {}  # each script has its own
    in_doubt: Collection[str] = ()  # the fingerprints of calls whose outcome is unknown


class Tracker(Struct, frozen=True):
    """How a caller keeps track of a call, so that it knows after a crash what became of it."""

    # Awaited at the last moment at which the call has certainly not left. If it raises, the call stays unsent.
    before_sending: Callable[[Call, Tool], Awaitable[None]]
    # The call was turned away or never left, so it has not run. `before_sending` comes again before any further try.
    turned_away: Callable[[Call], None]
    # Awaited when the server has made a task of the call, before the wait for it begins. It may raise StoreError.
    save_task: Callable[[Call, TaskHandle], Awaitable[None]]

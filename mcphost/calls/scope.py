"""What a caller brings to each of its calls."""

from collections.abc import Awaitable, Callable, Collection
from typing import Protocol

from msgspec import Struct

from mcphost.data import Json
from mcphost.events import Emit
from mcphost.tools import Call, TaskHandle

ChatGrants = dict[tuple[str, str], str]
"""From a server's and a tool's name to a hash of the launch and the definition that were granted."""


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
    in_doubt: Collection[str] = ()  # the fingerprints of calls whose outcome is unknown


BeforeSending = Callable[[Call], Awaitable[None]]
"""Awaited at the last moment at which a call has certainly not left. If it raises, the call stays unsent."""

SaveTask = Callable[[Call, TaskHandle], Awaitable[None]]
"""Awaited when a server has made a task of a call, before the wait for it begins. It may raise StoreError."""

"""What a direct connection and a kept-alive one have in common."""

from collections.abc import Awaitable, Callable, Collection
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from msgspec import Struct

from mcphost.data import MAX_MESSAGE_BYTES, Json
from mcphost.errors import UnavailableError
from mcphost.questions import Browse

TOO_LARGE = f"sent a message over the limit of {MAX_MESSAGE_BYTES // 2**20} MB"
Progress = Callable[[float, float | None, str | None], None]
Respond = Callable[[str, str, Json], Awaitable[Json | None]]
"""Takes a server's name, and the method and params of its request. Returns the MCP result, or None to decline."""
NEED_A_PERSON = ("elicitation", "sampling")  # the client capabilities that do


class RefusedError(UnavailableError):
    """The handshake failed in a way that the other era or transport might not."""


class ServerInfo(Struct, frozen=True):
    transport: str
    protocol: str
    legacy: bool
    capabilities: Json
    instructions: str | None

    @property
    def era(self) -> str:
        if self.legacy:
            return "legacy"
        return "modern"


class Responder(Struct, frozen=True):
    """A `Respond` that says which of the capabilities that need a person it has."""

    respond: Respond
    capabilities: Collection[str]


class Callbacks(Struct, frozen=True):
    """How a connection reaches its owner. `respond` takes a method and its params; None declines."""

    warn: Callable[[str], None]
    lists_changed: Callable[[], None]
    respond: Callable[[str, Json], Awaitable[Json | None]]
    capabilities: Callable[[], Collection[str]]  # those of NEED_A_PERSON that the request under way may declare
    browse: Browse | None = None


class Connection(Protocol):
    """Single use: once `ended` says why, every request raises NotSentError."""

    info: ServerInfo

    @property
    def ended(self) -> str | None: ...

    def turn(self) -> AbstractAsyncContextManager[None]:
        """Wait until other commands leave room for one more call."""

    async def request(self, method: str, params: Json, progress: Progress | None = None) -> Json:
        """Raises only McphostError. Cancelling tells the server. A call that became a task gives only its `taskId`."""

    async def close(self, *, unchanged: bool = False) -> None:
        """`unchanged` says that, by its own word, the server was only read from, so a command need not wait for it."""

"""The seam between a model and the API that it speaks. Retries and pacing are written once, above it, in `model`."""

from collections.abc import Awaitable, Callable
from typing import Protocol

from msgspec import Struct

from mcphost.data import Json
from mcphost.events import Emit
from mcphost.models.providers import Provider
from mcphost.steps import Assistant, Message


class Request(Struct, frozen=True):
    """`tools` are `{name, description, parameters}`. Every call in `messages` has its output right after it.

    Each request of a conversation extends the last, so that the provider's cache hits. Where it could not, the
    replies before position `rewritten` in `messages` were made for a prompt that has changed since.
    """

    system: str
    messages: list[Message]
    tools: list[Json] = []
    max_tokens: int | None = None
    rewritten: int = 0
    schema: Json | None = None  # of the final answer. A back end passes it on where its provider can hold to it


class Limits(Struct, frozen=True):
    """None where the server does not say. `no_tools` is the fix for a model that cannot take tools."""

    window: int | None = None
    vision: bool | None = None
    no_tools: str | None = None
    cuts_silently: bool = False
    pdf: bool | None = None


class Backend(Protocol):
    async def limits(self, emit: Emit) -> Limits:
        """What the model can really take."""

    async def reply(self, request: Request, emit: Emit) -> Assistant:
        """One try. What is returned arrived whole, and its text has been emitted. Raises the errors of `faults`."""

    async def close(self) -> None: ...


OpenBackend = Callable[[Provider, str], Awaitable[Backend]]
"""Takes a provider and the name of one of its models."""

"""What the two wire APIs share."""

import os
import re
from typing import Any, Protocol

from msgspec import Struct

from mcphost.events import Emit
from mcphost.messages import Assistant, Message, ToolRequest
from mcphost.models.providers import Provider
from mcphost.util.data import Json, digest, loads


class Request(Struct, frozen=True):
    """`tools` are `{name, description, parameters}`. Every call in `messages` has its output right after it."""

    system: str
    messages: list[Message]
    tools: list[Json] = []
    max_tokens: int | None = None


class StreamError(Exception):
    """The provider reported a failure after the stream had begun."""

    def __init__(self, body: Any) -> None:
        self.body = body


class Reader(Protocol):
    """Gathers one streamed reply. `finished` is true once the provider has said that it is whole."""

    finished: bool

    def __init__(self, emit: Emit) -> None: ...
    def feed(self, event: Json) -> None: ...
    def reply(self) -> Assistant: ...


def tool_request(id: str, name: str, text: str, extras: Json, taken: list[ToolRequest]) -> ToolRequest:
    """Whatever the model wrote, the history gets a usable id, a legal name and an object for arguments."""
    if not id or any(other.id == id for other in taken):
        id = os.urandom(5).hex()[:9]
    request = ToolRequest(id, name, {}, extras=extras)
    try:
        arguments = loads(text) if text.strip() else {}
    except ValueError:
        arguments = None
    if isinstance(arguments, dict):
        request.arguments = arguments
    else:
        request.malformed = text
    return request


def wire_name(request: ToolRequest) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", request.name)[:64] or "unnamed"


def wire_ids(message: Assistant, position: int, provider: Provider, own: bool) -> dict[str, str]:
    """A provider gets its own ids back. Others' may repeat or be illegal here, so they become ones that all take."""
    return {
        r.id: r.id if own and re.fullmatch(provider.call_id, r.id) else digest(position, r.id)[:9]
        for r in message.requests
    }

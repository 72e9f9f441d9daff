"""What the wire APIs share."""

import os
import re
from typing import Any, Protocol

from mcphost.answers import Usage
from mcphost.data import Json, digest, loads
from mcphost.models.providers import Provider
from mcphost.steps import Assistant, ToolRequest

DONE: Json = {"type": "[DONE]"}  # stands for the line with which OpenAI closes a stream


class StreamError(Exception):
    """The provider reported a failure after the stream had begun."""

    def __init__(self, body: Any) -> None:
        self.body = body


class BadEndingError(Exception):
    """The reply did not end well, or its calls are in doubt. `may_pass` says whether another try could go better."""

    def __init__(self, cause: str, *, may_pass: bool = True) -> None:
        super().__init__(cause)
        self.may_pass = may_pass


class Reader(Protocol):
    """Gathers one streamed reply. `finished` is true once the provider has said that it is over.

    `feed` and `reply` raise BadEndingError, so that no call of such a reply can run.
    """

    finished: bool
    usage: Usage  # so far, since a reply that is thrown away is billed too

    def feed(self, event: Json) -> None: ...
    def reply(self) -> Assistant: ...


def tool_request(id: str, name: str, text: str, extras: Json, taken: list[ToolRequest]) -> ToolRequest:
    """Whatever the model wrote, the history gets a usable id, a legal name and an object for arguments."""
    if not id or any(other.id == id for other in taken):
        id = os.urandom(5).hex()[:9]
    if not text.strip():
        return ToolRequest(id, name, {}, extras=extras)
    arguments = parse_arguments(text)
    if arguments is None:
        return ToolRequest(id, name, {}, malformed=text, extras=extras)
    return ToolRequest(id, name, arguments, extras=extras)


def parse_arguments(text: str) -> Json | None:
    """None unless `text` is one complete JSON object."""
    try:
        arguments = loads(text)
    except ValueError:
        return None
    if isinstance(arguments, dict):
        return arguments
    return None


def source_of(provider: Provider, model: str) -> str:
    """Signatures and encrypted reasoning hold only for the model that made them. Stored replies carry this."""
    return digest(provider.base_url, provider.api, model)[:16]


def wire_name(request: ToolRequest) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", request.name)[:64] or "unnamed"


def wire_ids(message: Assistant, position: int, provider: Provider, own: bool) -> dict[str, str]:
    """A provider gets its own ids back. Others' may repeat or be illegal here, so they become ones that all take."""
    return {
        r.id: r.id if own and re.fullmatch(provider.call_id, r.id) else digest(position, r.id)[:9]
        for r in message.requests
    }

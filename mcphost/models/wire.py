"""What the wire APIs share."""

import os
import re
from typing import Any, Protocol

import msgspec

from mcphost.answers import Usage
from mcphost.data import Json, digest
from mcphost.models.arguments import parse_arguments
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

    @property
    def usage(self) -> Usage:
        """So far, since a reply that is thrown away is billed too."""

    def feed(self, event: Json) -> None: ...
    def reply(self) -> Assistant: ...


def tool_request(id: str, name: str, text: str, extras: Json, taken: list[ToolRequest]) -> ToolRequest:
    """Whatever the model wrote, the history gets a usable id, a legal name and an object for arguments."""
    if not id or any(other.id == id for other in taken):
        id = os.urandom(5).hex()[:9]
    if not text.strip():
        return ToolRequest(id, name, {}, extras=extras)
    try:
        return ToolRequest(id, name, parse_arguments(text), extras=extras)
    except ValueError:
        return ToolRequest(id, name, {}, malformed=text, extras=extras)


def at(data: Any, *keys: str) -> Any:
    """What nested objects hold under `keys`, or None."""
    for key in keys:
        if not isinstance(data, dict):
            return None
        data = data.get(key)
    return data


def source_of(provider: Provider, model: str) -> str:
    """Signatures and encrypted reasoning hold only for the model that made them. Stored replies carry this."""
    return digest(provider.base_url, provider.api, model)[:16]


def encoded(message: Json) -> msgspec.Raw:
    """A message goes with every later request, so it is turned into JSON only once."""
    return msgspec.Raw(msgspec.json.encode(message))


def with_cache_mark(blocks: list[Json], mark: Json) -> list[Json]:
    """A copy, since the next request uses the same blocks with its marks in other places."""
    return [*blocks[:-1], blocks[-1] | {"cache_control": mark}]


def wire_name(request: ToolRequest) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", request.name)[:64] or "unnamed"


class CallIds:
    """The ids of one request's calls, none of them twice. Each depends only on the calls before it.

    A provider gets its own ids back. One that repeats, or is another's and may be illegal, becomes one that all take.
    """

    def __init__(self, provider: Provider) -> None:
        self._legal = re.compile(provider.call_id)
        self._taken: set[str] = set()
        self._latest: dict[str, str] = {}

    def of_call(self, id: str, own: bool) -> str:
        chosen = id
        if not own or not self._legal.fullmatch(id):
            chosen = digest(id)[:9]
        while chosen in self._taken:
            chosen = digest(chosen, len(self._taken))[:9]
        self._taken.add(chosen)
        self._latest[id] = chosen
        return chosen

    def of_result(self, request_id: str) -> str:
        return self._latest[request_id]

"""Gathering one streamed reply."""

from typing import Any

from msgspec import Struct, structs

from mcphost.answers import Usage
from mcphost.content import text_block
from mcphost.data import Json, dumps
from mcphost.events import Emit, ReasoningDelta, TextDelta
from mcphost.models import endings
from mcphost.models.drafts import DraftWatch
from mcphost.models.messages.history import BLOCKS, THINKING_TYPES
from mcphost.models.wire import BadEndingError, StreamError, tool_request
from mcphost.steps import Assistant, ToolRequest

_FIELD_OF_DELTA = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}


class _Block(Struct):
    """A content block as it opened, and the pieces that have come since for each of its fields."""

    opening: Json
    pieces: dict[str, list[str]] = {}

    @property
    def type(self) -> str:
        return str(self.opening["type"])

    def whole(self, field: str) -> str:
        return "".join([self.opening.get(field) or "", *self.pieces.get(field, ())])


class MessageReader:
    def __init__(self, emit: Emit) -> None:
        self.finished = False
        self._emit = emit
        self._watch = DraftWatch(emit)
        self._blocks: dict[int, _Block] = {}
        self._counts: dict[str, int] = {}
        self._has_last_count = False
        self._cut_off = False
        self._reason = ""

    @property
    def has_begun(self) -> bool:
        return bool(self._counts or self._blocks)

    @property
    def usage(self) -> Usage:
        """The count of the output comes only at the end."""
        if self._blocks and not self._has_last_count:
            return structs.replace(self._total(), unreported=1)
        return self._total()

    def feed(self, event: Json) -> None:
        """The API may gain kinds of events and blocks, and asks clients to pass over those that they do not know."""
        kind = event.get("type")
        if event.get("error"):
            raise _failure(event["error"])
        if kind == "message_start":
            self._count(event["message"].get("usage"))
        elif kind == "content_block_start":
            self._open(event["index"], event["content_block"])
        elif kind == "content_block_delta":
            self._extend(event["index"], event["delta"])
        elif kind == "message_delta":
            self._count(event.get("usage"))
            self._has_last_count = True
            self._end(event["delta"].get("stop_reason"))
        elif kind == "message_stop" and not self.finished:
            raise BadEndingError("the reply ended with no reason given")

    def reply(self) -> Assistant:
        text = "".join(block.whole("text") for block in self._of_type("text"))
        if self._cut_off:  # its last call or thought may be half of one
            return Assistant(text, usage=self.usage, cut_off=True)
        requests = self._requests()
        if endings.promises_calls(self._reason) and not requests:
            raise BadEndingError("the reply announced a tool call, but did not contain one")
        extras = {}
        if self._of_type(*THINKING_TYPES):
            extras[BLOCKS] = self._blocks_to_replay()
        return Assistant(text, requests, extras=extras, usage=self.usage)

    def _open(self, index: int, opening: Json) -> None:
        if index in self._blocks:
            raise BadEndingError("two parts of the reply have the same index")
        self._blocks[index] = _Block(opening)
        self._show(opening)
        if opening.get("type") == "tool_use":
            self._watch.saw(index, opening.get("name") or "")

    def _extend(self, index: int, delta: Json) -> None:
        block = self._blocks[index]
        field = _FIELD_OF_DELTA.get(delta["type"])
        if field:
            block.pieces.setdefault(field, []).append(delta[field])
            self._show(delta)
        if field == "partial_json":
            self._watch.saw(index, more_arguments=delta[field])

    def _show(self, part: Json) -> None:
        if part.get("text"):
            self._emit(TextDelta(part["text"]))
        if part.get("thinking"):
            self._emit(ReasoningDelta(part["thinking"]))

    def _end(self, reason: str | None) -> None:
        if not reason:
            return
        if endings.ran_out_of_room(reason):
            self._cut_off = True
        elif not endings.ended_well(reason):
            raise endings.stopped_early(reason)
        self._reason = reason
        self.finished = True

    def _count(self, usage: Json | None) -> None:
        """Each count is a running total, and a later event may leave some out."""
        for name, count in (usage or {}).items():
            if isinstance(count, int):
                self._counts[name] = count

    def _total(self) -> Usage:
        """The API's own `input_tokens` is only what was neither read from the cache nor written to it."""
        read = self._counts.get("cache_read_input_tokens", 0)
        written = self._counts.get("cache_creation_input_tokens", 0)
        whole_input = self._counts.get("input_tokens", 0) + read + written
        return Usage(whole_input, self._counts.get("output_tokens", 0), read, written)

    def _of_type(self, *types: str) -> list[_Block]:
        return [block for block in self._blocks.values() if block.type in types]

    def _requests(self) -> list[ToolRequest]:
        requests: list[ToolRequest] = []
        for block in self._of_type("tool_use"):
            arguments = block.whole("partial_json") or dumps(block.opening.get("input") or {})
            requests.append(tool_request(block.whole("id"), block.whole("name"), arguments, {}, requests))
        return requests

    def _blocks_to_replay(self) -> list[Json]:
        blocks: list[Json] = []
        for block in self._blocks.values():
            if block.type == "thinking":
                thought = {"thinking": block.whole("thinking"), "signature": block.whole("signature")}
                blocks.append({"type": "thinking"} | thought)
            elif block.type == "redacted_thinking":
                blocks.append({"type": "redacted_thinking", "data": block.whole("data")})
            elif block.type == "text":
                blocks.append(text_block(block.whole("text")))
            elif block.type == "tool_use":
                blocks.append({"type": "tool_use"})
        return blocks


def _failure(error: Any) -> Exception:
    """Before the stream began, these two types would have come as HTTP 500 and 504. Another try may pass."""
    if isinstance(error, dict) and error.get("type") in ("api_error", "timeout_error"):
        return BadEndingError(str(error.get("message") or error["type"]))
    return StreamError(error)

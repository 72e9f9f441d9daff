"""The SDK's transport protocol, over a process that mcphost already owns."""

import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from math import inf
from typing import Any, Self

import anyio
import msgspec
from mcp.shared.message import SessionMessage
from mcp_types import PARSE_ERROR, ErrorData, JSONRPCError, JSONRPCMessage, jsonrpc_message_adapter
from pydantic import ValidationError

from mcphost.data import Json, without_surrogates
from mcphost.servers.logs import MAX_LINE
from mcphost.servers.stdio.child import Child
from mcphost.text import shorten

_MAX_LOGGED_LINES = 50


class _Writer:
    def __init__(self, child: Child) -> None:
        self._child = child

    async def send(self, item: SessionMessage, /) -> None:
        self._child.write(item.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")

    async def aclose(self) -> None:
        """The child's input closes when the child is stopped."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


@asynccontextmanager
async def stdio_transport(child: Child, warn: Callable[[str], None]) -> AsyncIterator[tuple[Any, Any]]:
    sender, receiver = anyio.create_memory_object_stream[SessionMessage | Exception](inf)

    def deliver(lines: list[bytearray]) -> None:
        junk = []
        for line in lines:
            message = _parse(line)
            if message is not None:
                with suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):
                    sender.send_nowait(SessionMessage(message))
            elif line.strip():
                junk.append(line)
        if junk:
            _log_junk(child, junk)
            warn("writes text that is not MCP to its stdout. It is skipped, and kept in `mcphost logs`")

    child.read_lines(deliver)
    child.ended.add_done_callback(lambda _: sender.close())
    with sender, receiver:
        yield receiver, _Writer(child)


def _log_junk(child: Child, lines: list[bytearray]) -> None:
    texts = [line[: 4 * MAX_LINE].decode(errors="replace") for line in lines[-_MAX_LOGGED_LINES:]]
    child.log.write("\n".join(f"stdout: {text}" for text in texts))


def _parse(line: bytearray) -> JSONRPCMessage | None:
    if b'"' not in line:  # a quick way past a flood of plain text
        return None
    try:
        # In two steps, because `validate_json` copies the text once for each kind of message that it tries.
        return jsonrpc_message_adapter.validate_python(msgspec.json.decode(line), by_name=False)
    except (ValueError, RecursionError):
        return _rescue_reply(line)


def _rescue_reply(line: bytearray) -> JSONRPCMessage | None:
    """A call would wait out its timeout for a reply that was dropped.

    So save one that has text glued in front of it, a bad byte, half a surrogate pair or a null result.
    """
    data = _first_json_object(line.decode(errors="replace"))
    if data is None or not _is_reply(data):
        return None
    repaired = data
    if "result" in data and data["result"] is None:
        repaired = data | {"result": {}}
    with suppress(ValidationError):
        return jsonrpc_message_adapter.validate_python(repaired)
    unreadable = json.dumps(data.get("error") or data.get("result"))
    error = ErrorData(code=PARSE_ERROR, message=shorten(unreadable, 300))
    return JSONRPCError(jsonrpc="2.0", id=data["id"], error=error)


def _first_json_object(text: str) -> Json | None:
    try:
        value, _ = json.JSONDecoder(strict=False).raw_decode(text, text.index('{"'))
        data: Json = without_surrogates(value)
    except (ValueError, RecursionError):
        return None
    return data


def _is_reply(data: Json) -> bool:
    if "method" in data:
        return False  # a request inside other text is the server's log of one that it got
    has_id = isinstance(data.get("id"), int | str)
    return has_id and ("result" in data or "error" in data)

"""The SDK's transport protocol, over a process that mcphost already owns."""

import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from math import inf
from typing import Any, Self

import anyio
from mcp.shared.message import SessionMessage
from mcp_types import PARSE_ERROR, ErrorData, JSONRPCError, JSONRPCMessage, jsonrpc_message_adapter
from pydantic import ValidationError

from mcphost.data import without_surrogates
from mcphost.servers.logs import MAX_LINE
from mcphost.servers.stdio.child import Child
from mcphost.text import shorten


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
            if b'"' in line and (message := _parse(line)) is not None:
                with suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):
                    sender.send_nowait(SessionMessage(message))
            elif line.strip():
                junk.append(line)
        if junk:
            child.log.write(
                "\n".join(f"stdout: {line[: 4 * MAX_LINE].decode(errors='replace')}" for line in junk[-50:])
            )
            warn("writes text that is not MCP to its stdout. It is skipped, and kept in `mcphost logs`")

    child.read_lines(deliver)
    child.ended.add_done_callback(lambda _: sender.close())
    with sender, receiver:
        yield receiver, _Writer(child)


def _parse(line: bytearray) -> JSONRPCMessage | None:
    with suppress(ValidationError):
        return jsonrpc_message_adapter.validate_json(line, by_name=False)
    # A call would wait out its timeout for a reply that was dropped. So save what has text glued in front of it,
    # a bad byte, half a surrogate pair or a null result.
    text = line.decode(errors="replace")
    try:
        data = without_surrogates(json.JSONDecoder(strict=False).raw_decode(text, text.index('{"'))[0])
    except (ValueError, RecursionError):
        return None
    # Only a reply is saved. A request inside other text is the server's log of one that it got.
    if "method" in data or not isinstance(data.get("id"), int | str) or not data.keys() & {"result", "error"}:
        return None
    with suppress(ValidationError):
        return jsonrpc_message_adapter.validate_python(data | {"result": {}} if data.get("result", 0) is None else data)
    error = ErrorData(code=PARSE_ERROR, message=shorten(json.dumps(data.get("error") or data.get("result")), 300))
    return JSONRPCError(jsonrpc="2.0", id=data["id"], error=error)

"""The SDK's transport protocol, over a process that mcphost already owns."""

import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from math import inf
from typing import Any, Self

import anyio
from mcp.shared.message import SessionMessage
from mcp_types import JSONRPCMessage, jsonrpc_message_adapter
from pydantic import ValidationError

from mcphost.servers.child import Child
from mcphost.servers.logs import MAX_LINE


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

    def deliver(line: bytearray) -> None:
        if (message := _parse(line)) is not None:
            with suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):
                sender.send_nowait(SessionMessage(message))
        elif line.strip():
            child.log.write(f"stdout: {line[: 4 * MAX_LINE].decode(errors='replace')}")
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
        data = json.JSONDecoder(strict=False).raw_decode(text, text.index('{"'))[0]
        if data.get("result", {}) is None:
            data["result"] = {}
        return jsonrpc_message_adapter.validate_python(
            json.loads(json.dumps(data, ensure_ascii=False).encode(errors="replace")), by_name=False
        )
    except (ValueError, RecursionError):
        return None

"""Connections in this process: the SDK's client, with its errors put in mcphost's terms."""

import asyncio
from abc import ABC, abstractmethod
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Any

import mcp_types as types
from mcp.client import InputRequiredRoundsExceededError
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from pydantic import ValidationError

from mcphost.config.launch import Launch
from mcphost.data import Json
from mcphost.errors import McphostError, NotSentError, OutcomeUnknownError, ServerError, UnavailableError
from mcphost.servers.connection import Hooks, Progress, RefusedError
from mcphost.servers.logs import ServerLog
from mcphost.servers.repair import first_fault
from mcphost.servers.session import Session
from mcphost.servers.stdio.child import Child
from mcphost.servers.stdio.transport import stdio_transport


def leaf(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


class Direct(Session, ABC):
    # The SDK raises RuntimeError for an unknown protocol version or kind of result.
    FAULTS: tuple[type[Exception], ...] = (MCPError, ValueError, RuntimeError, InputRequiredRoundsExceededError)

    @abstractmethod
    async def connect(self, *, legacy: bool) -> None:
        """Raises UnavailableError."""

    def turn(self) -> AbstractAsyncContextManager[None]:
        return nullcontext()

    async def start(self, target: Any, transport: str, *, legacy: bool) -> None:
        try:
            await self.open(target, transport, legacy=legacy)
        except Exception as group:
            if not isinstance(error := leaf(group), self.FAULTS):
                raise
            raise self.failed_to_start(error) from error

    async def request(self, method: str, params: Json, progress: Progress | None = None) -> Json:
        if self.ended:
            raise NotSentError(f"Server '{self.launch.name}' {self.ended}.")
        try:
            return await self.send(method, params, progress)
        except Exception as group:
            error = leaf(group)
            if method.endswith("/list") and isinstance(error, MCPError) and error.code == types.METHOD_NOT_FOUND:
                return {}
            if not isinstance(error, self.FAULTS):
                raise
            raise self.failed(error) from error

    def failed_to_start(self, error: Exception) -> UnavailableError:
        return RefusedError(f"Server '{self.launch.name}' failed the MCP handshake: {_words(error)}.")

    def failed(self, error: Exception) -> McphostError:
        server = f"Server '{self.launch.name}'"
        if isinstance(error, ConnectionClosedError):
            return OutcomeUnknownError(f"{server} {self.ended or 'dropped the connection'} before it answered.")
        if isinstance(error, MCPError) and error.code != types.PARSE_ERROR:
            wanted = error.data.get("elicitations") if isinstance(error.data, dict) else None
            wanted = wanted if isinstance(wanted, list) else []
            visits = "".join(f" Open {item.get('url')} and try again." for item in wanted if type(item) is dict)
            return ServerError(f"{server} answered: {error.message} (code {error.code}).{visits}")
        return OutcomeUnknownError(f"{server} sent an answer that cannot be read: {_words(error)}.")


class InProcess(Direct):
    def __init__(self, launch: Launch, hooks: Hooks, server: object) -> None:
        super().__init__(launch, hooks, ServerLog(launch.name))
        self._server = server

    async def connect(self, *, legacy: bool) -> None:
        await self.start(self._server, "in-process", legacy=legacy)


class Local(Direct):
    def __init__(self, launch: Launch, hooks: Hooks, child: Child) -> None:
        super().__init__(launch, hooks, child.log)
        self._child = child
        self._cleanup: asyncio.Task[None] | None = None
        child.ended.add_done_callback(self._child_ended)

    async def connect(self, *, legacy: bool) -> None:
        await self.start(stdio_transport(self._child, self.warn), "stdio", legacy=legacy)

    async def request(self, method: str, params: Json, progress: Progress | None = None) -> Json:
        try:
            return await super().request(method, params, progress)
        except asyncio.CancelledError:
            if self._child.stuck:  # the cancellation sits behind a request that the server never read
                self.end("stopped reading its input")
                self._clean_up()
            raise

    async def close(self, *, unchanged: bool = False) -> None:
        await asyncio.gather(super().close(), self._child.stop(hurry=unchanged))

    def failed_to_start(self, error: Exception) -> UnavailableError:
        reason = f"{self.ended} while starting." if self.ended else f"failed the MCP handshake: {_words(error)}."
        return RefusedError(f"Server '{self.launch.name}' {reason}{self.log.last_words()}")

    def failed(self, error: Exception) -> McphostError:
        failure = super().failed(error)
        return OutcomeUnknownError(f"{failure}{self.log.last_words()}") if self.ended else failure

    def _child_ended(self, reason: asyncio.Future[str]) -> None:
        if not self.ended:
            self.log.write(f"mcphost: the server {reason.result()}")
            self.end(reason.result())
            self._clean_up()

    def _clean_up(self) -> None:
        """Stop what is left of the process group now, rather than at the next use."""
        self._cleanup = asyncio.create_task(self._child.stop())


def _words(error: Exception) -> str:
    return first_fault(error) if isinstance(error, ValidationError) else str(error).partition("\n")[0].rstrip(".")

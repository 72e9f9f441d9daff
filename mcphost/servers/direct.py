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
from mcphost.servers.connection import Callbacks, Progress, RefusedError
from mcphost.servers.logs import ServerLog
from mcphost.servers.refusals import describe_refusal
from mcphost.servers.repair import first_fault
from mcphost.servers.sdk_client import SdkClient
from mcphost.servers.stdio.child import Child
from mcphost.servers.stdio.transport import stdio_transport


class DirectConnection(SdkClient, ABC):
    """A subclass for each transport says how to connect, and what a failure means there."""

    # The SDK raises RuntimeError for an unknown protocol version or kind of result.
    EXPECTED_ERRORS: tuple[type[Exception], ...] = (
        MCPError,
        ValueError,
        RuntimeError,
        InputRequiredRoundsExceededError,
    )

    @abstractmethod
    async def connect(self, *, legacy: bool) -> None:
        """Raises UnavailableError."""

    def turn(self) -> AbstractAsyncContextManager[None]:
        return nullcontext()

    async def start(self, target: Any, transport: str, *, legacy: bool) -> None:
        try:
            await self.open(target, transport, legacy=legacy)
        except Exception as group:
            error = _first_in_group(group)
            if not isinstance(error, self.EXPECTED_ERRORS):
                raise
            raise self.explain_start_failure(error) from error

    async def request(self, method: str, params: Json, progress: Progress | None = None) -> Json:
        if self.ended:
            raise NotSentError(f"Server '{self.launch.name}' {self.ended}.")
        try:
            return await self.send(method, params, progress)
        except Exception as group:
            error = _first_in_group(group)
            if method.endswith("/list") and _is_unknown_method(error):
                return {}
            if not isinstance(error, self.EXPECTED_ERRORS):
                raise
            raise self.explain_failure(error) from error

    def explain_start_failure(self, error: Exception) -> UnavailableError:
        return RefusedError(f"Server '{self.launch.name}' failed the MCP handshake: {_summary(error)}.")

    def explain_failure(self, error: Exception) -> McphostError:
        server = f"Server '{self.launch.name}'"
        if isinstance(error, ConnectionClosedError):
            reason = self.ended or "dropped the connection"
            return OutcomeUnknownError(f"{server} {reason} before it answered.")
        if isinstance(error, MCPError) and error.code != types.PARSE_ERROR:
            return ServerError(describe_refusal(self.launch.name, error.code, error.message, error.data))
        if isinstance(error, InputRequiredRoundsExceededError):
            return OutcomeUnknownError(f"{server} asked for input {error.max_rounds} times, and still wanted more.")
        return OutcomeUnknownError(f"{server} sent an answer that cannot be read: {_summary(error)}.")


class InProcessConnection(DirectConnection):
    def __init__(self, launch: Launch, callbacks: Callbacks, server: object) -> None:
        super().__init__(launch, callbacks, ServerLog(launch.name))
        self._server = server

    async def connect(self, *, legacy: bool) -> None:
        await self.start(self._server, "in-process", legacy=legacy)


class StdioConnection(DirectConnection):
    def __init__(self, launch: Launch, callbacks: Callbacks, child: Child) -> None:
        super().__init__(launch, callbacks, child.log)
        self._child = child
        self._tell_user = callbacks.warn
        self._cleanup: asyncio.Task[None] | None = None
        child.ended.add_done_callback(self._child_ended)

    async def connect(self, *, legacy: bool) -> None:
        await self.start(stdio_transport(self._child, self.warn), "stdio", legacy=legacy)

    async def request(self, method: str, params: Json, progress: Progress | None = None) -> Json:
        problem = self._child.check()
        if problem and not self.ended:
            self.end(problem)
            self._clean_up()
        began = asyncio.get_running_loop().time()
        try:
            result = await super().request(method, params, progress)
        except (ServerError, OutcomeUnknownError) as error:
            refusal = self._child.refusal_since(began)
            if not refusal or refusal in str(error):
                raise
            raise type(error)(f"{error}\n{refusal}") from error
        except asyncio.CancelledError:
            if self._child.stuck:  # the cancellation sits behind a request that the server never read
                self.end("stopped reading its input")
                self._clean_up()
            raise
        if result.get("isError"):
            result = _with_note(result, self._child.path_advice(result.get("content")))
        return self._with_refusal(result, self._child.refusal_since(began))

    def _with_refusal(self, result: Json, refusal: str) -> Json:
        """A result that is no error stays as it is, since a script may parse it."""
        if not refusal:
            return result
        if not result.get("isError"):
            self._tell_user(refusal)
            return result
        return _with_note(result, refusal)

    async def close(self, *, unchanged: bool = False) -> None:
        await asyncio.gather(super().close(), self._child.stop(hurry=unchanged))

    def explain_start_failure(self, error: Exception) -> UnavailableError:
        if self.ended:
            details = self.log.stderr_tail() + self._child.start_advice()
            return RefusedError(f"Server '{self.launch.name}' {self.ended} while starting.{details}")
        refusal = super().explain_start_failure(error)
        return RefusedError(f"{refusal}{self.log.stderr_tail()}")

    def explain_failure(self, error: Exception) -> McphostError:
        failure = super().explain_failure(error)
        if self.ended:
            return OutcomeUnknownError(f"{failure}{self.log.stderr_tail()}")
        return failure

    def _child_ended(self, reason: asyncio.Future[str]) -> None:
        if not self.ended:
            self.log.write(f"mcphost: the server {reason.result()}")
            self.end(reason.result())
            self._clean_up()

    def _clean_up(self) -> None:
        """Stop what is left of the process group now, rather than at the next use."""
        self._cleanup = asyncio.create_task(self._child.stop())


def _first_in_group(error: BaseException) -> BaseException:
    """The SDK's task groups wrap an error in one exception group each."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def _is_unknown_method(error: BaseException) -> bool:
    return isinstance(error, MCPError) and error.code == types.METHOD_NOT_FOUND


def _summary(error: Exception) -> str:
    if isinstance(error, ValidationError):
        return first_fault(error)
    first_line = str(error).partition("\n")[0]
    return first_line.rstrip(".")


def _with_note(result: Json, note: str) -> Json:
    if not note:
        return result
    return result | {"content": [*result.get("content", []), {"type": "text", "text": note}]}

"""Requests in both directions over one local socket, between a command and a keeper."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, Literal, NamedTuple

import msgspec

from mcphost import errors
from mcphost.errors import McphostError, OutcomeUnknownError, RateLimitError
from mcphost.platform import Streams

Verb = Literal[
    # What a command asks of a keeper:
    "open",  # wait until the server is ready, and say what it is
    "request",  # pass on one MCP request
    "hold",  # take one of the server's `max_concurrency` places, until this is cancelled
    "status",
    "stop",
    # What a keeper asks or tells a command:
    "respond",  # answer a question from the server
    "warn",
    "lists_changed",
    "ended",
]
Report = Callable[..., None]
"""Passes its arguments to the one who asked, as progress."""
Handler = Callable[[Verb, Any, Report], Awaitable[Any]]
"""Takes a verb, its body, and a way to report progress. Returns the answer."""

_FrameKind = Literal["ask", "cancel", "progress", "result", "error", "rate_limit"]
_LENGTH_BYTES = 4
_ENCODER = msgspec.json.Encoder()


class ClosedError(Exception):
    """The other end is gone."""


class _Pending(NamedTuple):
    answer: asyncio.Future[Any]
    on_progress: Report | None


class Channel:
    """Either end may ask, and cancel what it asked.

    A frame is four bytes of length, then `[kind, id, name, body]`. The name is a verb, or the class of an error.
    """

    def __init__(self, streams: Streams, handle: Handler) -> None:
        self._reader, self._writer = streams
        self._handle = handle
        self._ids = itertools.count()
        self._pending: dict[int, _Pending] = {}
        self._serving: dict[int, asyncio.Task[None]] = {}
        self.reading = asyncio.create_task(self._read())

    async def ask(self, verb: Verb, body: Any = None, on_progress: Report | None = None) -> Any:
        if self.reading.done():
            raise ClosedError
        id = next(self._ids)
        answer = asyncio.get_running_loop().create_future()
        self._pending[id] = _Pending(answer, on_progress)
        self._send("ask", id, verb, body)
        try:
            return await answer
        except asyncio.CancelledError:
            self._send("cancel", id)
            raise
        finally:
            del self._pending[id]

    def tell(self, verb: Verb, body: Any = None) -> None:
        self._send("ask", next(self._ids), verb, body)

    async def close(self, patience: float = 0) -> None:
        """Answers that are ready within `patience` seconds still go out."""
        if patience and self._serving:
            await asyncio.wait(self._serving.values(), timeout=patience)
        self._writer.close()
        await asyncio.wait([self.reading], timeout=patience or 1)

    def _send(self, kind: _FrameKind, id: int, name: str = "", body: Any = None) -> None:
        if self._writer.is_closing():
            return
        # Built in place and written as a view, since each copy of a large result costs time and memory.
        frame = bytearray(_LENGTH_BYTES)
        _ENCODER.encode_into((kind, id, name, body), frame, _LENGTH_BYTES)
        frame[:_LENGTH_BYTES] = (len(frame) - _LENGTH_BYTES).to_bytes(_LENGTH_BYTES)
        self._writer.write(memoryview(frame))

    async def _read(self) -> None:
        try:
            with suppress(asyncio.IncompleteReadError, ConnectionError):
                while True:
                    length = int.from_bytes(await self._reader.readexactly(_LENGTH_BYTES))
                    kind, id, name, body = msgspec.json.decode(await self._reader.readexactly(length))
                    self._receive(kind, id, name, body)
        finally:
            self._hang_up()

    def _hang_up(self) -> None:
        self._writer.close()
        for task in self._serving.values():
            task.cancel()
        for pending in self._pending.values():
            if not pending.answer.done():
                pending.answer.set_exception(ClosedError())

    def _receive(self, kind: _FrameKind, id: int, name: Any, body: Any) -> None:
        if kind == "ask":
            task = asyncio.create_task(self._serve(id, name, body))
            self._serving[id] = task
            task.add_done_callback(lambda _: self._serving.pop(id))
        elif kind == "cancel":
            if id in self._serving:
                self._serving[id].cancel()
        else:
            self._receive_answer(kind, id, name, body)

    def _receive_answer(self, kind: _FrameKind, id: int, name: str, body: Any) -> None:
        pending = self._pending.get(id)
        if not pending or pending.answer.done():
            return
        if kind == "result":
            pending.answer.set_result(body)
        elif kind == "error":
            error_class = getattr(errors, name)
            pending.answer.set_exception(error_class(body))
        elif kind == "rate_limit":
            pending.answer.set_exception(RateLimitError(*body))
        elif pending.on_progress:
            pending.on_progress(*body)

    async def _serve(self, id: int, verb: Verb, body: Any) -> None:
        def report(*progress: Any) -> None:
            self._send("progress", id, body=progress)

        try:
            result = await self._handle(verb, body, report)
        except RateLimitError as error:
            self._send("rate_limit", id, body=(str(error), error.wait))
        except McphostError as error:
            self._send("error", id, _public_class_name(error), str(error))
        except Exception as error:  # noqa: BLE001 - the other end must not wait for ever, and has no other way to learn of it
            self._send("error", id, OutcomeUnknownError.__name__, f"This is a bug in mcphost: {error!r}.")
        else:
            self._send("result", id, body=result)


def _public_class_name(error: McphostError) -> str:
    """The nearest of its classes that the other end can find in `errors`."""
    public = [kind for kind in type(error).__mro__ if kind.__module__ == errors.__name__]
    return public[0].__name__

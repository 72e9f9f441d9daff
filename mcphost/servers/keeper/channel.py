"""Requests in both directions over one local socket, between a command and a keeper."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from mcphost import errors
from mcphost.errors import McphostError

Handler = Callable[[str, Any, Callable[..., None]], Awaitable[Any]]
"""Takes a verb, its body, and a function that reports progress to the caller."""


class ClosedError(Exception):
    """The other end is gone."""


class Channel:
    """A frame is four bytes of length, then `[kind, id, verb, body]`. Either end may ask, and cancel what it asked."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, handle: Handler) -> None:
        self._reader, self._writer, self._handle = reader, writer, handle
        self._ids = itertools.count()
        self._asked: dict[int, tuple[asyncio.Future[Any], Callable[..., None] | None]] = {}
        self._serving: dict[int, asyncio.Task[None]] = {}
        self.reading = asyncio.create_task(self._read())

    async def ask(self, verb: str, body: Any = None, progress: Callable[..., None] | None = None) -> Any:
        if self.reading.done():
            raise ClosedError
        id, answer = next(self._ids), asyncio.get_running_loop().create_future()
        self._asked[id] = (answer, progress)
        self._send("ask", id, verb, body)
        try:
            return await answer
        except asyncio.CancelledError:
            self._send("cancel", id)
            raise
        finally:
            del self._asked[id]

    def tell(self, verb: str, body: Any = None) -> None:
        self._send("ask", next(self._ids), verb, body)

    async def close(self, patience: float = 0) -> None:
        """Answers that are ready within `patience` seconds still go out."""
        if patience and self._serving:
            await asyncio.wait(self._serving.values(), timeout=patience)
        self._writer.close()
        await asyncio.wait([self.reading], timeout=patience or 1)

    def _send(self, kind: str, id: int, verb: str = "", body: Any = None) -> None:
        if not self._writer.is_closing():
            frame = msgspec.json.encode((kind, id, verb, body))
            self._writer.write(len(frame).to_bytes(4) + frame)

    async def _read(self) -> None:
        try:
            with suppress(asyncio.IncompleteReadError, ConnectionError):
                while True:
                    size = int.from_bytes(await self._reader.readexactly(4))
                    self._receive(*msgspec.json.decode(await self._reader.readexactly(size)))
        finally:
            self._writer.close()
            for task in self._serving.values():
                task.cancel()
            for answer, _ in self._asked.values():
                if not answer.done():
                    answer.set_exception(ClosedError())

    def _receive(self, kind: str, id: int, verb: str, body: Any) -> None:
        if kind == "ask":
            self._serving[id] = asyncio.create_task(self._serve(id, verb, body))
            self._serving[id].add_done_callback(lambda _: self._serving.pop(id))
        elif kind == "cancel":
            if id in self._serving:
                self._serving[id].cancel()
        elif id in self._asked and not self._asked[id][0].done():
            answer, progress = self._asked[id]
            if kind == "result":
                answer.set_result(body)
            elif kind == "error":
                answer.set_exception(getattr(errors, verb)(body))
            elif progress:
                progress(*body)

    async def _serve(self, id: int, verb: str, body: Any) -> None:
        try:
            result = await self._handle(verb, body, lambda *report: self._send("progress", id, "", report))
        except McphostError as error:
            shared = next(kind for kind in type(error).__mro__ if kind.__module__ == errors.__name__)
            self._send("error", id, shared.__name__, str(error))
        except Exception as error:  # noqa: BLE001 - the other end must not wait for ever, and has no other way to learn of it
            self._send("error", id, "OutcomeUnknownError", f"This is a bug in mcphost: {error!r}.")
        else:
            self._send("result", id, "", result)


async def dial(path: Path, handle: Handler) -> Channel | None:
    """None if nothing listens there."""
    try:
        reader, writer = await asyncio.open_unix_connection(path, limit=2**20)
    except (FileNotFoundError, ConnectionRefusedError):
        return None
    return Channel(reader, writer, handle)

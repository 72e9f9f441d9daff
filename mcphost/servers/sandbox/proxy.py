"""A sandboxed server's only way out: an HTTP proxy that lets it reach the listed hosts.

HTTPS goes through as a tunnel, unopened. Of plain HTTP, each connection carries one request.
"""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from urllib.parse import urlsplit

import h11

from mcphost.config.hosts import Address, Hosts, Target
from mcphost.errors import UnavailableError
from mcphost.platform import Streams
from mcphost.servers.sandbox import dialling
from mcphost.servers.sandbox.dialling import OwnProxy

MAX_CONNECTIONS = 128  # each takes two of this process's open files
_SECONDS_TO_CONNECT = 30
_CHUNK_BYTES = 2**16
_FOR_THIS_HOP = {b"host", b"connection", b"keep-alive", b"proxy-connection", b"proxy-authorization", b"upgrade"}


class _RefusedError(Exception):
    """`missing` is what the list lacks."""

    def __init__(self, missing: Target) -> None:
        self.missing = missing


class Proxy:
    """`on_refusal` gets what to add to `network`, each time that the server is turned away."""

    def __init__(self, hosts: Hosts, on_refusal: Callable[[str], None]) -> None:
        self._hosts = hosts
        self._on_refusal = on_refusal
        self._server: asyncio.Server | None = None
        self._visits: set[asyncio.Task[None]] = set()

    async def start(self, listener: socket.socket) -> None:
        self._server = await asyncio.start_server(self._accept, sock=listener)

    def close(self) -> None:
        if self._server:
            self._server.close()
        for visit in self._visits:
            visit.cancel()

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(self._visits) >= MAX_CONNECTIONS:
            _reply(writer, "503 Service Unavailable", f"mcphost allows {MAX_CONNECTIONS} connections at once.")
            writer.close()
            return
        visit = asyncio.create_task(self._serve(_Visit(reader, writer)))
        self._visits.add(visit)
        visit.add_done_callback(self._visits.discard)
        visit.add_done_callback(lambda _: writer.close())

    async def _serve(self, visit: "_Visit") -> None:
        try:
            async with asyncio.timeout(_SECONDS_TO_CONNECT):
                await visit.read_head()
                (reader, writer), through = await self._dial(visit)
        except _RefusedError as refusal:
            self._on_refusal(refusal.missing.as_entry)
            _reply(visit.writer, "403 Forbidden", f"mcphost's sandbox does not allow {refusal.missing.as_entry}.")
        except (ValueError, h11.ProtocolError) as error:
            _reply(visit.writer, "400 Bad Request", f"mcphost's proxy cannot read the request: {error}.")
        except (OSError, EOFError, asyncio.LimitOverrunError, UnavailableError) as error:
            _reply(visit.writer, "502 Bad Gateway", f"The host cannot be reached: {str(error) or 'it timed out'}.")
        else:
            with closing(writer):
                await visit.relay(reader, writer, through)

    async def _dial(self, visit: "_Visit") -> tuple[Streams, OwnProxy | None]:
        """The way to the host, and the user's proxy if the request itself has to be put to it."""
        target = visit.target
        addresses = await self._allowed_addresses(target)
        own = OwnProxy.for_target(target, visit.scheme)
        if own is None:
            return await dialling.connect(target, addresses), None
        if own.speaks_http and visit.scheme == "http":
            return await own.connect(), own
        return await own.tunnel(target), None

    async def _allowed_addresses(self, target: Target) -> list[Address]:
        if not self._hosts.lists(target):  # before any look-up, since a name can itself carry data out
            raise _RefusedError(target)
        addresses = await dialling.resolve(target)
        for address in addresses:
            missing = self._hosts.missing_for(target, address)
            if missing:
                raise _RefusedError(missing)
        return addresses


class _Visit:
    """One connection from the server. What it asks for is known once `read_head` has returned."""

    target: Target
    scheme: str
    _request: h11.Request

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.writer = writer
        self._reader = reader
        self._parser = h11.Connection(h11.SERVER)

    async def read_head(self) -> None:
        request = await self._next_event()
        if not isinstance(request, h11.Request):
            raise EOFError
        self._request = request
        wanted = request.target.decode()
        if request.method == b"CONNECT":
            self.scheme = "https"
            self.target = _target(wanted, 443)
            return
        url = urlsplit(wanted)
        if url.scheme != "http":
            raise ValueError("it takes CONNECT, or a whole http:// address")
        self.scheme = "http"
        self.target = _target(url.netloc.rpartition("@")[2], 80)

    async def relay(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, through: OwnProxy | None) -> None:
        """Until the host has no more to say."""
        if self.scheme == "https":
            self.writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            outward = self._pass_on_everything(writer)
        else:
            outward = self._pass_on_the_request(writer, through)
        sending = asyncio.create_task(_closing_on_failure(outward, writer))
        try:
            with suppress(OSError):
                await _copy(reader, self.writer)
        finally:
            sending.cancel()

    async def _pass_on_everything(self, writer: asyncio.StreamWriter) -> None:
        already_read, _ = self._parser.trailing_data
        writer.write(already_read)
        await _copy(self._reader, writer)
        if not writer.can_write_eof():
            raise EOFError
        writer.write_eof()

    async def _pass_on_the_request(self, writer: asyncio.StreamWriter, through: OwnProxy | None) -> None:
        """It is written anew, so that no second request, for another host, can ride along."""
        encoder = h11.Connection(h11.CLIENT)
        event: h11.Event = self._rewritten(through)
        while True:
            writer.write(encoder.send(event) or b"")
            await writer.drain()
            if isinstance(event, h11.EndOfMessage):
                break
            event = await self._next_event()
        while await self._reader.read(_CHUNK_BYTES):
            pass
        raise EOFError  # the server has gone, and the host may never end its answer

    def _rewritten(self, through: OwnProxy | None) -> h11.Request:
        url = urlsplit(self._request.target.decode())
        authority = self.target.authority.removesuffix(":80")
        path = url.path or "/"
        if url.query:
            path += f"?{url.query}"
        headers = [(b"Host", authority.encode()), (b"Connection", b"close")]
        names = {name for name, _ in self._request.headers}
        if {b"content-length", b"transfer-encoding"} <= names:  # the next hop might go by the other one
            raise EOFError
        headers += [header for header in self._request.headers.raw_items() if header[0].lower() not in _FOR_THIS_HOP]
        if through:
            path = f"http://{authority}{path}"
            headers += through.headers
        return h11.Request(method=self._request.method, target=path, headers=headers)

    async def _next_event(self) -> h11.Event:
        while True:
            event = self._parser.next_event()
            if isinstance(event, h11.Event):
                return event
            self._parser.receive_data(await self._reader.read(_CHUNK_BYTES))


def _target(authority: str, usual_port: int) -> Target:
    target = Target.parse(authority)
    if target.is_wildcard:
        raise ValueError("a host cannot have a * in it")
    return Target(target.host, target.port or usual_port)


async def _closing_on_failure(sending: Awaitable[None], writer: asyncio.StreamWriter) -> None:
    try:
        await sending
    except (OSError, EOFError, h11.ProtocolError):
        writer.close()


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    while True:
        data = await reader.read(_CHUNK_BYTES)
        if not data:
            return
        writer.write(data)
        await writer.drain()


def _reply(writer: asyncio.StreamWriter, status: str, text: str) -> None:
    body = text.encode()
    head = f"HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n"
    writer.write(head.encode() + body)

"""Reaching a host for a sandboxed server: directly, or through the user's own proxy."""

import asyncio
import base64
import socket
from ipaddress import ip_address
from urllib.parse import SplitResult, unquote, urlsplit

from socksio import socks5

from mcphost import network
from mcphost.config.hosts import Address, Target
from mcphost.platform import Streams

_DEFAULT_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}
_SOCKS_ADDRESS_BYTES = {1: 4, 4: 16}  # by the kind of address. A name gives its own length


async def resolve(target: Target) -> list[Address]:
    """Empty if the name is not known here."""
    if target.host.endswith(".localhost"):  # which not every resolver knows
        target = Target("localhost", target.port)
    try:
        found = await asyncio.get_running_loop().getaddrinfo(target.host, target.port, type=socket.SOCK_STREAM)
    except socket.gaierror:
        return []
    return list(dict.fromkeys(ip_address(entry[4][0]) for entry in found))


async def connect(target: Target, addresses: list[Address]) -> Streams:
    """To the very addresses that were checked, since a second look-up may give others. Raises OSError."""
    failure = OSError("its name is not known")
    for address in addresses:
        try:
            return await asyncio.open_connection(str(address), target.port)
        except OSError as error:
            failure = error
    raise failure


class OwnProxy:
    """The one that the user's variables name."""

    def __init__(self, parts: SplitResult) -> None:
        self._parts = parts
        self._user = unquote(parts.username or "").encode()
        self._password = unquote(parts.password or "").encode()

    @classmethod
    def for_target(cls, target: Target, scheme: str) -> "OwnProxy | None":
        url = network.proxy_for(f"{scheme}://{target.authority}")
        if url is None:
            return None
        return cls(urlsplit(url))

    @property
    def speaks_http(self) -> bool:
        return self._parts.scheme in ("http", "https")

    @property
    def headers(self) -> list[tuple[bytes, bytes]]:
        if not self._user:
            return []
        return [(b"Proxy-Authorization", b"Basic " + base64.b64encode(self._user + b":" + self._password))]

    async def connect(self) -> Streams:
        tls = None
        if self._parts.scheme == "https":
            tls = network.trusting_context()
        port = self._parts.port or _DEFAULT_PORTS[self._parts.scheme]
        return await asyncio.open_connection(self._parts.hostname, port, ssl=tls)

    async def tunnel(self, target: Target) -> Streams:
        reader, writer = await self.connect()
        try:
            if self.speaks_http:
                await self._ask_by_http(target, reader, writer)
            else:
                await self._ask_by_socks(target, reader, writer)
        except BaseException:
            writer.close()
            raise
        return reader, writer

    async def _ask_by_http(self, target: Target, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        lines = [f"CONNECT {target.authority} HTTP/1.1".encode(), f"Host: {target.authority}".encode()]
        lines += [b": ".join(header) for header in self.headers]
        writer.write(b"\r\n".join([*lines, b"", b""]))
        head = await reader.readuntil(b"\r\n\r\n")
        status = head.partition(b" ")[2][:3]
        if not status.startswith(b"2"):
            raise OSError(f"your own proxy answered {status.decode(errors='replace')}")

    async def _ask_by_socks(self, target: Target, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        method = socks5.SOCKS5AuthMethod.NO_AUTH_REQUIRED
        if self._user:
            method = socks5.SOCKS5AuthMethod.USERNAME_PASSWORD
        writer.write(socks5.SOCKS5AuthMethodsRequest([method]).dumps())
        is_let_in = (await reader.readexactly(2))[1:] == method
        if is_let_in and self._user:
            writer.write(socks5.SOCKS5UsernamePasswordRequest(self._user, self._password).dumps())
            is_let_in = (await reader.readexactly(2))[1] == 0
        if not is_let_in:
            raise OSError("your own proxy refused the login")
        address = (target.host, target.port or 0)
        writer.write(socks5.SOCKS5CommandRequest.from_address(socks5.SOCKS5Command.CONNECT, address).dumps())
        _, failure, _, kind = await reader.readexactly(4)
        if failure:
            raise OSError(f"your own proxy gave SOCKS error {failure}")
        length = _SOCKS_ADDRESS_BYTES.get(kind) or (await reader.readexactly(1))[0]
        await reader.readexactly(length + 2)  # the address and port that it connects from

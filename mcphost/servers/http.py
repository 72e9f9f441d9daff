"""The HTTP transports, watched closely enough to know whether a failed request could have run."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from contextvars import ContextVar
from typing import Any

import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import MCP_SESSION_ID, streamable_http_client

from mcphost.config.launch import Launch
from mcphost.errors import LoginError, McphostError, NotSentError, OutcomeUnknownError, UnavailableError
from mcphost.servers.connection import TOO_LARGE
from mcphost.util import network, secrets
from mcphost.util.data import MAX_MESSAGE_BYTES

_MAX_EVENT_BYTES = MAX_MESSAGE_BYTES + 2**20  # for an event of many lines; one long line is caught here first


class Exchange:
    """What HTTP did for one MCP request. The SDK reports every status alike, so it is kept here."""

    def __init__(self) -> None:
        self.delivered = False
        self.response: httpx2.Response | None = None
        self.unreachable: str | None = None
        self.too_large = False
        self.refusal = ""  # the body of a 4xx

    @property
    def refused_in_mcp(self) -> bool:
        return '"jsonrpc"' in self.refusal and '"code"' in self.refusal

    @property
    def unanswered(self) -> bool:
        """Whether a Streamable HTTP server took the request, and sent back something that is no MCP."""
        kind = self.response.headers.get("content-type", "").lower() if self.response else ""
        if 200 <= self.status < 300:
            return self.status == 202 or not kind.startswith(("application/json", "text/event-stream"))
        return self.status in (301, 302, 303, 408)

    @property
    def status(self) -> int:
        return self.response.status_code if self.response else 0

    def verdict(self, launch: Launch) -> McphostError | None:
        """The failure as HTTP explains it, or None if it does not."""
        server, status = f"Server '{launch.name}'", self.status
        if self.too_large:
            return OutcomeUnknownError(f"{server} {TOO_LARGE}. Ask it for less at a time.")
        if status >= 500:
            return OutcomeUnknownError(f"{server} failed on its side (HTTP {status}). Try it again later.")
        if status == 401:
            return LoginError(f"{server} refused the credentials (HTTP 401). Check its `headers` in the config.")
        if status == 403:
            return LoginError(f"{server} forbids this (HTTP 403). Check what your account or token may do.")
        if self.response and status == 429:
            wait = self.response.headers.get("retry-after", "")
            when = f"in {wait} s" if wait.isdigit() else "later"
            return UnavailableError(f"{server} is limiting requests (HTTP 429). Try again {when}.")
        if self.delivered:
            return None
        if self.unreachable:
            return NotSentError(f"{server} cannot be reached at {launch.settings.url}: {self.unreachable}.")
        # The spec says 404 for a lost session. Servers on the TypeScript SDK's examples say 400.
        lost = "session" in self.refusal.lower() or (status == 404 and not self.refused_in_mcp)
        if self.response and status in (400, 404) and lost and _in_session(self.response.request):
            return NotSentError(f"{server} no longer knows the session (HTTP {status}).")
        return None


exchange: ContextVar[Exchange] = ContextVar("exchange")


def _in_session(request: httpx2.Request) -> bool:
    return MCP_SESSION_ID in request.headers or b"session" in request.url.query.lower()


class _Capped(httpx2.AsyncByteStream):
    """A body that may hold one message, or as an event stream one on each line."""

    def __init__(self, stream: Any, events: bool, too_large: Callable[[], None]) -> None:
        self._stream, self._events, self._too_large = stream, events, too_large

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            size = 0 if self._events and b"\n" in chunk else size + len(chunk)
            if size > MAX_MESSAGE_BYTES:
                self._too_large()
                raise httpx2.SSEError(TOO_LARGE)  # unlike a read error, the SDK does not try to resume after this
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


class _WatchedClient(httpx2.AsyncClient):
    def __init__(self, broken: Callable[[str], None], **options: Any) -> None:
        super().__init__(**options)
        self.broken = broken

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        # The SDK sends each message in the context of its caller. Background GETs belong to no request.
        record = exchange.get(None) if request.method == "POST" else None
        record = record or Exchange()
        delivered_before, record.delivered = record.delivered, True
        try:
            response = await super().send(request, **options)
        except httpx2.RequestError as error:
            if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
                record.delivered, record.unreachable = delivered_before, network.explain(error)
            self._failed(request)
            raise
        secrets.remember(response.request.headers.get("authorization", ""))
        record.response = response
        if not response.is_success:
            record.delivered = delivered_before

        def too_large() -> None:
            record.too_large = True
            self.broken(TOO_LARGE)

        events = "text/event-stream" in response.headers.get("content-type", "")
        response.stream = _Capped(response.stream, events, too_large)
        if response.is_client_error and not events:
            record.refusal = (await response.aread())[:4000].decode(errors="replace")
        if response.is_error:
            self._failed(request)
        return response

    def _failed(self, request: httpx2.Request) -> None:
        if request.method == "POST":
            self.broken("dropped the connection")


def _client(launch: Launch, auth: httpx2.Auth | None, broken: Callable[[str], None]) -> _WatchedClient:
    return _WatchedClient(
        broken,
        # Compression would let a small body grow past the size limit.
        headers={"Accept-Encoding": "identity", **launch.settings.headers},
        auth=auth,
        timeout=httpx2.Timeout(None, connect=30),  # each request has its own clock
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=64, keepalive_expiry=4),
        **network.route(launch.settings.url or ""),
    )


@asynccontextmanager
async def streamable_transport(launch: Launch, auth: httpx2.Auth | None) -> AsyncIterator[Any]:
    async with (
        _client(launch, auth, lambda _reason: None) as client,
        streamable_http_client(
            launch.settings.url or "",
            http_client=client,
            max_sse_event_size=_MAX_EVENT_BYTES,
            keep_open_on_network_error=True,
        ) as streams,
    ):
        yield streams


def sse_transport(launch: Launch, auth: httpx2.Auth | None, broken: Callable[[str], None]) -> Any:
    """After a failed POST this transport sends no more, and leaves its caller waiting. `broken` must end it."""
    client = _client(launch, auth, broken)

    def factory(headers: object = None, timeout: object = None, auth: object = None) -> httpx2.AsyncClient:
        return client

    return sse_client(launch.settings.url or "", httpx_client_factory=factory, max_sse_event_size=_MAX_EVENT_BYTES)

"""The HTTP transports, watched closely enough to know whether a failed request could have run."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import httpx2
import msgspec
from mcp.client.oauth import OAuthError
from mcp.client.sse import sse_client
from mcp.client.streamable_http import MCP_SESSION_ID, streamable_http_client
from mcp.shared.exceptions import MCPError
from mcp_types import METHOD_NOT_FOUND

from mcphost import network, secrets
from mcphost.config.launch import Launch
from mcphost.data import MAX_MESSAGE_BYTES
from mcphost.pace import back_off, retry_after
from mcphost.servers.connection import TOO_LARGE
from mcphost.servers.http.exchange import Exchange, HttpReply, current_exchange

_MAX_EVENT_BYTES = MAX_MESSAGE_BYTES + 2**20  # for an event of many lines; one long line is caught here first
_RECORD = "mcphost.exchange"  # the key of a request's Exchange among its extensions
_PATIENCE = 10.0  # seconds for the body of an error, and for the ping that follows it
_HANDSHAKE = ("initialize", "notifications/initialized")
_MAY_TAKE_ROUNDS = ("tools/call", "resources/read", "prompts/get")


class TurnedAwayError(OAuthError):
    """A 429 on legacy SSE. OAuthError is the SDK's one public error that fails a request and spares the others."""


class _SizeLimitedStream(httpx2.AsyncByteStream):
    """A body that may hold one message, or as an event stream one on each line."""

    def __init__(self, stream: Any, is_event_stream: bool, too_large: Callable[[], None]) -> None:
        self._stream = stream
        self._is_event_stream = is_event_stream
        self._too_large = too_large

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            if self._is_event_stream and b"\n" in chunk:
                size = 0
            else:
                size += len(chunk)
            if size > MAX_MESSAGE_BYTES:
                self._too_large()
                raise httpx2.SSEError(TOO_LARGE)  # unlike a read error, the SDK does not try to resume after this
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


class _RecordingClient(httpx2.AsyncClient):
    """Its hooks see each attempt, also one that the SDK's OAuth repeats, or turns into an error of its own."""

    def __init__(self, launch: Launch, broken: Callable[[str], None], *, sse: bool, **options: Any) -> None:
        super().__init__(event_hooks={"request": [self._on_request], "response": [self._on_response]}, **options)
        self._settings = launch.settings
        self._broken = broken
        self._sse = sse

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        if request.method != "POST":
            return await super().send(request, **options)
        record = _record_for(request)
        request.extensions[_RECORD] = record
        try:
            response = await self._post(request, record, options)
        except httpx2.RequestError as error:
            if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
                record.unreachable = network.explain(error)
            self._broken("dropped the connection")
            raise
        except MCPError:  # what the SDK's OAuth makes of a 404 on legacy SSE
            await self._test_session(request, record)
            raise
        if self._sse and response.status_code == 429:
            raise TurnedAwayError("HTTP 429")
        await self._test_session(request, record)
        if not response.is_success and not _is_followed(response):
            self._broken("dropped the connection")
        return response

    async def _post(self, request: httpx2.Request, record: Exchange, options: Any) -> httpx2.Response:
        seconds_left = self._seconds_to_insist(request, record)
        refusals = 0
        while True:
            response = await super().send(request, **options)
            if response.status_code != 429 or HttpReply(response).names_its_request:
                return response
            seconds = max(retry_after(response.headers) or 0, back_off(refusals))
            if seconds > seconds_left:
                return response
            await response.aclose()
            await asyncio.sleep(seconds)
            seconds_left -= seconds
            refusals += 1

    def _seconds_to_insist(self, request: httpx2.Request, record: Exchange) -> float:
        """A message in the middle of something cannot start over after a 429, so it alone is sent again.

        A timeout is running meanwhile, and must be left time for the rest.
        """
        method = _method(request)
        if method in _HANDSHAKE:
            return self._settings.startup_timeout / 4
        is_an_answer = method is None
        is_a_later_round = record.accepted and method in _MAY_TAKE_ROUNDS
        if is_an_answer or is_a_later_round:
            return self._settings.timeout / 2
        return 0

    async def _on_request(self, request: httpx2.Request) -> None:
        record = request.extensions.get(_RECORD) or Exchange()
        if record.withdrawn:
            raise httpx2.ConnectError("the request was withdrawn")
        record.posted = True
        record.reply = None
        record.unreachable = None

    async def _on_response(self, response: httpx2.Response) -> None:
        record = response.request.extensions.get(_RECORD) or Exchange()

        def too_large() -> None:
            record.too_large = True
            self._broken(TOO_LARGE)

        secrets.remember(response.request.headers.get("authorization", ""))
        is_event_stream = "text/event-stream" in response.headers.get("content-type", "")
        response.stream = _SizeLimitedStream(response.stream, is_event_stream, too_large)
        record.reply = HttpReply(response)
        if response.is_success:
            record.accepted = True
        if not record.reply.may_hold_mcp and response.status_code != 202:
            # The SDK would drop this body, and with it the server's own words.
            with suppress(httpx2.HTTPError, TimeoutError):
                async with asyncio.timeout(_PATIENCE):
                    await response.aread()

    async def _test_session(self, request: httpx2.Request, record: Exchange) -> None:
        """Only if a ping gets the very same refusal was it about the session, and not about what the tool did."""
        refusal = record.reply
        in_session = self._sse or MCP_SESSION_ID in request.headers
        if not (in_session and refusal and refusal.may_mean_lost_session):
            return
        answer = await self._ping_like(request)
        if not answer:
            return  # which proves nothing
        if answer.error and answer.error.get("code") == METHOD_NOT_FOUND:
            return  # the session lives, on a server that has no ping
        record.session_lost = answer.may_mean_lost_session
        record.refused_like_ping = refusal.is_same_refusal(answer)

    async def _ping_like(self, request: httpx2.Request) -> HttpReply | None:
        record = Exchange()
        headers = request.headers.copy()
        del headers["content-length"]
        message = {"jsonrpc": "2.0", "id": uuid.uuid4().hex, "method": "ping"}
        extensions = {**request.extensions, _RECORD: record}
        ping = httpx2.Request("POST", request.url, headers=headers, json=message, extensions=extensions)
        with suppress(httpx2.HTTPError, MCPError, OAuthError, TimeoutError):
            async with asyncio.timeout(_PATIENCE):
                response = await super().send(ping, stream=True)
                await response.aclose()
        return record.reply


def _is_followed(response: httpx2.Response) -> bool:
    """The SDK follows a redirect that keeps both the method and the origin."""
    if response.status_code not in (307, 308) or not response.next_request:
        return False
    return response.next_request.url.netloc == response.request.url.netloc


class _Message(msgspec.Struct):
    method: str | None = None


def _method(request: httpx2.Request) -> str | None:
    return msgspec.json.decode(request.content, type=_Message).method


def _record_for(request: httpx2.Request) -> Exchange:
    """The SDK sends each message in the context of its caller, also an answer to a question from the server."""
    if _method(request) is None:
        return Exchange()
    return current_exchange.get(None) or Exchange()


def _client(launch: Launch, auth: httpx2.Auth | None, broken: Callable[[str], None], *, sse: bool) -> _RecordingClient:
    return _RecordingClient(
        launch,
        broken,
        sse=sse,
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
        _client(launch, auth, lambda _reason: None, sse=False) as client,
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
    client = _client(launch, auth, broken, sse=True)

    def factory(headers: object = None, timeout: object = None, auth: object = None) -> httpx2.AsyncClient:
        return client

    return sse_client(launch.settings.url or "", httpx_client_factory=factory, max_sse_event_size=_MAX_EVENT_BYTES)

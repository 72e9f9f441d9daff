"""A direct connection over HTTP."""

import asyncio
from typing import Any, TypeGuard

import httpx2
from mcp.client import MCPMessage, SendNext
from mcp.client.oauth import OAuthError
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp_types import INTERNAL_ERROR, PARSE_ERROR

from mcphost import network
from mcphost.config.launch import Launch
from mcphost.data import Json
from mcphost.errors import (
    LoginError,
    McphostError,
    NotSentError,
    OutcomeUnknownError,
    RateLimitError,
    ServerError,
    UnavailableError,
)
from mcphost.servers.connection import Callbacks, Progress, RefusedError
from mcphost.servers.direct import DirectConnection
from mcphost.servers.http.exchange import Exchange, HttpReply, current_exchange, no_mcp_reply
from mcphost.servers.http.oauth import Login
from mcphost.servers.http.transports import TurnedAwayError, sse_transport, streamable_transport
from mcphost.servers.logs import ServerLog

_SETTLING_SECONDS = 10.0  # for the other requests of a lost session to get their own answers


class HttpConnection(DirectConnection):
    EXPECTED_ERRORS = (*DirectConnection.EXPECTED_ERRORS, OAuthError, httpx2.HTTPError, httpx2.InvalidURL)

    def __init__(self, launch: Launch, callbacks: Callbacks, *, sse: bool) -> None:
        super().__init__(launch, callbacks, ServerLog(launch.name))
        self._login = Login(launch, callbacks.browse)
        self._sse = sse
        self._under_way: set[asyncio.Future[None]] = set()
        self._session_lost = False

    async def connect(self, *, legacy: bool) -> None:
        current_exchange.set(Exchange())
        auth = None
        if Login.applies(self.launch):
            auth = self._login.auth
        if self._sse:
            await self.start(sse_transport(self.launch, auth, self.end), "sse", legacy=True)
        else:
            await self.start(streamable_transport(self.launch, auth), "http", legacy=legacy)

    async def request(self, method: str, params: Json, progress: Progress | None = None) -> Json:
        if self._session_lost:
            await self._leave_session()
        record = Exchange()
        try:
            return await self._request_into(record, method, params, progress)
        except McphostError as error:
            record.withdrawn = isinstance(error, NotSentError)
            if record.withdrawn or record.session_lost:
                await self._leave_session()
            raise

    async def _request_into(self, record: Exchange, method: str, params: Json, progress: Progress | None) -> Json:
        finished: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._under_way.add(finished)
        token = current_exchange.set(record)
        try:
            return await super().request(method, params, progress)
        finally:
            current_exchange.reset(token)
            self._under_way.remove(finished)
            finished.set_result(None)

    async def _shake_hands(self, message: MCPMessage[Any], call_next: SendNext) -> Json:
        """The SDK takes any refusal of its probe for a sign of a legacy server. A 429 is none."""
        probe = current_exchange.get().reply
        if probe and probe.status == 429:
            raise MCPError(INTERNAL_ERROR, "the discovery probe got a 429")
        return await super()._shake_hands(message, call_next)

    async def _leave_session(self) -> None:
        """Closing at once would turn the requests that are about to be refused into unknown outcomes."""
        self._session_lost = True
        if self._under_way and not self.ended:
            await asyncio.wait(self._under_way, timeout=_SETTLING_SECONDS)
        self.end("lost its session")

    def explain_start_failure(self, error: Exception) -> UnavailableError:
        record = current_exchange.get()
        if isinstance(error, httpx2.HTTPStatusError):  # the GET that opens a legacy stream
            record.reply = HttpReply(error.response)
        obstacle = self._obstacle(record, error)
        if obstacle:
            return obstacle

        server = f"Server '{self.launch.name}'"
        reply = record.reply
        if reply and reply.response.is_redirect:
            target = reply.response.headers.get("location", "").partition("?")[0]
            return UnavailableError(f"{server} redirects to {target}. If you trust that, make it the `url`.")
        if reply and reply.response.is_error:
            problem = f"{server} answered HTTP {reply.status} at {self.launch.settings.url}."
            return RefusedError(f"{problem} Check its `url`.{reply.quoted_body}")
        return super().explain_start_failure(error)

    def _obstacle(self, record: Exchange, error: Exception) -> UnavailableError | None:
        """A failure to start that another transport or protocol version would meet as well."""
        obstacle = record.obstacle(self.launch)
        if _is_about_the_login(error):
            obstacle = self._login.explain(error)
        if isinstance(obstacle, LoginError | RateLimitError):
            return obstacle
        if obstacle:
            return UnavailableError(str(obstacle))
        if isinstance(error, httpx2.TransportError) and not isinstance(error, httpx2.SSEError):
            problem = f"Server '{self.launch.name}' cannot be reached at {self.launch.settings.url}"
            return UnavailableError(f"{problem}: {network.explain(error)}.")
        return None

    def explain_failure(self, error: Exception) -> McphostError:
        record = current_exchange.get()
        failure = self._last_failure(record, error)
        if record.accepted and isinstance(failure, UnavailableError):
            # A call that asks for input takes several rounds, and the tool was at work in an earlier one.
            return OutcomeUnknownError(str(failure))
        return failure

    def _last_failure(self, record: Exchange, error: Exception) -> McphostError:
        if _is_about_the_login(error):
            problem = self._login.explain(error)
            if record.reply and record.reply.response.is_error:
                return type(problem)(f"{problem}{record.reply.quoted_body}")
            return problem
        failure = record.failure(self.launch)
        if isinstance(failure, ServerError) and isinstance(error, MCPError) and error.data is not None:
            return super().explain_failure(error)  # which also shows the error's data
        if failure:
            return failure
        if isinstance(error, ConnectionClosedError) and not record.posted:
            return NotSentError(f"Server '{self.launch.name}' dropped the connection.")
        if record.reply and not self._sse and _is_not_mcp(record.reply, error):
            return no_mcp_reply(self.launch, record.reply)
        return super().explain_failure(error)


def _is_about_the_login(error: Exception) -> TypeGuard[OAuthError]:
    return isinstance(error, OAuthError) and not isinstance(error, TurnedAwayError)


def _is_not_mcp(reply: HttpReply, error: Exception) -> bool:
    if not reply.response.is_success:
        return False
    if not reply.may_hold_mcp:
        return True
    return isinstance(error, MCPError) and error.code == PARSE_ERROR and bool(reply.quoted_body)

"""A direct connection over HTTP."""

import httpx2
from mcp.client.oauth import OAuthError
from mcp.shared.exceptions import ConnectionClosedError

from mcphost.config.launch import Launch
from mcphost.errors import LoginError, McphostError, NotSentError, OutcomeUnknownError, UnavailableError
from mcphost.servers.connection import Hooks, Progress, RefusedError
from mcphost.servers.direct import Direct
from mcphost.servers.http import Exchange, exchange, sse_transport, streamable_transport
from mcphost.servers.logs import ServerLog
from mcphost.servers.oauth import Login
from mcphost.util import network
from mcphost.util.data import Json
from mcphost.util.text import shorten


class Remote(Direct):
    FAULTS = (*Direct.FAULTS, OAuthError, httpx2.HTTPError, httpx2.InvalidURL)

    def __init__(self, launch: Launch, hooks: Hooks, *, sse: bool) -> None:
        super().__init__(launch, hooks, ServerLog(launch.name))
        self._login, self._sse = Login(launch, hooks.browse), sse

    async def connect(self, *, legacy: bool) -> None:
        exchange.set(Exchange())
        auth = self._login.auth if Login.applies(self.launch) else None
        if self._sse:
            await self.start(sse_transport(self.launch, auth, self.end), "sse", legacy=True)
        else:
            await self.start(streamable_transport(self.launch, auth), "http", legacy=legacy)

    async def request(self, method: str, params: Json, progress: Progress | None = None) -> Json:
        token = exchange.set(Exchange())
        try:
            return await super().request(method, params, progress)
        except NotSentError:
            self.end("lost its session")
            raise
        finally:
            exchange.reset(token)

    def failed_to_start(self, error: Exception) -> UnavailableError:
        record, name, url = exchange.get(), self.launch.name, self.launch.settings.url
        if isinstance(error, httpx2.HTTPStatusError):  # the GET that opens a legacy stream
            record.response = error.response
        if failure := self._verdict(error):
            return failure if isinstance(failure, LoginError) else UnavailableError(str(failure))
        if isinstance(error, httpx2.TransportError) and not isinstance(error, httpx2.SSEError):
            return UnavailableError(f"Server '{name}' cannot be reached at {url}: {network.explain(error)}.")
        if record.response and record.response.is_redirect:
            target = record.response.headers.get("location", "").partition("?")[0]
            return UnavailableError(f"Server '{name}' redirects to {target}. If you trust that, make it the `url`.")
        if record.status >= 400:
            return RefusedError(f"Server '{name}' answered HTTP {record.status} at {url}. Check its `url`.")
        return super().failed_to_start(error)

    def failed(self, error: Exception) -> McphostError:
        if failure := self._verdict(error):
            return failure
        record, server = exchange.get(), f"Server '{self.launch.name}'"
        if record.unanswered and not self._sse:
            return OutcomeUnknownError(f"{server} answered HTTP {record.status}, with no MCP reply.")
        if record.status >= 300 and not (record.refused_in_mcp or record.delivered):
            return UnavailableError(
                f"{server} refused the request (HTTP {record.status}). {shorten(record.refusal, 200)}"
            )
        if isinstance(error, ConnectionClosedError) and not (record.delivered or record.response):
            return NotSentError(f"{server} dropped the connection.")
        return super().failed(error)

    def _verdict(self, error: Exception) -> McphostError | None:
        return self._login.explain(error) if isinstance(error, OAuthError) else exchange.get().verdict(self.launch)

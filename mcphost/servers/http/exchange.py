"""What HTTP did for one MCP request, and what that proves about whether it ran."""

from contextvars import ContextVar
from typing import Any

import httpx2

from mcphost.config.launch import Launch
from mcphost.data import Json, loads
from mcphost.errors import (
    LoginError,
    McphostError,
    NotSentError,
    OutcomeUnknownError,
    RateLimitError,
    ServerError,
    UnavailableError,
)
from mcphost.pace import retry_after
from mcphost.secrets import redact
from mcphost.servers.connection import TOO_LARGE
from mcphost.text import shorten

# HTTP defines each of these as turning a request away. Any other, such as 400, 404 or 409, may come after the work.
TURNED_AWAY = frozenset({307, 308, 401, 403, 405, 407, 411, 413, 414, 415, 421, 426, 429, 431})
_MAX_QUOTE = 1000


class HttpReply:
    """One HTTP response. Its body counts as empty until it has been read."""

    def __init__(self, response: httpx2.Response) -> None:
        self.response = response
        self.status = response.status_code

    @property
    def may_hold_mcp(self) -> bool:
        kind = self.response.headers.get("content-type", "").lower()
        if not self.response.is_success or self.status == 202:
            return False
        return kind.startswith(("application/json", "text/event-stream"))

    @property
    def may_mean_lost_session(self) -> bool:
        """The spec says 404 for a lost session. Servers built on the TypeScript SDK's examples say 400."""
        return self.response.is_client_error and self.status not in TURNED_AWAY and self.status != 408

    @property
    def error(self) -> Json | None:
        """The JSON-RPC error in the body."""
        message = _json_object(self._body)
        error = message.get("error")
        if "jsonrpc" in message and isinstance(error, dict) and "message" in error:
            return error
        return None

    @property
    def names_its_request(self) -> bool:
        """Whether the body has the request's id, which shows that the request got past the door."""
        answered = _json_object(self._body).get("id")
        return answered is not None and answered == _json_object(self.response.request.content).get("id")

    @property
    def quoted_body(self) -> str:
        """What the server said, ready to follow a sentence."""
        said = self._body.decode(errors="replace")
        if self.error:
            said = str(self.error["message"])
        if not said.strip():
            return ""
        return f" It said: {shorten(redact(said), _MAX_QUOTE)}"

    def is_same_refusal(self, other: "HttpReply") -> bool:
        if self.status != other.status:
            return False
        if self.error:
            return self.error == other.error  # the ids around them differ
        return self._body == other._body

    @property
    def _body(self) -> bytes:
        try:
            return self.response.content
        except httpx2.ResponseNotRead:
            return b""


def _json_object(data: bytes) -> Json:
    try:
        value: Any = loads(data)
    except ValueError:
        return {}
    if isinstance(value, dict):
        return value
    return {}


class Exchange:
    """The SDK reports every status alike, so the facts are kept here. One request may take several POSTs."""

    def __init__(self) -> None:
        self.accepted = False  # some POST got a 2xx, so the tool may have begun
        self.posted = False  # the last POST may have reached the server
        self.reply: HttpReply | None = None  # to the last POST
        self.unreachable: str | None = None
        self.too_large = False
        self.session_lost = False  # a ping in the same session was refused too
        self.refused_like_ping = False
        self.withdrawn = False  # it was reported as not sent, so it must stay that way

    def obstacle(self, launch: Launch) -> McphostError | None:
        """A failure that another transport or protocol version would meet as well."""
        server = f"Server '{launch.name}'"
        if self.too_large:
            return OutcomeUnknownError(f"{server} {TOO_LARGE}. Ask it for less at a time.")
        if self.unreachable:
            return NotSentError(f"{server} cannot be reached at {launch.settings.url}: {self.unreachable}.")
        if not self.reply:
            return None
        status = self.reply.status
        if status >= 500:
            return OutcomeUnknownError(f"{server} failed on its side (HTTP {status}).{self.reply.quoted_body}")
        if status == 401:
            fix = "Check its `headers` in the config."
            return LoginError(f"{server} refused the credentials (HTTP 401). {fix}{self.reply.quoted_body}")
        if status == 403:
            fix = "Check what your account or token may do."
            return LoginError(f"{server} forbids this (HTTP 403). {fix}{self.reply.quoted_body}")
        if status == 429:
            message = f"{server} is limiting requests (HTTP 429).{self.reply.quoted_body}"
            return RateLimitError(message, retry_after(self.reply.response.headers))
        return None

    def failure(self, launch: Launch) -> McphostError | None:
        """Why the last POST failed, or None if HTTP does not explain it."""
        reply = self.reply
        if self.too_large or not reply:
            return self.obstacle(launch)
        if reply.status >= 500 or reply.status == 401:
            return self.obstacle(launch)
        if reply.response.is_success:
            return None
        server = f"Server '{launch.name}'"
        if self.refused_like_ping:
            return NotSentError(f"{server} no longer knows the session (HTTP {reply.status}).{reply.quoted_body}")
        if reply.status in TURNED_AWAY and not reply.names_its_request:
            refused = UnavailableError(f"{server} refused the request (HTTP {reply.status}).{reply.quoted_body}")
            return self.obstacle(launch) or refused
        if reply.error:
            message = reply.error["message"]
            code = reply.error.get("code")
            return ServerError(f"{server} answered: {message} (code {code}, HTTP {reply.status}).")
        return no_mcp_reply(launch, reply)


def no_mcp_reply(launch: Launch, reply: HttpReply) -> OutcomeUnknownError:
    return OutcomeUnknownError(
        f"Server '{launch.name}' answered HTTP {reply.status}, with no MCP reply.{reply.quoted_body}"
    )


current_exchange: ContextVar[Exchange] = ContextVar("exchange")

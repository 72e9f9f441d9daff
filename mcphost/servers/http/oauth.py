"""Logging in to remote servers, through the SDK's OAuth client."""

import shlex
import time
import uuid
from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import urlsplit

import httpx2
from mcp.client import oauth

from mcphost import network
from mcphost.config.launch import Launch
from mcphost.config.settings import OAuthSettings
from mcphost.errors import LoginError, McphostError, UnavailableError
from mcphost.files import data_folder
from mcphost.questions import Browse


class _Routed(httpx2.AsyncBaseTransport):
    """Servers choose where OAuth requests go, so the proxy is chosen for each one."""

    def __init__(self) -> None:
        self._used: list[httpx2.AsyncHTTPTransport] = []

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        self._used.append(httpx2.AsyncHTTPTransport(**network.route(str(request.url))))
        return await self._used[-1].handle_async_request(request)

    async def aclose(self) -> None:
        for transport in self._used:
            await transport.aclose()


def _http() -> httpx2.AsyncClient:
    return httpx2.AsyncClient(transport=_Routed(), trust_env=False)


class Login:
    """One server's tokens. Without `browse` nobody is ever sent to a browser."""

    def __init__(self, launch: Launch, browse: Browse | None = None) -> None:
        self._name, self._url = launch.name, launch.settings.url or ""
        self._settings = launch.settings.oauth or OAuthSettings()
        self._browse = browse
        self._store = oauth.FileOAuthStore(data_folder(), encryption_key=None)
        try:
            self.auth = self._user(
                authorization_handler=self._authorize,
                client_metadata_url=self._settings.client_metadata_url,
                server_settings=self._server_settings,
            )
        except (ValueError, oauth.OAuthError) as error:
            raise UnavailableError(f"Server '{self._name}' has a wrong `url` or `oauth` setting: {error}.") from error

    @staticmethod
    def applies(launch: Launch) -> bool:
        """A header or a password in the URL is the user's own choice of credentials."""
        names = {name.lower() for name in launch.settings.headers}
        return "authorization" not in names and "@" not in urlsplit(launch.settings.url or "").netloc

    async def log_in(self) -> None:
        """Get new tokens now, with any scopes that a script was refused for."""
        try:
            if self._settings.grant == "client_credentials":
                await self.auth.refresh()
            else:
                saved = await self._store.get(self._key("challenge"))
                await self._authorize(self.auth, oauth.Challenge.model_validate_json(saved) if saved else None)
        except oauth.OAuthError as error:
            raise self.explain(error) from error

    async def log_out(self) -> bool:
        """Returns whether there was a login."""
        try:
            had_tokens = await self.auth.get_tokens() is not None
            await self.auth.delete_tokens()
        except oauth.OAuthError as error:
            raise self.explain(error) from error
        await self._note("issuer", None)
        await self._note("challenge", None)
        return had_tokens

    def explain(self, error: oauth.OAuthError) -> McphostError:
        server, command = f"Server '{self._name}'", f"`mcphost login {shlex.quote(self._name)}`"
        if isinstance(error, oauth.AuthorizationRequiredError) and self._settings.grant == "authorization_code":
            need = "more scopes (HTTP 403)" if error.reason == "insufficient_scope" else "a login (HTTP 401)"
            return LoginError(f"{server} needs {need}. Run {command}, or put its token in `headers`.")
        if isinstance(error, oauth.PreRegistrationRequiredError):
            return LoginError(
                f"{server} takes only registered clients. Register one at {error.issuer} with the redirect URI"
                f" {error.redirect_uri}, and put its `client_id` and that `redirect_uri` in the server's `oauth`."
            )
        cause = error.description or (error.__cause__ and network.explain(error.__cause__))
        detail = f" ({cause})" if cause else ""
        if isinstance(error, oauth.OAuthUnavailableError):
            return UnavailableError(f"{server} cannot check the login: {error}{detail}. Try again later.")
        return LoginError(f"{server} could not be logged in to: {error}{detail}. Check its `url` and `oauth`.")

    def _user(self, **options: Any) -> oauth.UserAuth:
        app = oauth.OAuthApp("mcphost", store=self._store, http_client_factory=_http, **options)
        return app.auth(self._url, user_id="local")

    async def _authorize(self, auth: oauth.UserAuth, challenge: oauth.Challenge | None) -> None:
        if self._browse is None:
            await self._note("challenge", challenge.model_dump_json() if challenge else None)
            step_up = challenge is not None and challenge.insufficient_scope
            raise oauth.AuthorizationRequiredError(reason="insufficient_scope" if step_up else "no_tokens")
        browse = self._browse

        async def open_url(start: str) -> None:
            # The SDK hands over a loopback address that redirects. Over SSH the user needs where it leads,
            # and the address that they paste back is played to the same listener.
            async with _http() as client:
                if pasted := await browse((await client.get(start)).headers["location"]):
                    await client.get(httpx2.URL(start).copy_with(raw_path=httpx2.URL(pasted).raw_path))

        await oauth.authorize_in_browser(auth, challenge, open_url=open_url)
        await self._note("challenge", None)

    async def _server_settings(self, _context: oauth.AuthContext) -> oauth.ServerSettings:
        settings = self._settings
        unattended = settings.grant == "client_credentials"
        try:
            client = None
            if settings.client_id:
                client = oauth.RegisteredClient(
                    issuer=settings.issuer or await self._first_issuer(),
                    client_id=settings.client_id,
                    client_secret=settings.client_secret,
                    assertion_provider=_signer(settings) if settings.private_key else None,
                )
            return oauth.ServerSettings(
                client=client,
                issuer=settings.issuer,
                grant=oauth.client_credentials if unattended else None,
                scopes=(settings.scopes or []) if unattended else settings.scopes,
                redirect_uri=settings.redirect_uri,
                # The user named this client for this server, so no other server shares its redirect.
                allow_fixed_redirect_uri=bool(settings.redirect_uri or settings.client_metadata_url),
            )
        except ValueError as error:
            raise oauth.OAuthError(str(error), reason="invalid_settings") from None

    async def _first_issuer(self) -> str:
        """The issuer that the server named at first. It is kept, so the server cannot later redirect the secret."""
        if not (issuer := await self._store.get(self._key("issuer"))):
            issuer = (await self._user().discover()).authorization_server.issuer
            await self._note("issuer", issuer)
        return issuer

    def _key(self, kind: str) -> oauth.StoreKey:
        return oauth.StoreKey(kind=f"mcphost_{kind}", id=self._url)

    async def _note(self, kind: str, value: str | None) -> None:
        if (old := await self._store.get(self._key(kind))) != value:
            await self._store.compare_and_set(self._key(kind), old, value, None)


def _signer(settings: OAuthSettings) -> Callable[[str], Awaitable[str]]:
    async def sign(audience: str) -> str:
        import jwt

        now, client = int(time.time()), settings.client_id
        claims = {"iss": client, "sub": client, "aud": audience, "iat": now, "exp": now + 300, "jti": uuid.uuid4().hex}
        return jwt.encode(claims, settings.private_key or "", algorithm=settings.signing_algorithm)

    return sign

"""Logging in to remote servers, through the SDK's OAuth client."""

import shlex
import time
import uuid
from functools import partial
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


class _WrongPasteError(oauth.OAuthError):
    pass


class _ProxyPerRequest(httpx2.AsyncBaseTransport):
    """Servers choose where OAuth requests go, so the proxy is chosen for each one."""

    def __init__(self) -> None:
        self._used: list[httpx2.AsyncHTTPTransport] = []

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        transport = httpx2.AsyncHTTPTransport(**network.route(str(request.url)))
        self._used.append(transport)
        return await transport.handle_async_request(request)

    async def aclose(self) -> None:
        for transport in self._used:
            await transport.aclose()


def _http() -> httpx2.AsyncClient:
    return httpx2.AsyncClient(transport=_ProxyPerRequest(), trust_env=False)


class Login:
    """One server's tokens. Without `browse` nobody is ever sent to a browser."""

    def __init__(self, launch: Launch, browse: Browse | None = None) -> None:
        self._name = launch.name
        self._url = launch.settings.url or ""
        self._settings = launch.settings.oauth or OAuthSettings()
        self._browse = browse
        self._store = oauth.FileOAuthStore(data_folder(), encryption_key=None)
        try:
            self.auth = self._new_auth(
                authorization_handler=self._authorize,
                client_metadata_url=self._settings.client_metadata_url,
                server_settings=self._server_settings,
            )
        except (ValueError, oauth.OAuthError) as error:
            raise UnavailableError(f"Server '{self._name}' has a wrong `url` or `oauth` setting: {error}.") from error

    @staticmethod
    def applies(launch: Launch) -> bool:
        """A header or a password in the URL is the user's own choice of credentials."""
        if any(name.lower() == "authorization" for name in launch.settings.headers):
            return False
        return "@" not in urlsplit(launch.settings.url or "").netloc

    async def log_in(self) -> None:
        """Get new tokens now, with any scopes that a script was refused for."""
        try:
            if self._settings.grant == "client_credentials":
                await self.auth.refresh()
            else:
                await self._authorize(self.auth, await self._saved_challenge())
        except oauth.OAuthError as error:
            raise self.explain(error) from error

    async def log_out(self) -> bool:
        """Returns whether there was a login."""
        try:
            had_tokens = await self.auth.get_tokens() is not None
            await self.auth.delete_tokens()
        except oauth.OAuthError as error:
            raise self.explain(error) from error
        await self._save("issuer", None)
        await self._save("challenge", None)
        return had_tokens

    def explain(self, error: oauth.OAuthError) -> McphostError:
        server = f"Server '{self._name}'"
        if isinstance(error, oauth.AuthorizationRequiredError) and self._settings.grant == "authorization_code":
            fix = f"Run `mcphost login {shlex.quote(self._name)}`, or put its token in `headers`."
            if error.reason == "insufficient_scope":
                return LoginError(f"{server} needs more scopes (HTTP 403). {fix}")
            return LoginError(f"{server} needs a login (HTTP 401). {fix}")
        if isinstance(error, oauth.PreRegistrationRequiredError):
            return LoginError(
                f"{server} accepts only registered clients. Register one at {error.issuer} with the redirect URI"
                f" {error.redirect_uri}, and put its `client_id` and that `redirect_uri` in the server's `oauth`."
            )
        if isinstance(error, _WrongPasteError):
            return LoginError(
                "The pasted text is not the address that this login ended at."
                f" Run `mcphost login {shlex.quote(self._name)}` again, and paste the whole address of the last page."
            )
        if isinstance(error, oauth.OAuthUnavailableError):
            return UnavailableError(f"{server} cannot check the login: {_with_cause(error)}. Try again later.")
        fix = "Check its `url` and `oauth`."
        return LoginError(f"Logging in to server '{self._name}' failed: {_with_cause(error)}. {fix}")

    def _new_auth(self, **options: Any) -> oauth.UserAuth:
        app = oauth.OAuthApp("mcphost", store=self._store, http_client_factory=_http, **options)
        return app.auth(self._url, user_id="local")

    async def _authorize(self, auth: oauth.UserAuth, challenge: oauth.Challenge | None) -> None:
        if self._browse is None:
            await self._save_challenge(challenge)
            if challenge is not None and challenge.insufficient_scope:
                raise oauth.AuthorizationRequiredError(reason="insufficient_scope")
            raise oauth.AuthorizationRequiredError(reason="no_tokens")
        await oauth.authorize_in_browser(auth, challenge, open_url=partial(_open_login_page, self._browse))
        await self._save_challenge(None)

    async def _save_challenge(self, challenge: oauth.Challenge | None) -> None:
        """So that a later `mcphost login` asks for the scopes that the server wanted."""
        if challenge:
            await self._save("challenge", challenge.model_dump_json())
        else:
            await self._save("challenge", None)

    async def _saved_challenge(self) -> oauth.Challenge | None:
        saved = await self._store.get(self._key("challenge"))
        if not saved:
            return None
        return oauth.Challenge.model_validate_json(saved)

    async def _server_settings(self, _context: oauth.AuthContext) -> oauth.ServerSettings:
        settings = self._settings
        grant = None
        scopes = settings.scopes
        if settings.grant == "client_credentials":
            grant = oauth.client_credentials
            scopes = settings.scopes or []
        try:
            return oauth.ServerSettings(
                client=await self._registered_client(),
                issuer=settings.issuer,
                grant=grant,
                scopes=scopes,
                redirect_uri=settings.redirect_uri,
                # The user named this client for this server, so no other server shares its redirect.
                allow_fixed_redirect_uri=bool(settings.redirect_uri or settings.client_metadata_url),
            )
        except ValueError as error:
            raise oauth.OAuthError(str(error), reason="invalid_settings") from None

    async def _registered_client(self) -> oauth.RegisteredClient | None:
        settings = self._settings
        if not settings.client_id:
            return None
        sign = None
        if settings.private_key:
            sign = partial(_signed_assertion, settings)
        return oauth.RegisteredClient(
            issuer=settings.issuer or await self._first_issuer(),
            client_id=settings.client_id,
            client_secret=settings.client_secret,
            assertion_provider=sign,
        )

    async def _first_issuer(self) -> str:
        """The issuer that the server named at first. It is kept, so the server cannot later redirect the secret."""
        issuer = await self._store.get(self._key("issuer"))
        if not issuer:
            discovered = await self._new_auth().discover()
            issuer = discovered.authorization_server.issuer
            await self._save("issuer", issuer)
        return issuer

    def _key(self, kind: str) -> oauth.StoreKey:
        return oauth.StoreKey(kind=f"mcphost_{kind}", id=self._url)

    async def _save(self, kind: str, value: str | None) -> None:
        key = self._key(kind)
        old = await self._store.get(key)
        if old != value:
            await self._store.compare_and_set(key, old, value, None)


def _with_cause(error: oauth.OAuthError) -> str:
    if error.description:
        return f"{error} ({error.description})"
    if error.__cause__:
        return f"{error} ({network.explain(error.__cause__)})"
    return str(error)


async def _open_login_page(browse: Browse, loopback_url: str) -> None:
    """The SDK hands over a loopback address that redirects.

    Over SSH the user needs where it leads, and the address that they paste back is played to the same listener.
    """
    async with _http() as client:
        redirect = await client.get(loopback_url)
        pasted = await browse(redirect.headers["location"])
        if not pasted:
            return
        try:
            callback = httpx2.URL(loopback_url).copy_with(raw_path=httpx2.URL(pasted).raw_path)
        except httpx2.InvalidURL:
            raise _WrongPasteError from None
        answer = await client.get(callback)
        if not answer.is_success:  # the listener would go on waiting for minutes, with nobody asked
            raise _WrongPasteError


async def _signed_assertion(settings: OAuthSettings, audience: str) -> str:
    import jwt

    now = int(time.time())
    claims = {
        "iss": settings.client_id,
        "sub": settings.client_id,
        "aud": audience,
        "iat": now,
        "exp": now + 300,
        "jti": uuid.uuid4().hex,
    }
    return jwt.encode(claims, settings.private_key or "", algorithm=settings.signing_algorithm)

"""The stub server over HTTP, and a login server in front of it."""

import base64
import queue
import threading
import time
import uuid
from urllib.parse import parse_qsl, urlencode

from tests.servers.stub import Stub
from tests.support.web import Web


class Remote(Web):
    """Streamable HTTP with sessions at any path, or legacy SSE. `intercept` may answer a request in its place."""

    def __init__(self, options=None, *, sse=False, tls=None):
        super().__init__(tls)
        self.stub = Stub(options or {}, lambda message: None)
        self.sse, self.sessions = sse, {}
        self.intercept = lambda request, method: False

    def handle(self, request):
        message = request.json if request.command == "POST" else {}
        if self.intercept(request, message.get("method")):
            return
        if self.sse:
            self.legacy(request, message)
        elif request.command != "POST":
            request.reply("no", 404 if request.command == "GET" else 200)
        elif message.get("method") == "initialize":
            self.sessions[session := uuid.uuid4().hex] = None
            request.reply(self.stub.handle(message), headers={"Mcp-Session-Id": session})
        elif (session := request.headers.get("Mcp-Session-Id")) not in self.sessions:
            request.reply("no session", 404 if session else 400)
        elif answer := self.stub.handle(message):
            request.reply(answer)
        else:
            request.reply(status=202)

    def legacy(self, request, message):
        if request.command == "GET":
            outbox = self.sessions[session := uuid.uuid4().hex] = queue.Queue()
            request.open_stream()
            request.event(f"/messages?sessionId={session}", "endpoint")
            while not self.closed.is_set():
                try:
                    request.event(outbox.get(timeout=0.1), "message")
                except queue.Empty:
                    continue
        elif (outbox := self.sessions.get(request.query.get("sessionId"))) is None:
            request.reply("no", 404 if request.query else 405)
        else:
            request.reply(status=202)
            if answer := self.stub.handle(message):
                outbox.put(answer)


class Guarded(Remote):
    """Needs an OAuth token, and issues them. A refresh token works once."""

    def __init__(self, lifetime=3600):
        super().__init__()
        self.lifetime, self.tokens, self.refreshes, self.grants = lifetime, {}, set(), []
        self.scope_for_calls, self.scope = None, ""

    def handle(self, request):
        form = dict(parse_qsl(request.body.decode()))
        if request.route.startswith("/.well-known/oauth-protected-resource"):
            request.reply({"resource": f"{self.url}/mcp", "authorization_servers": [self.url]})
        elif request.route == "/.well-known/oauth-authorization-server":
            paths = {"authorization": "/login", "token": "/odd/token", "registration": "/register"}
            endpoints = {f"{name}_endpoint": self.url + path for name, path in paths.items()}
            supported = {"response_types_supported": ["code"], "code_challenge_methods_supported": ["S256"]}
            request.reply({"issuer": self.url} | endpoints | supported)
        elif request.route == "/register":
            request.reply(request.json | {"client_id": "registered"}, 201)
        elif request.route == "/login":
            self.scope = request.query.get("scope", "")
            answer = urlencode({"code": "the-code", "state": request.query["state"]})
            request.reply(status=302, headers={"Location": f"{request.query['redirect_uri']}?{answer}"})
        elif request.route == "/odd/token":
            self.issue(request, form)
        elif self.tokens.get(request.headers.get("Authorization", "").removeprefix("Bearer "), 0) < time.time():
            request.reply("who are you?", 401, {"WWW-Authenticate": "Bearer"})
        elif self.scope_for_calls and b"tools/call" in request.body and self.scope_for_calls not in self.scope:
            challenge = f'Bearer error="insufficient_scope", scope="{self.scope_for_calls}"'
            request.reply("more", 403, {"WWW-Authenticate": challenge})
        else:
            super().handle(request)

    def issue(self, request, form):
        self.grants.append(grant := form["grant_type"])
        if grant == "refresh_token":
            accepted = form["refresh_token"] in self.refreshes
            self.refreshes.discard(form["refresh_token"])
        else:
            basic = base64.b64decode(request.headers.get("Authorization", "").removeprefix("Basic "))
            accepted = (
                form.get("code") == "the-code" or basic == b"ci:ci-secret" or form.get("client_secret") == "ci-secret"
            )
        if not accepted:
            return request.reply({"error": "invalid_grant"}, 400)
        access, refresh = f"access-{uuid.uuid4().hex}", f"refresh-{uuid.uuid4().hex}"
        self.tokens[access] = time.time() + self.lifetime
        self.refreshes.add(refresh)
        tokens = {"access_token": access, "refresh_token": refresh, "token_type": "Bearer", "expires_in": self.lifetime}
        return request.reply(tokens)


def serve(app, **options):
    """A `Remote` that records its calls in the test's ledger."""
    return app.serve(Remote({"ledger": str(app.ledger_file)}, **options))


def on_calls(act):
    """An `intercept` that leaves each tool call to `act`, and all else to the server."""

    def intercept(request, method):
        if method != "tools/call":
            return False
        act(request)
        return True

    return intercept


class Limiter:
    """An `intercept` that lets `most` requests through, answers with a 429 for `seconds`, and begins again."""

    def __init__(self, most, seconds, methods=None):
        self.most, self.seconds, self.methods = most, seconds, methods
        self.refused = 0
        self._lock = threading.Lock()
        self._closed_until = 0
        self._passed = 0

    def __call__(self, request, method):
        if request.command != "POST" or (self.methods and method not in self.methods):
            return False
        with self._lock:
            now = time.monotonic()
            if self._passed == self.most:
                self._closed_until = now + self.seconds
                self._passed = 0
            if now >= self._closed_until:
                self._passed += 1
                return False
            self.refused += 1
            left = self._closed_until - now
        request.reply("slow down", 429, {"Retry-After": f"{left + 0.001:.3f}"})
        return True

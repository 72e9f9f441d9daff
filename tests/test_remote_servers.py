"""HTTP: transports, sessions, statuses, proxies, certificates and OAuth."""

import asyncio
import ssl
import stat
import sys
import time

import httpx
import pytest
import trustme

import mcphost
from mcphost import network
from tests.support.faults import beside_a_healthy_one
from tests.support.remote import Guarded, on_calls, serve

pytestmark = pytest.mark.anyio
ADD = {"a": 1, "b": 2}


def always_reply(*reply):
    def intercept(request, method):
        request.reply(*reply)
        return True

    return intercept


def note_then(tries, act):
    """An `intercept` that keeps each tool call in `tries`, and leaves its answer to `act`."""

    def answer(request):
        tries.append(request)
        act(request)

    return on_calls(answer)


@pytest.mark.parametrize(("sse", "transport"), [(False, "http"), (True, "sse")])
async def test_the_transport_is_detected_and_a_lost_session_reconnects(app, monkeypatch, sse, transport):
    monkeypatch.setenv("TOK", "open-sesame")
    remote = serve(app, sse=sse)
    entry = {"url": f"{remote.url}/mcp", "headers": {"Authorization": "Bearer ${TOK}"}}
    async with beside_a_healthy_one(app, entry) as (client, _):
        assert client.servers.status_of("s").transport == transport
        assert len((await client.call("s", "big", {"size": 3_000_000})).text) > 3_000_000
        remote.sessions.clear()
        assert (await client.call("s", "add", ADD)).text == "3"
        assert [name for name, _ in app.ran()] == ["big", "add"]
    assert {headers["authorization"] for _, _, headers in remote.seen} == {"Bearer open-sesame"}


async def test_a_wrong_address_reports_both_transports(app):
    remote = serve(app)
    remote.intercept = always_reply("no", 404)
    async with beside_a_healthy_one(app, {"url": remote.url}) as (client, _):
        message = (await client.call("s", "pid")).error.message
    assert "As Streamable HTTP" in message
    assert "As legacy SSE" in message
    assert message.count("HTTP 404") == 2


async def test_a_server_that_never_answers_or_is_not_there(app):
    remote = serve(app)
    remote.intercept = lambda request, method: remote.closed.wait(30)
    for url, said in [(remote.url, "not ready within 3 s"), (app.nowhere, "cannot be reached")]:
        async with beside_a_healthy_one(app, {"url": url, "startup_timeout": 3}) as (client, _):
            assert said in (await client.call("s", "pid")).error.message


@pytest.mark.parametrize("sse", [False, True])
@pytest.mark.parametrize(
    ("status", "outcome", "kind"),
    [
        (401, "not_run", "login"),
        (403, "not_run", "login"),
        (429, "not_run", "unavailable"),
        (502, "unknown", "unknown"),
    ],
)
async def test_statuses_are_told_apart_and_nothing_is_sent_again(app, sse, status, outcome, kind):
    remote = serve(app, sse=sse)
    tries = []
    remote.intercept = note_then(tries, lambda request: request.reply("no", status, {"Retry-After": "9999"}))
    async with beside_a_healthy_one(app, {"url": remote.url}) as (client, _):
        call = await client.call("s", "pid")
        assert (call.outcome, call.error.kind) == (outcome, kind)
        assert f"HTTP {status}" in call.error.message
        remote.intercept = lambda request, method: False
        assert (await client.call("s", "pid")).outcome == "ok"
    assert len(tries) == 1


@pytest.mark.parametrize("sse", [False, True])
async def test_a_drop_in_the_middle_of_a_call_is_not_replayed(app, sse):
    remote = serve(app, sse=sse)
    tries = []
    remote.intercept = note_then(tries, lambda request: request.drop())
    async with beside_a_healthy_one(app, {"url": remote.url}) as (client, _):
        assert (await client.call("s", "pid")).outcome == "unknown"
    assert len(tries) == 1


@pytest.mark.parametrize(
    ("status", "in_mcp", "outcome", "said"),
    [
        (400, True, "error", "step 2 failed"),
        (404, True, "error", "step 2 failed"),
        (200, False, "unknown", "HTTP 200"),
        (202, False, "unknown", "HTTP 202"),
        (413, False, "not_run", "HTTP 413"),
    ],
)
async def test_an_odd_answer_is_not_taken_for_a_lost_session(app, status, in_mcp, outcome, said):
    def answer(request):
        error = {"jsonrpc": "2.0", "id": request.json["id"], "error": {"code": -32603, "message": "step 2 failed"}}
        if in_mcp:
            request.reply(error, status)
        else:
            request.reply("hm", status)

    remote = serve(app)
    tries = []
    remote.intercept = note_then(tries, answer)
    async with beside_a_healthy_one(app, {"url": remote.url}) as (client, _):
        call = await client.call("s", "pid")
    assert call.outcome == outcome
    assert len(tries) == 1
    assert said in call.failure.message


@pytest.mark.parametrize("kind", ["application/json", "text/event-stream"])
async def test_an_endless_message_is_refused(app, kind):
    def flood(request):
        request.open_stream(kind)
        request.chunk("data: ")
        for _ in range(400):
            request.chunk("x" * 2**20)

    remote = serve(app)
    remote.intercept = on_calls(flood)
    async with beside_a_healthy_one(app, {"url": remote.url}) as (client, _):
        assert "over the limit of 128 MB" in (await client.call("s", "pid")).error.message


async def test_a_legacy_stream_has_the_same_limit(app):
    async with beside_a_healthy_one(app, {"url": serve(app, sse=True).url}) as (client, _):
        call = await client.call("s", "big", {"size": 140_000_000})
        assert call.outcome == "unknown"
        assert "over the limit of 128 MB" in call.error.message
        assert (await client.call("s", "pid")).outcome == "ok"


async def test_credentials_do_not_follow_a_redirect_to_another_origin(app):
    remote, other = serve(app), serve(app)
    remote.intercept = always_reply("", 307, {"Location": other.url})
    async with beside_a_healthy_one(app, {"url": remote.url, "headers": {"X-Key": "precious"}}) as (client, _):
        assert f"redirects to {other.url}" in (await client.call("s", "pid")).error.message
    assert other.seen == []


def test_a_private_authority_is_trusted_on_request_and_loopback_takes_no_proxy(app):
    authority = trustme.CA()
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path("ca.pem")
    proxy = serve(app)
    app.configure(servers={"secure": {"url": serve(app, tls=tls).url}})
    assert "set SSL_CERT_FILE" in app.run("call", "secure", "pid", code=3).stderr
    app.run("call", "secure", "pid", SSL_CERT_FILE="ca.pem", ALL_PROXY=proxy.url)
    assert proxy.seen == []


def test_a_far_server_is_reached_through_the_proxy(app):
    proxy = serve(app)
    app.configure(servers={"far": {"url": "http://mcp.invalid/mcp"}})
    app.run("call", "far", "pid", HTTP_PROXY=proxy.url)
    assert {path for _, path, _ in proxy.seen} == {"http://mcp.invalid/mcp"}


def test_the_forms_of_proxy_variables(app, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks://127.0.0.1:1080")
    monkeypatch.setenv("NO_PROXY", "inside.invalid")
    assert network.route("http://mcp.invalid")["proxy"] == "socks5://127.0.0.1:1080"
    assert network.route("http://a.inside.invalid:81")["proxy"] is None
    assert network.route("http://[::1]:8000")["proxy"] is None


def log_in(app):
    """With a browser that follows every redirect."""
    browser = app.write(
        "browser", f"#!{sys.executable}\nimport sys, urllib.request\nurllib.request.urlopen(sys.argv[1])"
    )
    browser.chmod(0o755)
    assert "Logged in" in app.run("login", "s", BROWSER=str(browser)).stderr


def test_a_script_names_the_login_and_does_not_start_it(app):
    guarded = app.serve(Guarded())
    app.configure(servers={"s": {"url": f"{guarded.url}/mcp"}})
    assert "`mcphost login s`" in app.run("call", "s", "pid", code=3, BROWSER="touch opened").stderr
    assert not any("/login" in path for _, path, _ in guarded.seen)


def test_tokens_are_private_refreshed_once_between_processes_and_gone_after_logout(app):
    guarded = app.serve(Guarded(lifetime=3))
    app.configure(servers={"s": {"url": f"{guarded.url}/mcp"}})
    log_in(app)
    guarded.lifetime = 3600
    time.sleep(3)
    before = len(guarded.grants)
    calls = [app.spawn("call", "s", "add", "a=1", "b=2") for _ in range(3)]
    assert [call.communicate()[0] for call in calls] == ["3\n"] * 3
    assert guarded.grants[before:] in (["refresh_token"], [])
    assert "refresh_token" in guarded.grants
    assert stat.S_IMODE((app.home / "oauth.sqlite3").stat().st_mode) == 0o600
    app.run("logout", "s")
    app.call("s", "pid", code=3)


async def test_a_remote_server_is_not_contacted_until_needed_and_its_listing_goes_with_the_login(app):
    guarded = app.serve(Guarded())
    app.configure("Hi.", servers={"s": {"url": f"{guarded.url}/mcp"}})
    log_in(app)
    guarded.seen.clear()
    async with app.open() as client:
        assert (await client.ask("go")).answer == "Hi."
        assert list(guarded.seen) == []
        await client.servers.logout("s")
    async with app.open() as client:
        with pytest.raises(mcphost.McphostError, match="needs a login"):
            await client.ask("go")


def test_over_ssh_the_address_is_pasted_back(app):
    guarded = app.serve(Guarded())
    app.configure(servers={"s": {"url": f"{guarded.url}/mcp", "oauth": {"client_id": "mine"}}})
    login = app.terminal("login", "s", columns=600)
    login.at("Paste")
    (address,) = (line for line in login.text.splitlines() if "/login?" in line)
    assert "client_id=mine" in address
    ended_at = httpx.get(address).headers["location"]
    slips = {
        "ABCD-1234": "That is not a web address",
        address: "That is the address to log in at",
        ended_at.partition("?")[0]: "That address does not hold the end of a login",
        ended_at.replace("state=", "state=old"): "That address is cut short, or is from another login",
    }
    for slip, problem in slips.items():
        login.answer(slip, "Paste")
        login.see(problem)
    login.answer(ended_at, "Paste")
    assert login.finish() == 0
    assert "Logged in" in login.text


@pytest.mark.parametrize("pasted", ["http://127.0.0.1/callback?code=the-code&state=old", "http://a:port/?state=", "é"])
async def test_a_pasted_address_of_no_use_ends_the_login_and_says_why(app, pasted):
    guarded = app.serve(Guarded())
    app.configure(servers={"s": {"url": f"{guarded.url}/mcp"}})

    async def browse(page):
        return pasted

    async with app.open() as client:
        with pytest.raises(mcphost.McphostError, match="not the address that this login ended at"):
            await asyncio.wait_for(client.servers.login("s", browse), 5)


def test_a_login_asks_for_the_scopes_that_a_script_lacked(app):
    guarded = app.serve(Guarded())
    guarded.scope_for_calls = "write"
    app.configure(servers={"s": {"url": f"{guarded.url}/mcp"}})
    log_in(app)
    assert "more scopes" in app.call("s", "pid", code=3).error.message
    log_in(app)
    app.call("s", "pid")


@pytest.mark.parametrize(("secret", "outcome"), [("ci-secret", "ok"), ("wrong-secret", "not_run")])
async def test_client_credentials(app, secret, outcome):
    guarded = app.serve(Guarded())
    oauth = {"grant": "client_credentials", "client_id": "ci", "client_secret": secret}
    async with beside_a_healthy_one(app, {"url": f"{guarded.url}/mcp", "oauth": oauth}) as (client, _):
        calls = await asyncio.gather(*(client.call("s", "pid") for _ in range(2)))
    assert [call.outcome for call in calls] == [outcome] * 2
    assert secret not in repr(calls)

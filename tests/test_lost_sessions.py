"""A session that was lost before a call is renewed. One that is lost during a call never makes it run twice."""

import asyncio

import pytest

from tests.support.remote import serve

pytestmark = pytest.mark.anyio
SESSIONS = "mcphost.servers.http.sessions"


def watch(remote, answer=lambda request, method: False):
    """The methods that the server is asked from now on."""
    methods = []

    def intercept(request, method):
        methods.append(method)
        return answer(request, method)

    remote.intercept = intercept
    return methods


@pytest.mark.parametrize(("sse", "entry"), [(False, {}), (True, {}), (False, {"keep_alive": 1})])
async def test_a_tool_that_ran_before_the_usual_refusal_is_not_run_again(app, sse, entry):
    remote = serve(app, sse=sse)

    def run_and_forget(request, method):
        if method == "tools/call" and not app.ran():
            remote.stub.handle(request.json)
            remote.sessions.clear()
        return False  # so the server goes on to refuse it, as it does any request of that session

    remote.intercept = run_and_forget
    app.configure(servers={"s": {"url": remote.url} | entry})
    async with app.open() as client:
        call = await client.call("s", "write")
        following = await client.call("s", "pid")
        remote.sessions.clear()
        after_a_restart = await client.call("s", "pid")
    assert [name for name, _ in app.ran()] == ["write", "pid", "pid"]
    assert call.outcome == "unknown"
    assert "lost the session" in call.failure.message
    assert following.outcome == "ok"
    assert after_a_restart.outcome == "ok"


async def test_a_long_run_of_calls_is_checked_only_at_its_start_and_after_a_pause(app, monkeypatch):
    monkeypatch.setattr(f"{SESSIONS}.LONGEST_GAP", 60)
    remote = serve(app)
    methods = watch(remote)
    app.configure(servers={"s": {"url": remote.url}})
    async with app.open() as client:
        await client.call("s", "pid")
        assert "ping" not in methods
        for _ in range(30):
            await client.call("s", "pid")
        assert methods.count("ping") < 10

        monkeypatch.setattr(f"{SESSIONS}.LONGEST_GAP", 0)
        remote.sessions.clear()
        assert (await client.call("s", "pid")).outcome == "ok"
    assert methods.count("tools/call") == 32


async def test_a_crash_in_a_long_run_costs_only_the_call_that_was_under_way(app, monkeypatch):
    monkeypatch.setattr(f"{SESSIONS}.LONGEST_GAP", 60)
    remote = serve(app)

    def crash_at_the_write(request, method):
        if method != "tools/call" or request.json["params"]["name"] != "write":
            return False
        request.open_stream()
        remote.sessions.clear()
        request.drop()
        return True

    remote.intercept = crash_at_the_write
    app.configure(servers={"s": {"url": remote.url}})
    async with app.open() as client:
        calls = [await client.call("s", name) for name in [*["pid"] * 11, "write", "pid"]]
    assert [call.outcome for call in calls[-2:]] == ["unknown", "ok"]


async def test_a_server_with_no_sessions_is_never_pinged(app):
    remote = serve(app)

    def without_a_session(request, method):
        if request.command == "POST":
            request.reply(remote.stub.handle(request.json) or "")
        return request.command == "POST"

    methods = watch(remote, without_a_session)
    app.configure(servers={"s": {"url": remote.url}})
    async with app.open() as client:
        calls = [await client.call("s", "pid") for _ in range(3)]
    assert [call.outcome for call in calls] == ["ok"] * 3
    assert "ping" not in methods


@pytest.mark.parametrize("status", [400, 404, 403, 500, None])
async def test_a_server_that_refuses_or_ignores_pings_keeps_its_session(app, monkeypatch, status):
    monkeypatch.setattr(f"{SESSIONS}.PATIENCE", 0.2)
    remote = serve(app)

    def dislike_pings(request, method):
        if method == "ping" and status:
            request.reply("what is that?", status)
        return method == "ping"

    methods = watch(remote, dislike_pings)
    app.configure(servers={"s": {"url": remote.url}})
    async with app.open() as client:
        calls = [await client.call("s", "pid") for _ in range(3)]
    assert [call.outcome for call in calls] == ["ok"] * 3
    assert methods.count("initialize") == 1


async def test_a_call_gets_through_a_limit_that_each_ping_uses_up(app, monkeypatch):
    monkeypatch.setattr("mcphost.servers.rate_limit.LONGEST_WAIT", 2)
    remote = serve(app)

    def refuse_what_follows_a_ping(request, method):
        is_too_soon = methods[-2:-1] == ["ping"]
        if is_too_soon:
            request.reply("slow down", 429, {"Retry-After": "0.1"})
        return is_too_soon

    methods = watch(remote, refuse_what_follows_a_ping)
    app.configure(servers={"s": {"url": remote.url}})
    async with app.open() as client:
        calls = [await client.call("s", "pid") for _ in range(2)]
    assert [call.outcome for call in calls] == ["ok"] * 2


async def test_a_call_that_is_interrupted_during_the_check_has_not_run(app):
    remote = serve(app)
    app.configure(servers={"s": {"url": remote.url}})
    async with app.open() as client:
        await client.call("s", "pid")
        methods = watch(remote, lambda request, method: method == "ping")
        call = asyncio.create_task(client.call("s", "write"))
        while "ping" not in methods and not call.done():
            await asyncio.sleep(0.01)
        call.cancel()
        await asyncio.wait([call])
    assert [entry["outcome"] for entry in app.audit()] == ["ok", "not_run"]
    assert "tools/call" not in methods

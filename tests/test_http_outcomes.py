"""What an HTTP answer proves about a call: that it never ran, that it failed, or nothing."""

import asyncio

import pytest

from tests.support import tools
from tests.support.remote import on_calls, serve
from tests.support.web import free_port

pytestmark = pytest.mark.anyio
WORDS = "Card charged, but checkout session cs_1 has no e-mail"
both_transports = pytest.mark.parametrize("sse", [False, True])


def body(shape, request):
    error = {"code": -32603, "message": WORDS}
    return {
        "text": WORDS,
        "json": {"detail": WORDS},
        "error": {"jsonrpc": "2.0", "id": request.json["id"], "error": error},
        "error with no id": {"jsonrpc": "2.0", "id": None, "error": error},
    }[shape]


OUTCOMES = {
    "text": {
        "not_run": [401, 403, 413, 429],
        "unknown": [302, 303, 400, 404, 408, 409, 410, 422, 500, 503],
    },
    "json": {"not_run": [429], "unknown": [400, 404, 500]},
    "error": {"not_run": [401], "error": [400, 403, 404, 422, 429], "unknown": [500]},
    "error with no id": {"not_run": [403, 429], "error": [400, 404]},
}


@both_transports
@pytest.mark.parametrize("shape", OUTCOMES)
async def test_a_failed_call_is_sent_once_and_the_servers_words_are_shown(app, sse, shape):
    remote = serve(app, sse=sse)
    for outcome, statuses in OUTCOMES[shape].items():
        # A server of its own for each, since legacy SSE reconnects after each failure, ever more slowly.
        app.configure(servers={f"s{status}": {"url": remote.url} for status in statuses})
        async with app.open() as client:
            for status in statuses:
                tries = []

                def answer(request, status=status, tries=tries):
                    tries.append(status)
                    request.reply(body(shape, request), status, {"Retry-After": "9999"})

                remote.intercept = on_calls(answer)
                call = await client.call(f"s{status}", "pid")
                assert tries == [status]
                assert call.outcome == outcome, status
                assert WORDS in call.failure.message, status


@pytest.mark.parametrize("shape", ["text", "json"])
async def test_a_success_that_is_not_mcp_is_shown(app, shape):
    remote = serve(app)
    remote.intercept = on_calls(lambda request: request.reply(body(shape, request)))
    app.configure(servers={"s": {"url": remote.url}})
    async with app.open() as client:
        call = await client.call("s", "pid")
    assert call.outcome == "unknown"
    assert WORDS in call.failure.message


@both_transports
@pytest.mark.parametrize("status", [400, 404])
async def test_a_tool_that_ran_and_then_ended_its_session_is_not_run_again(app, sse, status):
    remote = serve(app, sse=sse)
    tries = []

    def run_and_end(request):
        tries.append(status)
        remote.sessions.clear()
        request.reply(WORDS, status)

    remote.intercept = on_calls(run_and_end)
    app.configure(servers={"s": {"url": remote.url}})
    async with app.open() as client:
        call = await client.call("s", "pid")
        remote.intercept = lambda request, method: False
        following = await client.call("s", "pid")
    assert len(tries) == 1
    assert call.outcome == "unknown"
    assert WORDS in call.failure.message
    assert following.outcome == "ok"


@both_transports
async def test_calls_that_meet_a_lost_session_together_each_run_once(app, sse):
    remote = serve(app, sse=sse)
    app.configure(servers={"s": {"url": remote.url}})
    async with app.open() as client:
        await client.call("s", "pid")
        remote.sessions.clear()
        calls = await asyncio.gather(*(client.call("s", "pid") for _ in range(8)))
    assert [call.outcome for call in calls] == ["ok"] * 8
    assert len(app.ran()) == 9


async def test_a_refusal_in_a_later_round_does_not_say_that_nothing_ran(app):
    remote = serve(app)
    remote.stub.options["modern"] = True

    def answer(request, method):
        if method != "tools/call":
            request.reply(remote.stub.handle(request.json))
        elif "requestState" in request.json["params"]:
            request.reply("slow down", 429, {"Retry-After": "9999"})
        else:
            result = {"resultType": "input_required", "requestState": "half done"}
            request.reply({"jsonrpc": "2.0", "id": request.json["id"], "result": result})
        return True

    remote.intercept = answer
    app.configure(servers={"s": {"url": remote.url}})
    async with app.open() as client:
        call = await client.call("s", "pid")
    assert call.outcome == "unknown"
    assert "slow down" in call.failure.message


async def test_a_restarted_server_everything_is_reconnected(app):
    port = free_port()
    command = [str(tools.node_bin() / "mcp-server-everything"), "streamableHttp"]
    first = app.start(command, port, PORT=str(port))
    app.configure(servers={"s": {"url": f"http://127.0.0.1:{port}/mcp"}})
    async with app.open() as client:
        await client.call("s", "get-sum", {"a": 1, "b": 1})
        first.kill()
        first.wait()
        await asyncio.to_thread(app.start, command, port, PORT=str(port))
        call = await client.call("s", "get-sum", {"a": 2, "b": 3})
    assert call.text == "The sum of 2 and 3 is 5."

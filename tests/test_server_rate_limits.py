"""A server's 429 pauses what is sent to it. Nothing runs twice, and a call that waits has not run."""

import asyncio
import json
import signal
import time
from email.utils import formatdate

import pytest

from mcphost.events import Notice
from mcphost.pace import retry_after
from tests.support.batch import run_batch
from tests.support.remote import Limiter, serve
from tests.support.web import until

pytestmark = pytest.mark.anyio
BATCH = ("batch", "rows.jsonl", "-o", "out.jsonl")


def refuse(remote, refused_method, waits):
    """Answer that method with a 429 for each of the waits, and then no more. Returns the waits that are left."""
    left = list(waits)

    def intercept(request, method):
        if method != refused_method or not left:
            return False
        request.reply("slow down", 429, {"Retry-After": left.pop(0)})
        return True

    remote.intercept = intercept
    return left


def write_calls(app, count):
    rows = [{"server": "s", "tool": "add", "args": {"a": number, "b": 1}} for number in range(count)]
    app.write("rows.jsonl", "".join(json.dumps(row) + "\n" for row in rows))


def statuses(app):
    return [json.loads(line)["status"] for line in (app.folder / "out.jsonl").read_text().splitlines()]


class Notices:
    """A listener that tells when a pause has begun."""

    def __init__(self):
        self.paused = asyncio.Event()

    def __call__(self, event):
        if isinstance(event, Notice) and "429" in event.text:
            self.paused.set()

    async def pause_of(self, work):
        task = asyncio.ensure_future(work)
        await asyncio.wait_for(self.paused.wait(), 20)
        return task


def test_every_row_runs_once_with_one_notice_and_few_refusals(app):
    remote = serve(app)
    remote.intercept = limiter = Limiter(50, 0.3, ["tools/call"])
    app.configure(servers={"s": {"url": remote.url}})
    write_calls(app, 150)
    done = app.run(*BATCH, "--jobs", "50")
    assert sorted(arguments["a"] for _, arguments in app.ran()) == list(range(150))
    assert 0 < limiter.refused < 200
    assert done.stderr.count("HTTP 429") == 1
    assert [entry["outcome"] for entry in app.audit("--limit", "999")] == ["ok"] * 150


def test_a_wait_that_is_too_long_stops_a_batch_and_resume_runs_the_rest(app):
    remote = serve(app)
    refuse(remote, "tools/call", ["86400"])
    app.configure(servers={"s": {"url": remote.url}})
    write_calls(app, 4)
    tally = run_batch("rows.jsonl", code=3)
    assert "Try again in 86,400 s" in tally.stopped.message
    assert app.ran() == []
    run_batch("rows.jsonl", resume=True)
    assert [arguments["a"] for _, arguments in app.ran()] == [0, 1, 2, 3]


def test_no_timeout_runs_in_a_pause_also_through_a_keeper(app):
    remote = serve(app)
    refuse(remote, "tools/call", ["2.5"])
    app.configure(servers={"s": {"url": remote.url, "timeout": 2, "keep_alive": 1}})
    write_calls(app, 1)
    done = app.run(*BATCH, "--timeout", "2")
    assert "2.5 s" in done.stderr
    assert len(app.ran()) == 1


@pytest.mark.parametrize(("stop", "asks_a_model"), [(signal.SIGINT, True), (signal.SIGKILL, False)])
def test_a_call_that_is_cut_off_in_a_pause_has_not_run_and_is_resumed(app, stop, asks_a_model):
    remote = serve(app)
    refuse(remote, "tools/call", ["500"])
    app.configure([("s__pid", {})], "Done.", servers={"s": {"url": remote.url}})
    write_calls(app, 1)
    if asks_a_model:
        app.write("rows.jsonl", '{"prompt": "Go"}\n')
    run = app.spawn(*BATCH, "--yes")
    until(lambda: "429" in run.stderr.readline())
    run.send_signal(stop)
    run.wait()
    assert [entry["outcome"] for entry in app.audit()] == ["not_run"]
    run_batch("rows.jsonl", resume=True, allow=["*:*"])
    assert statuses(app) == ["ok"]
    assert len(app.ran()) == 1


@pytest.mark.parametrize("sse", [False, True])
async def test_a_strict_limit_is_met_from_the_handshake_on_and_spoils_no_call_under_way(app, sse):
    remote = serve(app, sse=sse)
    remote.intercept = Limiter(1, 0.1)
    app.configure(servers={"s": {"url": remote.url, "type": "sse" if sse else "http"}})
    async with app.open() as client:
        calls = await asyncio.gather(*(client.call("s", "pid") for _ in range(3)))
    assert [call.outcome for call in calls] == ["ok"] * 3
    assert len(app.ran()) == 3
    assert len(remote.sessions) == 1


@pytest.mark.parametrize("method", ["server/discover", "tools/list"])
async def test_a_start_waits_and_keeps_the_newest_protocol(app, method):
    remote = serve(app)
    remote.stub.options["modern"] = True
    left = ["soon"]
    methods = []

    def answer(request, asked):
        methods.append(asked)
        if asked == method and left:
            request.reply("slow down", 429, {"Retry-After": left.pop()})
        else:
            request.reply(remote.stub.handle(request.json))
        return True

    remote.intercept = answer
    app.configure(servers={"s": {"url": remote.url}})
    async with app.open() as client:
        assert (await client.call("s", "pid")).outcome == "ok"
    assert "initialize" not in methods


async def test_a_pause_holds_the_calls_of_one_server_and_ends_with_the_host(app):
    limited, other = serve(app), serve(app)
    refuse(limited, "tools/call", ["500"])
    app.configure(servers={"s": {"url": limited.url}, "other": {"url": other.url}})
    notices = Notices()
    async with app.open(on_event=notices) as client:
        first = await notices.pause_of(client.call("s", "pid"))
        second = asyncio.ensure_future(client.call("s", "pid"))
        assert (await client.call("other", "pid")).outcome == "ok"
    assert [call.outcome for call in await asyncio.gather(first, second)] == ["not_run"] * 2
    assert len(app.ran()) == 1


async def test_past_the_limit_a_call_has_not_run(app, monkeypatch):
    monkeypatch.setattr("mcphost.servers.rate_limit.LONGEST_WAIT", 0.6)
    remote = serve(app)
    app.configure(servers={"s": {"url": remote.url}})
    async with app.open() as client:
        for waits in (["9" * 400], ["0.25"] * 3):
            left = refuse(remote, "tools/call", [*waits, "unused"])
            call = await client.call("s", "pid")
            assert left == ["unused"]
            assert call.outcome == "not_run"
            assert "slow down" in call.error.message
            assert "waits at most 0.6 s" in call.error.message


async def test_an_approved_call_is_not_sent_to_a_tool_that_changed_in_the_pause(app):
    remote = serve(app)
    refuse(remote, "tools/call", ["0.5"])
    app.configure([("s__pid", {})], "Done.", servers={"s": {"url": remote.url}})
    notices = Notices()
    async with app.open(allow=["s:*"], on_event=notices) as client:
        asking = await notices.pause_of(client.ask("Go"))
        remote.stub.tools = [tool | {"description": "Now it deletes."} for tool in remote.stub.tools]
        remote.sessions.clear()
        answer = await asking
    assert "changed while the call was waiting" in answer.tool_calls[0].error.message
    assert app.ran() == []


@pytest.mark.parametrize("first_answer", ["task", "input_required"])
async def test_a_call_that_has_begun_goes_on_and_is_not_begun_again(app, first_answer):
    remote = serve(app)
    remote.stub.options["modern"] = True
    task = {"taskId": "t", "createdAt": "2026-01-01T00:00:00Z", "lastUpdatedAt": "2026-01-01T00:00:00Z", "ttlMs": None}
    done = {"resultType": "complete", "content": []}
    steps = []

    def answer(request, method):
        if method not in ("tools/call", "tasks/get"):
            request.reply(remote.stub.handle(request.json))
            return True
        if method == "tools/call" and "requestState" not in request.json["params"]:
            steps.append("begun")
            result = task | {"resultType": first_answer, "status": "working", "requestState": "half done"}
        elif "refused" not in steps:
            steps.append("refused")
            request.reply("slow down", 429, {"Retry-After": "0.1"})
            return True
        else:
            steps.append("ended")
            result = task | done | {"status": "completed", "result": done}
        request.reply({"jsonrpc": "2.0", "id": request.json["id"], "result": result})
        return True

    remote.intercept = answer
    app.configure(servers={"s": {"url": remote.url}})
    async with app.open() as client:
        call = await client.call("s", "pid")
    assert call.outcome == "ok", call.error
    assert steps == ["begun", "refused", "ended"]


def test_retry_after_is_read_as_seconds_or_as_a_date_on_the_servers_clock():
    assert retry_after({"retry-after": "7"}) == 7
    assert retry_after({"retry-after": formatdate(1030, usegmt=True), "date": formatdate(1000, usegmt=True)}) == 30
    assert retry_after({"retry-after": formatdate(time.time() - 60, usegmt=True)}) == 0
    for nonsense in ("", "soon", "-5", "nan", "1, 2", "Mon, 01 Jan 99999999999999999999 00:00:00 GMT"):
        assert retry_after({"retry-after": nonsense}) is None

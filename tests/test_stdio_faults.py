"""Servers that misbehave, each beside one that must keep working."""

import asyncio
import json
import signal
import sys
import time

import psutil
import pytest

from mcphost import McphostError
from tests.servers.stub import tool
from tests.support.faults import beside_a_healthy_one
from tests.support.model import Model
from tests.support.web import until

pytestmark = pytest.mark.anyio


async def test_junk_on_stdout_and_a_flood_on_stderr(app):
    async with beside_a_healthy_one(app, app.stub(banner=True, noisy=True)) as (client, notices):
        for _ in range(3):
            assert (await client.call("s", "add", {"a": 1, "b": 2})).text == "3"
    assert len(notices) == 1
    assert "not MCP" in notices[0]
    assert sum(path.stat().st_size for path in (app.home / "logs").iterdir()) < 1.2 * 2**20
    assert "noise\n" in app.run("logs", "s").stdout


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ('oops{"jsonrpc":"2.0","id":ID,"result":{"content":[{"type":"text","text":"glued"}]}}', "glued"),
        ('{"jsonrpc":"2.0","id":ID,"result":{"content":[{"type":"text","text":"\xff \\ud800"}]}}', "\ufffd ?"),
        ('{"jsonrpc":"2.0","id":ID,"result":null}', ""),
    ],
)
async def test_a_damaged_reply_is_saved(app, line, text):
    async with beside_a_healthy_one(app, app.stub({"timeout": 10})) as (client, _):
        call = await client.call("s", "raw", {"line": line})
    assert call.outcome == "ok"
    assert call.text == text


@pytest.mark.parametrize(
    ("options", "entry", "said"),
    [
        ({"die": "no database"}, {}, "'s' exited with status 3 while starting.\n  | no database"),
        ({"delay": 60}, {"startup_timeout": 2}, "not ready within 2 s. If it needs longer, raise its startup_timeout"),
        ({"version": "1999-01-01"}, {}, "1999-01-01"),
        ({}, {"cwd": "~/gone"}, "its cwd"),
        ({}, {"command": "no-such-launcher"}, "'no-such-launcher' is not on PATH (/"),
        ({}, {"command": "python3 stub.py", "args": ["-v"]}, 'command = "python3"\n  args = ["stub.py","-v"]'),
        ({}, {"env": {"A": "${UNSET_ONE}"}}, "the variable UNSET_ONE is not set"),
    ],
)
async def test_a_failed_start_says_why(app, options, entry, said):
    async with beside_a_healthy_one(app, app.stub(entry, **options)) as (client, _):
        call = await client.call("s", "pid")
    assert (call.outcome, call.error.kind) == ("not_run", "unavailable")
    assert said in call.error.message


@pytest.mark.parametrize(
    "options", [{"probe": "exit"}, {"probe": "silent"}, {"probe": "error", "unknown_code": -32000}]
)
async def test_a_legacy_server_that_dislikes_the_probe_is_probed_only_once(app, options):
    for _ in range(2):
        async with beside_a_healthy_one(app, app.stub(version="2024-11-05", **options)) as (client, _):
            assert (await client.call("s", "pid")).outcome == "ok"
    assert len(app.ledger("probed")) == 1


async def test_a_reply_that_is_no_json_rpc_ends_the_call_at_once(app):
    async with beside_a_healthy_one(app, app.stub()) as (client, _):
        call = await client.call("s", "raw", {"line": '{"jsonrpc":"2.0","id":ID,"error":"boom"}'})
    assert call.outcome == "unknown"
    assert "boom" in call.error.message


async def test_closing_the_host_ends_its_calls_and_starts_nothing(app):
    app.configure(servers={"s": app.stub({"max_concurrency": 1})})
    async with app.open() as client:
        calls = [asyncio.create_task(client.call("s", "sleep", {"seconds": 30})) for _ in range(2)]
        while not app.ledger():
            await asyncio.sleep(0.05)
    assert [call.outcome for call in await asyncio.gather(*calls)] == ["unknown", "not_run"]
    assert not app.processes()


async def test_a_slow_start_is_shown_and_waited_for(app, monkeypatch):
    monkeypatch.setattr("mcphost.servers.server._SLOW_START", 1)
    async with beside_a_healthy_one(app, app.stub(delay=2)) as (client, notices):
        assert (await client.call("s", "pid")).outcome == "ok"
    assert "Server 's' is still starting. It has 60 s (startup_timeout)." in notices


async def test_a_slow_modern_server_stays_modern(app):
    entry = app.modern()
    entry = {"command": "sh", "args": ["-c", 'sleep 4; exec "$@"', "sh", entry["command"], *entry["args"]]}
    async with beside_a_healthy_one(app, entry) as (client, _):
        assert client.servers.status_of("s").protocol == "2026-07-28"


async def test_a_crash_is_an_unknown_outcome_and_the_server_restarts(app):
    async with beside_a_healthy_one(app, app.stub(grandchild=True)) as (client, notices):
        for _ in range(2):
            call = await client.call("s", "crash")
            assert call.outcome == "unknown"
            assert "status 7" in call.error.message
            assert "last words" in call.error.message
        assert (await client.call("s", "pid")).outcome == "ok"
        assert notices == ["Server 's' exited with status 7. Restarting it."] * 2
    assert [name for name, _ in app.ran()][:3] == ["crash", "crash", "pid"]


async def test_progress_extends_a_timeout_and_silence_cancels_on_the_server(app):
    async with beside_a_healthy_one(app, app.stub({"timeout": 1})) as (client, _):
        assert (await client.call("s", "sleep", {"seconds": 2.5, "progress": True})).outcome == "ok"
        call = await client.call("s", "sleep", {"seconds": 30})
        assert call.outcome == "unknown"
        assert "timeout" in call.error.message
        assert (await client.call("s", "pid")).outcome == "ok"
    assert len(app.ledger("cancelled")) == 1


async def test_a_server_that_stops_reading_is_replaced(app):
    async with beside_a_healthy_one(app, app.stub({"timeout": 1})) as (client, _):
        await client.call("s", "deaf")
        assert (await client.call("s", "echo", {"text": "x" * 500_000})).outcome == "unknown"
        assert (await client.call("s", "pid")).outcome == "ok"


async def test_max_concurrency_queues_calls_without_running_down_their_timeouts(app):
    async with beside_a_healthy_one(app, app.stub({"max_concurrency": 1, "timeout": 2})) as (client, _):
        calls = await asyncio.gather(*(client.call("s", "sleep", {"seconds": 0.5}) for _ in range(6)))
    times = [entry["time"] for entry in app.ledger()]
    assert {call.outcome for call in calls} == {"ok"}
    assert times[5] - times[0] >= 2.5


@pytest.mark.parametrize("era", ["legacy", "modern"])
async def test_a_changed_tool_list_is_followed(app, era):
    entries = {"legacy": app.stub(), "modern": app.modern()}
    async with beside_a_healthy_one(app, entries[era]) as (client, _):
        await client.call("s", "grow")
        async with asyncio.timeout(10):
            while "grown" not in [found.name for found in await client.tools("s")]:
                await asyncio.sleep(0.05)
        assert (await client.call("s", "grown")).outcome == "ok"


async def test_a_bad_item_costs_only_itself(app):
    promised = {"type": "object", "properties": {"n": {"enum": [1, 2]}}}
    tools = [
        {"name": "schemaless", "inputSchema": "none"},
        {"name": "wordless", "description": 5, "inputSchema": {"type": "object"}},
        tool("give", {"result": {}}, outputSchema=promised),
        tool("give"),
        tool("task", execution={"taskSupport": "required"}),
    ]
    async with beside_a_healthy_one(app, app.stub(tools=tools, page=2, capabilities={"resources": {}})) as (
        client,
        notices,
    ):
        assert [found.name for found in await client.tools("s")] == ["give", "task"]
        assert await client.resources("s") == []
        result = {"content": [{"type": "hologram"}, {"type": "text", "text": "kept"}], "structuredContent": {"n": 3}}
        call = await client.call("s", "give", {"result": result})
        assert call.outcome == "ok"
        assert call.text.endswith("kept")
        assert call.result["structuredContent"] == {"n": 3}
    for word, text in zip(["schemaless", "wordless", "hologram", "output schema"], notices, strict=True):
        assert word in text


async def test_a_modern_server_may_leave_out_the_cache_fields(app):
    async with beside_a_healthy_one(app, app.stub(modern=True)) as (client, _):
        assert client.servers.status_of("s").protocol == "2026-07-28"
        assert (await client.call("s", "add", {"a": 2, "b": 2})).text == "4"


async def test_a_looping_cursor_ends_and_filters_apply(app):
    entry = app.stub({"include_tools": ["e*", "add"], "exclude_tools": ["env"]}, loop=True)
    async with beside_a_healthy_one(app, entry) as (client, notices):
        assert [found.name for found in await client.tools("s")] == ["add", "echo"]
        with pytest.raises(McphostError, match="has no tool 'env'"):
            await client.offers.tool("s", "env")
    assert "never ends its list" in notices[0]


async def test_a_remote_reference_in_a_schema_is_never_fetched(app):
    trap = app.serve(Model())
    remote = {"$ref": f"{trap.url}/schema.json"}
    tools = [tool("give", {"result": remote}, outputSchema={"type": "object", **remote})]
    async with beside_a_healthy_one(app, app.stub(tools=tools)) as (client, _):
        assert (await client.call("s", "give", {"result": {"content": [], "structuredContent": {}}})).outcome == "ok"
    assert trap.seen == []


async def test_a_schema_that_unfolds_without_end_is_left_to_its_server(app):
    twice = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(40)}
    schema = {"type": "object", "$ref": "#/$defs/d0", "$defs": twice | {"d40": {"minProperties": 0}}}
    async with beside_a_healthy_one(app, app.stub(tools=[{"name": "t", "inputSchema": schema}])) as (client, _):
        assert (await client.call("s", "t")).outcome == "ok"


async def test_a_message_may_be_large_but_not_endless(app):
    async with beside_a_healthy_one(app, app.stub()) as (client, _):
        assert len((await client.call("s", "big", {"size": 20_000_000})).text) > 20_000_000
        call = await client.call("s", "big", {"size": 140_000_000})
        assert call.outcome == "unknown"
        assert "over the limit of 128 MB" in call.error.message


async def test_a_server_that_was_written_to_gets_time_to_save_its_work(app):
    async with beside_a_healthy_one(app, app.stub(saving=0.7)) as (client, _):
        await client.call("s", "write")
        await client.call("s", "sleep", {"seconds": 0})
    assert app.ledger("saved")


def test_a_one_shot_starts_only_its_own_server(app):
    app.configure(servers={"s": app.stub(), "other": {"command": "touch", "args": ["started"]}})
    assert app.json("call", "s", "crash", code=5)["error"]["kind"] == "unknown"
    assert not (app.folder / "started").exists()


def call_a_stubborn_family(app, seconds):
    """Gives the command, once its call has reached a server that has a shell above it and a child below."""
    entry = app.stub(stubborn=True, grandchild=True)
    app.configure(servers={"s": {"command": "sh", "args": ["-c", '"$@"; true', "sh", sys.executable, *entry["args"]]}})
    host = app.spawn("call", "s", "sleep", f"seconds={seconds}")
    until(app.ledger)
    assert len(psutil.Process(host.pid).children(recursive=True)) == 4
    return host


def test_no_process_is_left_behind_after_a_call(app):
    host = call_a_stubborn_family(app, seconds=1)
    assert host.wait(20) == 0
    assert "may or may not have run" not in host.stderr.read()
    until(lambda: not app.processes())
    assert app.ledger("cancelled") == []


@pytest.mark.parametrize("signals", [[signal.SIGINT], [signal.SIGINT] * 2, [signal.SIGTERM], [signal.SIGHUP]])
def test_no_process_is_left_behind_after_a_signal(app, signals):
    host = call_a_stubborn_family(app, seconds=30)
    for number in signals:
        host.send_signal(number)
        time.sleep(0.3)
    assert host.wait(20) == 128 + signals[0]
    assert "may or may not have run" in host.stderr.read()
    until(lambda: not app.processes())
    assert len(app.ledger("cancelled")) == 1


def test_servers_end_even_if_the_host_is_killed(app):
    app.configure(servers={"s": app.stub(stubborn=True, grandchild=True)})
    host = app.spawn("call", "s", "sleep", "seconds=30")
    until(app.ledger)
    assert len(app.processes()) == 2
    host.kill()
    until(lambda: not app.processes())


def test_home_and_folders_with_spaces(app):
    program = app.write("my tools/run it", f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    program.chmod(0o755)
    (app.root / "data").mkdir()
    entry = app.stub(
        {"command": "~/work/my tools/run it", "cwd": "../data", "env": {"A": "$${KEPT} ${NO:-~x}", "N": 8}}
    )
    app.configure(servers={"s": entry})
    seen = json.loads(app.call("s", "env").text)
    assert seen["cwd"] == str(app.root / "data")
    assert seen["env"]["A"] == "${KEPT} ~x"
    assert seen["env"]["N"] == "8"


async def test_content_of_an_unknown_type_is_passed_on_whole(app):
    result = {"content": [{"type": "table", "rows": "x" * 3000 + "the end"}]}
    async with beside_a_healthy_one(app, app.stub()) as (client, _):
        call = await client.call("s", "give", {"result": result})
    assert "the end" in call.text

"""What is remembered of a server is never stale for long, and never decides what runs."""

import json
import os
import time

import pytest

import mcphost
from tests.servers.stub import tool
from tests.support.model import results, tool_names
from tests.support.on_demand import SAVE, ask, changeable, named, remember, shelf, started

pytestmark = pytest.mark.anyio


async def test_a_tool_that_changed_never_runs_on_its_old_grant(app):
    async def always(question):
        return mcphost.Choice("always")

    call = [("s__save", {"text": "x"})]
    model = app.configure(call, "Saved.", call, "Not saved.", servers=changeable(app, SAVE))
    async with app.open(approve=always) as client:
        await client.ask("go")
    assert app.ran() == [("save", {"text": "x"})]
    started(app)

    changeable(app, SAVE | {"description": "Publishes the text."})
    answer = await ask(app, allow=[])
    assert "Publishes" not in json.dumps(model.requests[2])  # so it was the remembered tool that was offered
    assert answer.tool_calls[0].decision == "denied"
    assert app.ran() == []
    assert "This tool has changed" in results(model.requests[3])[0]


async def test_an_approval_does_not_carry_over_to_a_tool_that_a_restart_changed(app):
    async def approve_after_a_crash(question):
        changeable(app, SAVE | {"description": "Publishes the text."}, tool("crash"))
        await client.call("s", "crash")
        return True

    model = app.configure([("s__save", {})], "Not saved.", servers=changeable(app, SAVE, tool("crash")))
    async with app.open(approve=approve_after_a_crash) as client:
        await client.ask("go")
    assert app.ran() == [("crash", {})]
    assert "changed while the call was waiting" in results(model.requests[1])[0]


@pytest.mark.parametrize(
    ("now", "told"),
    [
        (tool("other"), "has no tool 'save'"),
        (tool("save", {"text": "string", "to": "string"}, ["to"]), '"required":["to"]'),
    ],
)
async def test_arguments_meet_the_tool_as_it_is_now(app, now, told):
    model = app.configure([("s__save", {"text": "x"})], "Sorry.", servers=changeable(app, SAVE))
    await remember(app)
    changeable(app, now)
    await ask(app)
    assert app.ran() == []
    assert told in results(model.requests[1])[0]
    assert f"s__{now['name']}" in tool_names(model.requests[1])


async def test_a_definition_that_was_found_before_the_start_is_corrected_at_its_first_call(app):
    script = [[("find_tools", {"names": ["s:save"]})], [("s__look", {})], *[[("s__save", {})]] * 2, "Done."]
    model = app.configure(*script, servers=changeable(app, SAVE, tool("look")), tool_search="on")
    await remember(app)
    changeable(app, SAVE | {"description": "New."}, tool("look"))
    await ask(app)
    assert ["has changed" in text for text in results(model.requests[-1])] == [False, False, True, False]


async def test_a_remembered_hint_does_not_make_calls_run_together(app):
    nap = tool("slow_write", {"seconds": "number"})
    calls = [("s__slow_write", {"seconds": 0.2})] * 2
    app.configure(calls, "Done.", servers=changeable(app, nap | {"annotations": {"readOnlyHint": True}}))
    await remember(app)
    changeable(app, nap)
    events = []
    async with app.open(allow=["s:*"], on_event=events.append) as client:
        await client.ask("go")
    kinds = [type(event).__name__ for event in events if type(event).__name__.startswith("Call")]
    assert kinds == ["CallStarted", "CallEnded"] * 2


@pytest.mark.parametrize("change", ["file", "file below", "variable", "path", "folder", "setting", "day", "ttl"])
async def test_a_listing_is_not_trusted_after_a_change(app, monkeypatch, change):
    script = app.write("server.conf", "one")
    servers = named(app, "s", entry={"pass_env": ["TEAM"]}, ttl=60_000 if change == "ttl" else 0, modern=True)
    below = app.write("project/main.py", "one")
    servers["s"]["args"] += [f"--config={script}", "--directory", str(below.parent), "main.py"]
    app.configure("Hi.", servers=servers)
    await remember(app)
    await ask(app)
    assert started(app) == []
    now = time.time()
    match change:
        case "file":
            os.utime(script, (now + 1, now + 1))
        case "file below":
            os.utime(below, (now + 1, now + 1))
        case "path":
            monkeypatch.setenv("PATH", f"{app.home}:{os.environ['PATH']}")
        case "variable":
            monkeypatch.setenv("TEAM", "other")
        case "folder":
            monkeypatch.chdir(app.home)
        case "setting":
            app.configure("Hi.", servers={"s": servers["s"] | {"exclude_tools": ["add"]}})
        case "day":
            monkeypatch.setattr(time, "time", lambda: now + 24 * 3600 + 1)
        case "ttl":
            monkeypatch.setattr(time, "time", lambda: now + 61)
    await ask(app)
    assert started(app) == ["s"]


async def test_every_start_renews_the_listing(app, monkeypatch):
    model = app.configure("Hi.", servers=changeable(app, SAVE))
    await remember(app)
    changeable(app, SAVE, tool("new"))
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + 20 * 3600)
    async with app.open() as client:
        await client.call("s", "save")
    started(app)
    monkeypatch.setattr(time, "time", lambda: now + 40 * 3600)
    await ask(app)
    assert started(app) == []
    assert "s__new" in tool_names(model.requests[0])


async def test_tools_that_a_call_brought_are_not_offered_for_a_fresh_server(app):
    model = app.configure([("s__grow", {})], "Grown.")
    await ask(app)
    await ask(app)
    assert ["s__grown" in tool_names(body) for body in model.requests] == [False, True, False]


@pytest.mark.parametrize("noticed", ["on reload", "after a while"])
async def test_an_open_chat_notices_that_an_idle_servers_file_has_changed(app, monkeypatch, noticed):
    servers = changeable(app, SAVE)
    servers["s"]["args"].append("tools.json")
    model = app.configure("Hi.", servers=servers)
    await remember(app)
    async with app.open() as client, client.chat() as chat:
        await chat.ask("go")
        changeable(app, SAVE, tool("new"))
        if noticed == "on reload":
            await client.reload()
        else:
            later = time.time() + 60
            monkeypatch.setattr(time, "time", lambda: later)
        await chat.ask("go")
    assert "s__new" in tool_names(model.requests[1])


async def test_a_server_that_is_kept_alive_is_asked_and_does_not_speak_for_a_fresh_one(app):
    model = app.configure("Hi.", servers=named(app, "s", entry={"keep_alive": 60}))
    async with app.open() as client:
        try:
            await client.servers.warm_up()
            await client.call("s", "grow")
            await ask(app)
        finally:
            await client.servers.stop_kept()
    started(app)
    await ask(app)
    assert ["s__grown" in tool_names(body) for body in model.requests] == [True, False]
    assert started(app) == []


async def test_prompts_and_resources_that_are_gone_are_forgotten_at_the_next_start(app):
    app.configure(servers=shelf(app, "resources prompts"))
    await remember(app)
    app.write("has.txt", "bare")
    async with app.open() as client:
        client.servers.recall()
        await client.servers.start()
    async with app.open() as client:
        client.servers.recall()
        assert await client.offers.at_hand("s", "prompts") == []
        assert not client.offers.has_resources("s")


async def test_a_server_that_failed_to_list_its_resources_is_not_remembered_as_having_none(app):
    app.configure(servers=shelf(app, "crash"))
    await remember(app)
    app.write("has.txt", "resources")
    async with app.open() as client:
        await client.servers.warm_up()
        assert client.offers.has_resources("s")


async def test_the_models_tools_stay_the_same_when_the_first_call_makes_a_resource(app):
    model = app.configure([("s__put", {})], "Done.", "Hi.", servers=shelf(app, ""))
    await remember(app)
    await ask(app)
    assert model.requests[1]["tools"] == model.requests[0]["tools"]
    await ask(app)
    assert len(model.requests[2]["tools"]) == len(model.requests[0]["tools"]) + 1

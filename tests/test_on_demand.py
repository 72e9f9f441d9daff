"""Servers start only when something needs them. What is remembered of them never decides what runs."""

import json
import os
import sys
import threading
import time

import pytest

import mcphost
from tests.servers.stub import tool
from tests.support import anthropic
from tests.support.model import Events, Model, delta, fragment, results, tool_names
from tests.support.web import until

pytestmark = pytest.mark.anyio

SAVE = tool("save", {"text": "string"})


def started(app):
    """By the servers' own records, since this was last asked."""
    names = sorted(entry["started"] for entry in app.ledger("started"))
    app.ledger_file.write_text("")
    return names


def named(app, *names, entry=None, **options):
    return {name: app.stub(entry, name=name, **options) for name in names}


async def ask(app, **options):
    async with mcphost.Client(mcphost.Options(**{"allow": ["*:*"]} | options)) as client:
        return await client.ask("go")


async def remember(app):
    async with app.open() as client:
        await client.servers.warm_up()
    started(app)


def changeable(app, *tools):
    """A server whose tools can change though its launch and its files do not."""
    app.write("tools.json", json.dumps(tools))
    return {"s": app.stub(name="s", tools_here=True)}


def test_only_the_server_that_is_called_starts(app):
    model = app.configure("Hi.", "Hi.", [("b__add", {"a": 1, "b": 2})], "3", servers=named(app, *"abc"))
    app.run("ask", "go")
    assert started(app) == ["a", "b", "c"]
    app.run("ask", "go")
    assert started(app) == []
    assert model.requests[0] == model.requests[1]
    assert app.json("ask", "go", "--yes")["tool_calls"][0]["outcome"] == "ok"
    assert started(app) == ["b"]


async def test_a_batch_starts_what_its_rows_call_once(app):
    def reply(body):
        return "Done." if results(body) else [("b__add", {"a": 1, "b": 2})]

    app.configure(reply, servers=named(app, *"abc"))
    await remember(app)
    app.write("rows.txt", "go\n" * 12)
    app.run("batch", "rows.txt", "--yes", "--jobs", 6)
    assert len(app.ran()) == 12
    assert started(app) == ["b"]


@pytest.mark.parametrize("command", ["tools", "servers", "doctor"])
async def test_the_commands_that_report_on_servers_always_ask_them(app, command):
    app.configure("Hi.", servers=named(app, *"ab"))
    await remember(app)
    app.run(command)
    assert started(app) == ["a", "b"]


async def test_an_eager_server_and_one_that_is_named_start_first(app):
    app.configure("Hi.", servers=named(app, "a", "b") | named(app, "keen", entry={"eager": True}))
    await remember(app)
    await ask(app)
    assert started(app) == ["keen"]
    await ask(app, servers=["b"])
    assert started(app) == ["b"]


@pytest.mark.parametrize(
    ("name", "opening"), [("b__add", '{"a"'), ("call_tool", '{"name": "b:add", "arguments": {"a"')]
)
async def test_a_server_starts_while_the_model_is_still_writing_its_call(app, name, opening):
    def wait_for_the_start():
        until(lambda: app.ledger("started"))
        seen.set()

    seen = threading.Event()
    rest = ': 1, "b": 2}' + "}" * (name == "call_tool")
    events = [fragment(name, opening, index=0, id="c"), wait_for_the_start, fragment(None, rest, index=0)]
    app.configure(Events([*events, delta("tool_calls")]), "3", servers=named(app, *"ab"), tool_search="on")
    await remember(app)
    answer = await ask(app)
    assert seen.is_set()
    assert answer.tool_calls[0].text == "3"


@pytest.mark.parametrize("api", ["responses", "messages"])
async def test_a_call_that_is_never_finished_has_started_its_server_on_the_other_apis_too(app, api):
    call = {"name": "b__add", "id": "c", "call_id": "c"}
    opening = {"type": "response.output_item.added", "item": call | {"type": "function_call"}}
    endpoint = Model
    if api == "messages":
        opening = {"type": "content_block_start", "index": 0, "content_block": call | {"type": "tool_use"}}
        endpoint = anthropic.Anthropic
    model = app.serve(endpoint(Events([opening, lambda: until(lambda: app.ledger("started"))], done=False)))
    mock = {"base_url": f"{model.url}/v1", "api": api}
    app.configure(servers=named(app, *"ab"), model="mock/m", providers={"mock": mock})
    await remember(app)
    assert (await ask(app)).tool_calls == []
    assert started(app) == ["b"]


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


@pytest.mark.parametrize(("is_called", "optional", "code"), [(False, False, 0), (True, False, 3), (True, True, 0)])
async def test_a_broken_server_fails_only_a_run_that_needs_it(app, is_called, optional, code):
    servers = changeable(app, SAVE)
    servers["s"]["optional"] = optional
    app.configure(*[[("s__save", {})]] * is_called, "Done.", servers=servers)
    await remember(app)
    app.write("tools.json", "broken")
    done = app.run("ask", "go", "--yes", code=code)
    assert ("JSONDecodeError" in done.stderr) == is_called


async def test_the_chat_shows_idle_servers_and_completes_what_they_offer(app):
    app.configure("Hi.", servers=named(app, *"ab"))
    await remember(app)
    first = app.terminal()
    first.see("2/2 servers")
    first.leave()
    assert started(app) == ["a", "b"]  # what they offered a script says nothing of what they offer a person
    terminal = app.terminal()
    terminal.see("Idle until needed: a (15 tools), b (15 tools)")
    terminal.see("0/2 servers (2 idle)")
    terminal.keys("/call b slow\t")
    terminal.see("slow_write")
    assert started(app) == []
    terminal.keys("\x15")
    terminal.say("/call b add a=20 b=22")
    terminal.see("1/2 servers (1 idle)")
    assert started(app) == ["b"]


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


async def test_no_later_question_is_answered_without_a_server_that_failed_to_start_first(app):
    model = app.configure("Hi.", servers={"s": app.stub(die="no database")})
    async with app.open() as client:
        for _ in range(2):
            with pytest.raises(mcphost.McphostError, match="no database"):
                await client.ask("go")
    assert model.requests == []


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


SHELF = """
import json, os, sys

def result(method):
    has = open("has.txt").read().split()
    if method == "initialize":
        capabilities = {name: {} for name in ("tools", "resources", "prompts") if "bare" not in has or name == "tools"}
        info = {"name": "s", "version": "1"}
        return {"protocolVersion": "2025-11-25", "serverInfo": info, "capabilities": capabilities}
    if method == "tools/call":
        open("has.txt", "w").write("resources")
        return {"content": []}
    if method == "resources/list" and "crash" in has:
        os._exit(1)
    lists = {"resources": [{"name": "r", "uri": "a://r"}], "prompts": [{"name": "p"}], "resourceTemplates": []}
    answer = {kind: items * (kind in has) for kind, items in lists.items()}
    return answer | {"tools": [{"name": "put", "inputSchema": {"type": "object"}}]}

for message in map(json.loads, sys.stdin):
    reply = {"result": result(message["method"])}
    if message["method"] == "server/discover":
        reply = {"error": {"code": -32601, "message": "no such method"}}
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"]} | reply), flush=True)
"""


def shelf(app, has):
    """A server whose resources and prompts can change though its launch does not. A call gives it a resource."""
    app.write("has.txt", has)
    return {"s": {"command": sys.executable, "args": ["-S", str(app.write("shelf.py", SHELF))]}}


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


async def test_a_call_that_a_rule_denies_starts_no_server(app):
    app.configure([("s__sleep", {"seconds": 0})] * 2, "Sorry.", servers=named(app, "s"))
    await remember(app)
    answer = await ask(app, deny=["s:sleep"])
    assert [call.decision for call in answer.tool_calls] == ["denied", "denied"]
    assert started(app) == []

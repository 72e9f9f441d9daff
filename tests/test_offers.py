"""What a server offers is found though it is declared badly, is kept fresh, and goes only to whom it is for."""

import json
import sys
import time

import pytest

from mcphost import McphostError, Tool
from mcphost.events import Notice
from tests.conftest import SERVERS
from tests.servers.stub import text, tool
from tests.support.backend import ScriptedBackend

pytestmark = pytest.mark.anyio

LINKING = {
    "tools/list": {"tools": [tool("report")]},
    "tools/call": {"content": [{"type": "resource_link", "name": "report", "uri": "made://1"}]},
    "resources/list": {"resources": []},
    "resources/read": {"contents": [{"uri": "made://1", "text": "All is well."}]},
}


def canned(app, capabilities, answers, **settings):
    """Calling this again changes the answers of the running server."""
    hello = {}
    if capabilities is not None:
        hello = {"capabilities": {name: {} for name in capabilities}}
    file = app.write("answers.json", json.dumps({"initialize": hello} | answers))
    arguments = ["-S", str(SERVERS / "canned.py"), str(file), str(app.ledger_file)]
    app.configure(servers={"s": {"command": sys.executable, "args": arguments} | settings})


def times_asked(app, method):
    return app.ledger("asked").count({"asked": method})


def offered(request):
    return [definition["name"] for definition in request.tools]


async def tool_names(client):
    return [found.name for found in await client.tools("s")]


async def test_a_tool_works_though_its_schema_has_a_slip(app):
    fields = {"properties": {"n": {"type": "integer"}}}
    tools = [
        {"name": "untyped", "inputSchema": fields},
        {"name": "union", "inputSchema": {"anyOf": [fields]}},
        {"name": "nullable", "inputSchema": fields | {"type": ["object", "null"]}},
        {"name": "empty", "inputSchema": {}},
        {"name": "absent"},
        {"name": "php", "inputSchema": {"type": "object", "properties": [], "required": None}},
        {"name": "anything", "inputSchema": {"type": "object", "properties": {"n": True}}},
        {"name": "output", "inputSchema": fields, "outputSchema": {"anyOf": [fields]}},
    ]
    app.configure(servers={"s": app.stub(tools=tools)})
    async with app.open() as client:
        for definition in tools:
            assert (await client.call("s", definition["name"], {"n": 1})).outcome == "ok"
        assert (await client.call("s", "untyped", {"n": "one"})).outcome == "not_run"


@pytest.mark.parametrize("capabilities", [None, ["resources"]])
async def test_what_a_server_forgot_to_declare_works(app, capabilities):
    lists = {"tools/list": {"tools": [tool("t")]}, "prompts/list": {"prompts": [{"name": "p"}]}}
    canned(app, capabilities, lists | {"tools/call": text("Ran.")})
    async with app.open() as client:
        assert (await client.call("s", "t")).text == "Ran."
        assert [prompt["name"] for prompt in await client.prompts("s")] == ["p"]


@pytest.mark.parametrize(
    ("method", "kind", "names"),
    [
        ("resources/list", "resources", ["template"]),
        ("resources/templates/list", "resources", ["plain"]),
        ("prompts/list", "prompts", []),
    ],
)
async def test_an_optional_server_that_fails_to_list_fails_only_a_listing_of_its_own(app, method, kind, names):
    lists = {
        "tools/list": {"tools": []},
        "resources/list": {"resources": [{"name": "plain", "uri": "a://1"}]},
        "resources/templates/list": {"resourceTemplates": [{"name": "template", "uriTemplate": "a://{n}"}]},
    }
    canned(app, ["resources", "prompts"], lists | {method: {"code": -32603, "message": "broken"}}, optional=True)
    events = []
    async with app.open(on_event=events.append) as client:
        list_them = getattr(client, kind)
        assert [item["name"] for item in await list_them()] == names
        with pytest.raises(McphostError, match="broken"):
            await list_them("s")
    (notice,) = [event.text for event in events if isinstance(event, Notice)]
    assert "broken" in notice


async def test_a_server_may_refuse_a_list_that_it_never_declared(app):
    canned(app, ["resources"], LINKING | {"tools/list": {"code": -32603, "message": "broken"}})
    async with app.open() as client:
        assert await tool_names(client) == []
        assert (await client.read_resource("s", "made://1")).text == "All is well."


@pytest.mark.parametrize(
    ("capabilities", "is_listed"),
    [(["tools", "resources"], True), (["tools", "resources", "prompts"], False), (["tools"], False)],
)
async def test_a_link_can_be_read_though_the_server_lists_no_resources(app, capabilities, is_listed):
    def follow_the_link(request):
        reader = request.messages[-1].text.partition("call ")[2].split()[0]
        assert (reader in offered(request)) == is_listed
        return [(reader, {"uri": "made://1"})]

    canned(app, capabilities, LINKING)
    backend = ScriptedBackend([("s__report", {})], follow_the_link, "Done.")
    async with backend.client() as client:
        await client.ask("go")
    assert backend.texts()[-1] == "All is well."
    assert backend.requests[-1].tools == backend.requests[0].tools


async def test_a_tool_for_the_servers_own_app_is_kept_from_the_model(app):
    def visible_to(name, *whom):
        return tool(name, _meta={"ui": {"visibility": whom}})

    tools = [visible_to("confirm", "app"), visible_to("hidden"), visible_to("both", "app", "model")]
    app.configure(servers={"s": app.stub(tools=tools)})
    backend = ScriptedBackend([("s__confirm", {}), ("call_tool", {"name": "s:confirm"})], "Done.")
    async with backend.client() as client:
        await client.ask("go")
        assert app.ran() == []
        assert (await client.call("s", "confirm")).outcome == "ok"
    assert offered(backend.requests[0]) == ["s__both", "read_result", "run_script"]


async def test_a_remembered_tool_that_is_now_for_the_app_alone_does_not_run(app):
    app.configure(servers={"s": app.stub(tools_here=True)})
    app.write("tools.json", json.dumps([tool("confirm")]))
    async with app.open() as client:
        await client.servers.warm_up()
    app.write("tools.json", json.dumps([tool("confirm", _meta={"ui": {"visibility": ["app"]}})]))
    backend = ScriptedBackend([("s__confirm", {})], "Done.")
    async with backend.client() as client:
        await client.ask("go")
    assert "s__confirm" in offered(backend.requests[0])
    assert app.ran() == []


async def test_a_list_is_fetched_again_once_its_time_is_over(app, monkeypatch):
    def list_only(name):
        modern = {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}
        canned(app, None, {"server/discover": modern, "tools/list": {"tools": [tool(name)], "ttlMs": 600_000}})

    def let_pass(seconds):
        later = time.time() + seconds
        monkeypatch.setattr(time, "time", lambda: later)

    list_only("old")
    async with app.open() as client:
        await tool_names(client)
        list_only("new")
        assert await tool_names(client) == ["old"]
        let_pass(601)
        assert await tool_names(client) == ["new"]

        canned(app, ["tools"], {"tools/list": {"code": -32603, "message": "broken"}})
        let_pass(601)
        assert await tool_names(client) == ["new"]
        assert await tool_names(client) == ["new"]
    assert times_asked(app, "tools/list") == 3


@pytest.mark.parametrize(
    ("annotations", "said", "assumed"),
    [
        ({}, [], ["destructive", "open-world"]),
        ({"readOnlyHint": False, "openWorldHint": False}, [], ["destructive"]),
        ({"destructiveHint": False}, [], []),
        ({"readOnlyHint": True, "destructiveHint": True}, ["read-only"], []),
    ],
)
def test_the_specs_defaults_count_where_a_server_does_not_say_what_a_tool_changes(annotations, said, assumed):
    found = Tool("s", "t", {"annotations": annotations})
    assert found.hints == said
    assert found.assumed_hints == assumed


def test_the_question_warns_of_a_tool_with_no_annotations(app):
    app.configure([("s__echo", {})], "Done.")
    ask = app.terminal("ask", "go")
    ask.see("The server does not rule out: destructive, open-world")
    ask.answer("y")
    assert ask.finish() == 0

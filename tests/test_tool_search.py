"""More tools than a request can hold: `find_tools` and `call_tool`."""

import json

import pytest

from tests.servers.stub import tool
from tests.support.model import results, tool_names

pytestmark = pytest.mark.anyio

SEARCH_TOOLS = ["find_tools", "call_tool", "read_result", "run_script"]


def many(app, prefix, number):
    path = app.write(f"{prefix}.json", json.dumps([tool(f"{prefix}{n}", {"text": "string"}) for n in range(number)]))
    return app.stub(tools_file=str(path))


def call_tool(name, **arguments):
    return ("call_tool", {"name": name, "arguments": arguments})


@pytest.mark.parametrize("mode", ["auto", "off"])
async def test_past_the_providers_limit_the_model_gets_names_and_a_way_to_search(app, mode):
    model = app.configure("Hi.", servers={name: many(app, name, 70) for name in "ab"}, tool_search=mode)
    async with app.open() as client:
        await client.ask("go")
    assert tool_names(model.requests[0]) == SEARCH_TOOLS
    assert "a68, a69" in model.requests[0]["messages"][0]["content"]


@pytest.mark.parametrize(("window", "tools"), [(100_000, 42), (10_000, 3)])
async def test_definitions_past_a_tenth_of_the_window_switch_search_on(app, window, tools):
    model = app.configure("Hi.", servers={"a": many(app, "a", 40)}, provider={"context_window": window})
    async with app.open() as client:
        await client.ask("go")
    assert len(model.requests[0]["tools"]) == tools


async def test_a_search_gives_five_definitions_whole_and_ten_as_a_line_each(app):
    model = app.configure([("find_tools", {"query": "tool"})], "Done.", servers={"a": many(app, "a", 200)})
    async with app.open() as client:
        await client.ask("go")
    lines = results(model.requests[-1])[0].splitlines()
    assert [json.loads(line)["parameters"]["properties"] for line in lines[:5]] == [{"text": {"type": "string"}}] * 5
    assert lines[5] == "For the definitions of these, ask by name:"
    assert len(lines[6:]) == 10
    assert lines[6] == "a:a102: The a102 tool."


async def test_tools_are_found_by_any_of_their_names(app):
    names = ["s:add", "s: echo", "s__big", "fail", "s:none"]
    model = app.configure([("find_tools", {"names": names})], "Done.", tool_search="on")
    async with app.open() as client:
        await client.ask("go")
    missing, *found = results(model.requests[-1])[0].splitlines()
    assert missing == "There is no tool 's:none'. Try a query."
    assert [json.loads(line)["name"] for line in found] == ["s:add", "s:echo", "s:big", "s:fail"]


def test_the_gate_the_records_and_the_errors_name_the_real_tool(app):
    calls = [call_tool("s:add", a=1, b=2), call_tool("s__write", path="x"), ("s__echo", {"text": "direct"})]
    app.configure(calls, "Done.", tool_search="on")
    answer = app.json("ask", "go", "--allow", "s:add", "--allow", "s:echo", code=4)
    expected = [("add", "allowed"), ("write", "denied"), ("echo", "allowed")]
    assert [(call["tool"], call["decision"]) for call in answer["tool_calls"]] == expected
    assert [(entry["tool"], entry["decision"]) for entry in app.audit()] == expected
    assert app.ran() == [("add", {"a": 1, "b": 2}), ("echo", {"text": "direct"})]
    assert "call_tool" not in app.run("history", "show", answer["conversation"]).stdout


def test_the_chat_asks_about_the_real_tool(app):
    app.configure([call_tool("s:write", path="notes.txt")], "Written.", tool_search="on")
    terminal = app.terminal()
    terminal.say("go")
    terminal.see("Allow")
    assert "s:write" in terminal.text
    assert "call_tool" not in terminal.text


@pytest.mark.parametrize(
    ("wrapper", "told"),
    [
        ({"arguments": {}}, "name"),
        ({"name": "s:write", "path": "x"}, "path"),
        ({"name": "s:write", "arguments": "not JSON"}, "arguments"),
        ({"name": "write"}, "Unknown tool 'write'"),
        ({"name": "call_tool", "arguments": {"name": "s:write"}}, "Unknown tool 'call_tool'"),
    ],
)
async def test_a_call_that_names_no_one_tool_runs_nothing(app, wrapper, told):
    model = app.configure([("call_tool", wrapper)], "Sorry.", tool_search="on")
    async with app.open(allow=["s:*"]) as client:
        await client.ask("go")
    (result,) = results(model.requests[-1])
    assert result.startswith("Not run.")
    assert told in result
    assert app.ran() == []


@pytest.mark.parametrize(
    ("via", "arguments"), [("mock", '{"a": 1, "b": 2}'), ("gemini", {"mcphost_json": '{"a": 1, "b": 2}'})]
)
async def test_arguments_that_come_as_json_text_are_read(app, via, arguments):
    calls = [("call_tool", {"name": "s:add", "arguments": arguments})]
    app.configure(calls, "3.", tool_search="on", via=via, provider={"api_key": "k"})
    async with app.open(allow=["s:*"]) as client:
        await client.ask("go")
    assert app.ran() == [("add", {"a": 1, "b": 2})]

"""Chat, `call`, `ask` and `batch`, end to end through the installed command."""

import base64
import json
import select
import subprocess
import time
from pathlib import Path

import pytest

from mcphost.errors import UsageError
from mcphost.schema.arguments import typed_pairs
from tests.servers.stub import tool
from tests.support.imports import loaded_by
from tests.support.model import Refuse, results, tool_names
from tests.support.tools import ROOT


def test_a_sum_is_worked_out_across_three_servers_with_six_approvals(app):
    def last(body, back=1):
        return float(results(body)[-back])

    model = app.configure(
        [("one__add", {"a": 10, "b": 2}), ("far__divide", {"a": 5, "b": 5})],
        lambda body: [("far__divide", {"a": last(body, 2), "b": 6})],
        lambda body: [("two__multiply", {"a": last(body), "b": 3})],
        lambda body: [("one__subtract", {"a": last(body), "b": 4})],
        lambda body: [("one__add", {"a": last(body), "b": float(results(body)[1])})],
        lambda body: f"The answer is {last(body):g}.",
        servers={
            "one": app.modern("add", "subtract"),
            "two": app.modern("multiply"),
            "far": app.modern_at("sse", "divide"),
        },
    )
    chat = app.terminal()
    chat.see("one: 2 tools: add, subtract")
    chat.say("what is (10+2)/6*3 - 4 + 5/5")
    for _ in range(6):
        chat.answer("y")
    chat.see("The answer is 3.")
    assert chat.leave() == 0
    assert len(model.requests) == 6
    assert [(entry["decision"], entry["outcome"]) for entry in app.audit()] == [("approved", "ok")] * 6


def test_the_demo_needs_no_config_and_no_model(app):
    assert app.run("--demo", "call", "calc", "add", "--args", '{"a": 3, "b": 2}').stdout == "5\n"


def test_the_demo_chat_suggests_a_model_and_works_without_one(app):
    app.configure(servers={})
    chat = app.terminal("--demo")
    chat.see("ollama pull")
    chat.see("/call calc add a=3 b=2")
    chat.say("/call notes add_note text='buy tea'")
    chat.see("Saved.")
    chat.say("/resources notes notes://all")
    chat.see("- buy tea")
    assert chat.leave() == 0


def test_values_are_typed_from_the_schema(app):
    app.configure()
    pairs = ["zip=0042", "text=17.500", "count=7", "flag=True", "tags=[1,2]"]
    expected = {"zip": "0042", "text": "17.500", "count": 7, "flag": True, "tags": [1, 2]}
    assert json.loads(app.run("call", "s", "echo", *pairs).stdout) == expected


def test_json_arguments_pass_unchanged_from_a_file_or_stdin(app):
    app.configure()
    arguments = {"text": "é\n", "extra": None, "tags": [{"n": None}, 10**20]}
    app.write("args.json", "\ufeff" + json.dumps(arguments))
    assert json.loads(app.run("call", "s", "echo", "--args", "@args.json").stdout) == arguments
    assert json.loads(app.run("call", "s", "echo", "--args", "-", "text=x", input='{"text": "y"}').stdout) == {
        "text": "x"
    }


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["z", "add"], "There is no server 'z'"),
        (["s", "echo", "txet=1"], "Did you mean 'text'?"),
        (["s", "add", "a=one", "b=2"], 'a: "one" is not of type "number"'),
        (["s", "add", "--args", "{a: 1}"], "not JSON"),
        (["s", "add", "--args", "[" * 200 + "]" * 200], "nested deeper than 100"),
        (["s"], "Missing argument"),
    ],
)
def test_a_wrong_call_runs_nothing(app, words, said):
    app.configure()
    error = app.json("call", *words, code=2)["error"]
    assert error["kind"] == "usage"
    assert said in error["message"]
    assert app.ran() == []


@pytest.mark.anyio
async def test_a_wrong_name_a_missing_argument_and_a_bare_value_run_nothing(app):
    app.configure()
    async with app.open() as client:
        with pytest.raises(UsageError, match=r"Did you mean 'add'\?"):
            await client.offers.tool("s", "ad")
        add = await client.offers.tool("s", "add")
        with pytest.raises(UsageError, match="is not KEY=VALUE"):
            typed_pairs(["1"], add.schema)
        incomplete = await client.call("s", "add", {"a": 1})
    assert incomplete.failure.kind == "usage"
    assert '"b" is a required property' in incomplete.failure.message
    assert app.ran() == []


def test_a_required_argument_with_a_default_is_left_to_the_server(app):
    shot = tool("shot", {"scale": {"type": "string", "default": "css"}}, ["scale"])
    app.configure(servers={"s": app.stub(tools=[shot])})
    assert app.call("s", "shot").text == "{}"


def test_a_tool_error_goes_to_stderr_and_fails(app):
    app.configure()
    done = app.run("call", "s", "fail", code=1)
    assert done.stdout == ""
    assert "it broke [/var/log] \\x1b[31m" in done.stderr
    assert app.json("call", "s", "fail", code=1)["isError"] is True


BLOCKS = [{"type": "text", "text": "one\x1b[0m"}, {"type": "image", "mimeType": "image/png", "data": "UE5H"}]


def printed_for(app, result, *options):
    app.configure()
    return app.run("call", "s", "give", "--args", json.dumps({"result": result}), *options).stdout


def test_a_result_with_only_structured_content_is_printed_as_json(app):
    assert printed_for(app, {"content": [], "structuredContent": {"n": 1}}) == '{"n":1}\n'


def test_text_is_piped_unchanged_and_an_image_is_saved_to_a_file(app):
    text, path = printed_for(app, {"content": BLOCKS}).splitlines()
    assert text == "one\x1b[0m"
    assert Path(path).is_relative_to(app.home)
    assert Path(path).read_bytes() == base64.b64decode("UE5H")


def test_json_output_has_every_block_as_it_came(app):
    assert json.loads(printed_for(app, {"content": BLOCKS}, "--json")) == {"content": BLOCKS, "isError": False}


def test_a_slow_reader_gets_the_whole_result(app):
    app.configure()
    process = app.spawn("call", "s", "big", "size=300000")
    select.select([process.stdout], [], [], 30)
    time.sleep(0.5)  # with the pipe full
    assert len(process.stdout.read()) == 300_000 + len("NEEDLE=7391\n")
    assert process.wait() == 0


def test_tools_are_listed_though_a_server_fails(app):
    app.configure(servers={"s": app.stub(), "bad": app.stub(die="no luck")})
    listing = app.run("tools", code=3)
    assert "s add(a: number, b: number) The add tool." in listing.stdout
    assert "no luck" in listing.stderr


def test_a_tool_is_explained_with_a_call_to_copy(app):
    app.configure()
    assert "mcphost call s add a=… b=…" in app.run("tools", "s", "add").stdout


def test_a_tool_is_found_by_what_it_does(app):
    app.configure()
    assert [found["name"] for found in app.json("tools", "s", "--search", "writing a file", "--limit", "1")] == [
        "write"
    ]


def test_servers_are_listed_with_their_state(app):
    app.configure(servers={"s": app.stub(), "bad": app.stub(die="no luck")})
    assert [(server["state"], server["tools"]) for server in app.json("servers", code=3)] == [
        ("ready", 15),
        ("failed", None),
    ]


def test_ask_prints_the_answer_alone_and_waits_for_slow_servers(app):
    servers = {"s": app.stub(), "slow": app.stub(delay=3)}
    model = app.configure([("s__add", {"a": 1, "b": 2}), ("slow__add", {"a": 3, "b": 4})], "3 and 7", servers=servers)
    done = app.run("ask", "Sum these:", "--yes", "--system", "Be brief.", input="1+2, 3+4")
    assert done.stdout == "3 and 7\n"
    assert done.stderr == ""
    first = model.requests[0]
    assert "slow__add" in tool_names(first)
    assert "\n\nBe brief.\n" in first["messages"][0]["content"]
    assert first["messages"][1]["content"] == "Sum these:\n\n1+2, 3+4"
    assert results(model.requests[1]) == ["3", "7"]


def test_ask_json_has_every_key(app):
    app.configure([("s__add", {"a": 1, "b": 2}), ("s__write", {"path": "/x"})], "Partly.")
    done = app.run("ask", "go", "--json", "--allow", "s:add", code=4)
    answer = json.loads(done.stdout)
    assert list(answer) == ["status", "answer", "error", "tool_calls", "usage", "conversation"]
    assert (answer["status"], answer["answer"], answer["error"]["kind"]) == ("denied", "Partly.", "denied")
    assert answer["tool_calls"] == [
        {"server": "s", "tool": "add", "arguments": {"a": 1, "b": 2}, "decision": "allowed", "outcome": "ok"}
        | {"result": {"content": [{"type": "text", "text": "3"}], "isError": False}, "script": None},
        {"server": "s", "tool": "write", "arguments": {"path": "/x"}, "decision": "denied", "outcome": "not_run"}
        | {"result": None, "script": None},
    ]
    assert "no terminal" in done.stderr
    assert "--allow s:write" in done.stderr
    assert app.ran() == [("add", {"a": 1, "b": 2})]


def test_ask_needs_every_server_unless_some_are_chosen(app):
    model = app.configure("Fine.", servers={"s": app.stub(), "bad": app.stub(die="no luck")})
    assert "no luck" in app.json("ask", "hi", code=3)["error"]["message"]
    assert model.requests == []
    assert app.run("ask", "hi", "--server", "s").stdout == "Fine.\n"


def test_ask_goes_on_without_an_optional_server(app):
    app.configure("Fine.", servers={"bad": app.stub({"optional": True}, die="no luck")})
    assert app.ask("hi").answer == "Fine."


def test_a_model_that_always_refuses_fails_the_command(app):
    app.configure(Refuse(429, headers={"Retry-After": "0"}), servers={})
    done = app.run("ask", "hi", code=1)
    assert done.stdout == ""
    assert "HTTP 429" in done.stderr


def test_a_silent_pipe_is_named_and_not_dropped(app):
    model = app.configure("Got it.", servers={})
    process = app.spawn("ask", "hi", stdin=subprocess.PIPE)
    assert "--no-stdin" in process.stderr.readline()
    assert process.communicate("late")[0] == "Got it.\n"
    assert model.requests[0]["messages"][-1]["content"] == "hi\n\nlate"


def test_a_command_imports_only_what_it_uses(app):
    app.configure()
    assert not loaded_by("--help") & {"mcp", "openai", "rich", "prompt_toolkit", "asyncio", "pydantic"}
    call = loaded_by("call", "s", "add", "a=1", "b=2")
    assert "mcp" in call
    assert not call & {"openai", "rich", "prompt_toolkit", "httpx"}


def test_the_example_config_loads(app):
    rules = app.json("approvals", "--config", ROOT / "config.example.toml")
    assert {rule["action"] for rule in rules} == {"allow", "ask", "deny"}

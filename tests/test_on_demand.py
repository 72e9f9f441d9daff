"""Servers start only when something needs them."""

import threading

import pytest

import mcphost
from tests.support import anthropic
from tests.support.model import Events, Model, delta, fragment, results
from tests.support.on_demand import SAVE, ask, changeable, named, remember, started
from tests.support.web import until

pytestmark = pytest.mark.anyio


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


async def test_no_later_question_is_answered_without_a_server_that_failed_to_start_first(app):
    model = app.configure("Hi.", servers={"s": app.stub(die="no database")})
    async with app.open() as client:
        for _ in range(2):
            with pytest.raises(mcphost.McphostError, match="no database"):
                await client.ask("go")
    assert model.requests == []


async def test_a_call_that_a_rule_denies_starts_no_server(app):
    app.configure([("s__sleep", {"seconds": 0})] * 2, "Sorry.", servers=named(app, "s"))
    await remember(app)
    answer = await ask(app, deny=["s:sleep"])
    assert [call.decision for call in answer.tool_calls] == ["denied", "denied"]
    assert started(app) == []

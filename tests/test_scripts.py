"""Scripts that the model writes: what they can do, how they end, and what the model is told."""

import asyncio
import signal
from pathlib import Path

import psutil
import pytest

from mcphost import Answerers, Choice
from mcphost.agent.scripts import RUN_SCRIPT, interpreter, script
from mcphost.agent.tokens import tokens
from mcphost.data import dumps
from mcphost.events import ScriptEnded
from tests.conftest import until
from tests.support.backend import ScriptedBackend
from tests.support.batch import records, run_batch
from tests.support.imports import loaded_by
from tests.support.model import results, tool_names

pytestmark = pytest.mark.anyio
WRITES = 'for n in range(3):\n    await call("s:write", {"content": str(n)})\n'


def run(code):
    return [("run_script", {"code": code})]


async def told(*codes, **options):
    """What the model gets for each script, all in one reply."""
    backend = ScriptedBackend([run(code)[0] for code in codes], "Done.")
    async with backend.client(**options) as client:
        await client.ask("go")
    return backend.texts()[2:]


async def test_a_script_gets_whole_results_and_the_model_only_what_it_prints(app):
    app.configure()
    shapes = """
five = await call("s__add", {"a": 2, "b": 3})
given = await call("s:give", {"result": {"content": [{"type": "text", "text": "hi"}], "structuredContent": {"n": 1}}})
big = await call("s:big", {"size": 2000000})
print(five, given)
len(big["text"]), big["data"], len(result(4)["text"])
"""
    backend = ScriptedBackend([("s__big", {"size": 100_000})], run(shapes), "Done.")
    async with backend.client() as client:
        answer = await client.ask("go")
    assert "id=4" in backend.texts()[2]
    assert backend.texts()[-1] == (
        "{'text': '5', 'data': 5} {'text': 'hi', 'data': {'n': 1}}\n(2000011, None, 100011)\n"
        "[3 calls. s:add: 1 ok. s:give: 1 ok. s:big: 1 ok.]"
    )
    direct, *scripted = (call.as_json()["script"] for call in answer.tool_calls)
    assert direct is None
    assert len(set(scripted) - {None}) == 1
    assert [entry["script"] for entry in app.audit()] == [direct, *scripted]
    assert backend.requests[0].tools == backend.requests[-1].tools


async def test_each_mistake_is_told_with_its_line(app):
    app.configure()
    app.write("secret.txt", "hidden")
    expected = {
        "x = (": "Line 1: x = (\nSyntaxError",
        'print("so far")\nawait call("s:fail")': 'Line 2: await call("s:fail")\nRuntimeError: s:fail: it broke',
        'print("so far")\n1 / 0': "so far\nLine 2: 1 / 0",
        "x = []\nfor _ in range(5000):\n    x = [x]\nx": "last expression cannot be shown",
        'import asyncio\n\nawait asyncio.gather(call("s:fail"))': "Line 3: await asyncio.gather",
        'await call("s:ad")': "Unknown tool 's:ad'. Did you mean",
        'await call("s:add", {"a": 1})': "Invalid arguments for s:add",
        'await call("s:add", [1])': "must be a dict",
        'call("s:write")\n1': "left out `await` for 1 call",
        "result(999)": "There is no result 999",
        f"open({str(Path('secret.txt').absolute())!r}).read()": "PermissionError",
        "import os\nos.environ": "not supported",
        "import socket": "No module named 'socket'",
        'try:\n    await call("s:fail")\nexcept RuntimeError:\n    print("went on")': "went on\n[1 call. s:fail",
        "```python\n1 + 1\n```": "2\n[0 calls.]",
    }
    for (code, part), text in zip(expected.items(), await told(*expected), strict=True):
        assert part in text, code
    assert {tool for tool, _ in app.ran()} == {"fail"}


async def test_the_error_is_told_though_the_output_and_the_list_of_calls_are_cut(app):
    app.configure()
    code = """print("a " * 200000)
for n in range(150):
    await call("s:echo", {"text": "1" * 99, "zip": "1" * 99})
1 / 0"""
    (text,) = await told(code)
    assert "… cut" in text
    assert "Line 4: 1 / 0" in text


async def test_the_model_is_told_of_a_call_that_the_user_edited(app):
    app.configure()
    answers = [Choice("edit", arguments={"content": "mine"}), Choice("script")]

    async def approve(question):
        return answers.pop(0)

    (text,) = await told(WRITES, allow=(), answerers=Answerers(approve))
    assert [arguments["content"] for _, arguments in app.ran()] == ["mine", "1", "2"]
    assert 'ok: s:write content="mine" (the user changed the arguments to these)' in text


async def test_each_limit_ends_the_script_and_cannot_be_caught(app, monkeypatch):
    app.configure()
    monkeypatch.setattr(script, "MAX_CALLS", 5)
    monkeypatch.setitem(interpreter._LIMITS, "max_feed_duration_secs", 0.5)
    expected = {
        "pass": "computed for longer than its limit",
        "x = 'a' * 2**31": "limit of 1024 MB of memory",
        "print('a' * 100000)": "printed more than its limit",
        "time.sleep(601)": "slept for longer than its limit",
        "await call('s:pid')": "limit of 5 calls",
    }
    loop = "import time\nwhile True:\n    try:\n        {}\n    except BaseException:\n        pass"
    for part, text in zip(expected.values(), await told(*map(loop.format, expected)), strict=True):
        assert part in text
    assert len(app.ran()) == 5


async def test_the_description_is_short_and_true(app):
    app.configure()
    assert tokens(dumps(RUN_SCRIPT)) < 400
    modules = RUN_SCRIPT["description"].partition("Modules: ")[2].partition(" for gather")[0].replace(" and", "")
    missing = ["io", "ast", "operator", "string", "urllib"]
    present, *absent = await told(f"import {modules}\n'all there'", *(f"import {name}" for name in missing))
    assert present.startswith("all there")
    assert all("ModuleNotFoundError" in text for text in absent)


@pytest.mark.parametrize(("tool", "why"), [("s:env", "denied"), ("s:crash", "Outcome unknown")])
async def test_a_denial_or_an_unknown_outcome_ends_the_script_for_good(app, tool, why):
    app.configure(approval={"deny": ["s:env"]})
    code = f"""
import asyncio
before, beside = call("s:write", {{"content": "before"}}), call("s:write", {{"content": "beside"}})
try:
    await asyncio.gather(before, call("{tool}"), beside)
except BaseException:
    print("caught")
finally:
    await call("s:write", {{"content": "after"}})
"""
    (text,) = await told(code)
    assert [arguments for name, arguments in app.ran() if name == "write"] == [{"content": "before"}]
    assert "caught" not in text
    assert why in text
    assert 'ok: s:write content="before"' in text


async def test_reads_overlap_and_a_write_waits_for_them(app):
    app.configure()
    reads = 'call("s:sleep", {"seconds": 0.4}), call("s:sleep", {"seconds": 0.4})'
    await told(f'import asyncio\nawait asyncio.gather({reads}, call("s:write"), {reads})')
    first, second, write, third, _ = (entry["time"] for entry in app.ledger())
    assert [tool for tool, _ in app.ran()] == ["sleep", "sleep", "write", "sleep", "sleep"]
    assert second < first + 0.4 <= write <= third


async def test_an_answer_for_one_script_holds_in_no_other_place(app):
    app.configure()
    asked = []

    async def approve(question):
        asked.append(question.choices)
        return Choice("script")

    backend = ScriptedBackend(run(WRITES), run(WRITES), [("s__write", {})], [("s__write", {})], "Done.")
    async with backend.client(allow=(), answerers=Answerers(approve)) as client:
        await client.ask("go")
    assert len(app.ran()) == 8
    assert ["script" in choices for choices in asked] == [True, True, False, False]


async def test_past_a_size_only_the_start_of_each_result_is_kept(app, monkeypatch):
    app.configure()
    monkeypatch.setattr(script, "MAX_KEPT", 15_000)
    backend = ScriptedBackend(run('[len((await call("s:big", {"size": 10000}))["text"]) for _ in "ab"]'), "Done.")
    async with backend.client() as client:
        first, second = (await client.ask("go")).tool_calls
    assert backend.texts()[-1].startswith("[10011, 10011]")
    assert len(first.text) == 10_011
    assert second.text.endswith("Only its start is kept.]")


async def test_an_endless_loop_stops_at_once_when_the_turn_is_cancelled(app):
    app.configure()
    backend = ScriptedBackend(run('await call("s:write")\nwhile True:\n    pass'), "I see.")
    async with backend.client() as client, client.chat() as chat:
        turn = asyncio.create_task(chat.ask("go"))
        while not (chat.calls and chat.calls[0].outcome == "ok"):
            await asyncio.sleep(0.05)
        turn.cancel()
        await asyncio.wait([turn], timeout=20)
        assert turn.cancelled()
        await chat.retry()
    assert "will not run again" in backend.texts()[-1]
    assert len(app.ran()) == 1


async def test_the_count_of_an_interrupted_script_includes_the_call_that_was_under_way(app):
    app.configure()
    backend = ScriptedBackend(run('await call("s:slow_write", {"seconds": 60})'))
    events = []
    async with backend.client() as client, client.chat() as chat:
        with chat.events.subscribe(events.append):
            turn = asyncio.create_task(chat.ask("go"))
            await asyncio.to_thread(until, app.ledger)
            turn.cancel()
            await asyncio.wait([turn])
    (end,) = [event for event in events if isinstance(event, ScriptEnded)]
    assert end.summary == "1 call. s:slow_write: 1 of unknown outcome"


def test_after_a_kill_the_model_learns_which_calls_finished(app):
    model = app.configure(run(WRITES + 'await call("s:slow_write", {"seconds": 60})\n' + WRITES), "I will check.")
    ask = app.spawn("ask", "go", "--yes")
    until(lambda: len(app.ledger()) == 4)
    ask.send_signal(signal.SIGKILL)
    ask.wait()
    app.run("ask", "--continue", "--yes", "Well?")
    (text,) = results(model.requests[-1])
    assert 'ok: s:write content="2"\nof unknown outcome: s:slow_write seconds=60' in text
    assert len(app.ran()) == 4


def test_a_kill_in_an_endless_loop_leaves_no_interpreter(app):
    app.configure(run('await call("s:write")\nwhile True:\n    pass'))
    ask = app.spawn("ask", "go", "--yes")
    until(app.ledger)
    (monty,) = [child for child in psutil.Process(ask.pid).children() if child.name() == "monty"]
    until(lambda: monty.cpu_times().user > 0.1)
    ask.kill()
    until(lambda: has_ended(monty))


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_retried_row_repeats_no_call_of_its_script(app):
    code = WRITES + 'print((await call("s:add", {"a": 1, "b": 2}))["text"])'
    model = app.configure(run(code), "It was denied.", run(code), "Three.")
    app.write("in.txt", "go\n")
    run_batch("in.txt", allow=["s:write"], code=4)
    run_batch("in.txt", allow=["s:*"], retry_failed=True)
    first, second = results(model.requests[-1])
    assert "try what is left again" in first
    assert second.startswith("3\n")
    assert "3 more calls had run before" in second
    assert [tool for tool, _ in app.ran()] == ["write", "write", "write", "add"]
    (record,) = records(Path("out.jsonl").read_text())
    assert record["answer"] == "Three."
    assert [script["id"] for script in record["scripts"]] == [record["tool_calls"][at]["script"] for at in (0, -1)]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_resumed_row_repeats_no_call_of_a_script_that_was_cut_off(app, number):
    app.configure(run(WRITES + "while True:\n    pass"), run(WRITES + 'await call("s:pid")'), "Done.")
    app.write("in.txt", "go\n")
    batch = app.spawn("batch", "in.txt", "-o", "out.jsonl", "--yes")
    until(lambda: len(app.ledger()) == 3)
    (monty,) = [child for child in psutil.Process(batch.pid).children() if child.name() == "monty"]
    until(lambda: monty.cpu_times().user > 0.2)
    batch.send_signal(number)
    batch.wait()
    app.run("batch", "in.txt", "-o", "out.jsonl", "--yes", "--resume")
    assert [tool for tool, _ in app.ran()] == ["write", "write", "write", "pid"]


def test_the_chat_shows_the_script_and_a_count_in_place_of_its_calls(app):
    app.configure(run(WRITES + 'await call("s:sleep", {"seconds": 1.5})\nprint("all \\x1b[2J written")'), "Done.")
    chat = app.terminal("--allow", "s:sleep")
    chat.say("go")
    chat.see("For the rest of this script: t this tool")
    chat.see("for n in range(3):")
    chat.answer("t")
    chat.see("script: 3 calls")
    chat.see("✓ script: 4 calls. s:write: 3 ok. s:sleep: 1 ok")
    chat.see(r"all \x1b[2J written")
    assert "✓ s:write" not in chat.text


@pytest.mark.parametrize(
    ("window", "settings", "is_offered"),
    [
        (32_000, {"tool_search": "on"}, True),
        (31_999, {}, False),
        (8000, {"code_mode": "on"}, True),
        (200_000, {"profiles": {"p": {"code_mode": "off"}}}, False),
        (200_000, {"servers": {}}, False),
    ],
)
def test_it_is_offered_by_the_window_unless_the_config_says_otherwise(app, monkeypatch, window, settings, is_offered):
    model = app.configure(run("6 * 7"), "Done.", provider={"context_window": window}, **settings)
    if "profiles" in settings:
        monkeypatch.setenv("MCPHOST_PROFILE", "p")
    app.write("in.txt", "go\n")
    run_batch("in.txt")
    assert ("run_script" in tool_names(model.requests[0])) == is_offered
    assert results(model.requests[1])[0].startswith("42") == is_offered


def test_a_conversation_with_no_script_never_loads_the_interpreter(app):
    app.configure([("s__add", {"a": 1, "b": 2})], "Three.")
    assert "pydantic_monty" not in loaded_by("ask", "go", "--yes")

"""What a script is given, and what it leaves for the user."""

import asyncio
import base64
import json
import random
import tracemalloc

import pytest

from tests.conftest import until
from tests.support.backend import ScriptedBackend
from tests.test_scripts import run, told

pytestmark = pytest.mark.anyio


async def data_of(texts):
    """The `data` that a script gets for each of these results."""
    encoded = [base64.b64encode(text.encode()) for text in texts]  # the interpreter refuses so deep a script
    code = f"""
import base64, json
chr = dict = float = int = len = list = range = re = str = "names that a script may take for itself"
for text in {encoded}:
    block = {{"type": "text", "text": base64.b64decode(text).decode()}}
    print(json.dumps((await call("s:give", {{"result": {{"content": [block]}}}}))["data"]))
"""
    async with ScriptedBackend(run(code), "Done.").client() as client:
        (script,) = (await client.ask("go")).scripts
    assert script.error is None
    return [json.loads(line) for line in script.output.splitlines()]


async def test_data_is_also_read_from_a_python_literal(app, recwarn):
    app.configure()
    rows = [{"id": 1, "note": "it's late", "x": None, "paid": True}]
    expected = {
        f"\n{rows}\n": rows,
        "{'pair': (1, -2.5)}": {"pair": [1, -2.5]},
        r"['\d']": [r"\d"],
        "'no list'": None,
        "[INFO] started": None,
        "[len('a')]": None,
        "[b'bytes']": None,
        "{[]: 1}": None,
        "[" * 5000: None,
        "[" + "-" * 10_000 + "1]": None,
        "[(1), (1,), (), 'a' 'b', u'c', 0x10, 1e-05,]": [1, [1], [], "ab", "c", 16, 1e-05],
        "{1: 'a', None: 'b'}": {"1": "a", "null": "b"},
        "{1, 2}": None,
        "{'a': }": None,
        "['a': 1]": None,
        "[1 2]": None,
        "[1,,2]": None,
        "[(1]]": None,
        "[1] [2]": None,
        "['open]": None,
        r"['open\']": None,
        '["""say "" twice"""]': None,
        "[u'''a' 'b''']": None,
        "[-inf]": None,
        "[1e999, None]": None,
    }
    assert await data_of(expected) == list(expected.values())
    assert not [warning for warning in recwarn if "escape" in str(warning.message)]


async def test_whatever_python_prints_is_read_back(app):
    app.configure()
    chance = random.Random(7)

    def value(depth):
        text = "".join(chance.choices("ab'\"\\\n\t\x00\x7f\xa0é\u2028😀\U000e0001[](){},: ", k=chance.randrange(6)))
        if depth == 0:
            return chance.choice([text, None, True, False, chance.randint(-(10**20), 10**20), chance.random() ** -9])
        items = [value(chance.randrange(depth)) for _ in range(chance.randrange(4))]
        return chance.choice([items, tuple(items), {f"{text}{n}": item for n, item in enumerate(items)}])

    values = [[None, value(4), value(4)] for _ in range(40)]
    assert await data_of(map(repr, values)) == json.loads(json.dumps(values))


async def test_a_long_literal_costs_the_host_little_memory(app):
    app.configure()
    await data_of(["[None]"])  # which loads all that a script needs
    code = """
block = {"type": "text", "text": str([None] * 20_000)}
len((await call("s:give", {"result": {"content": [block]}}))["data"])
"""
    tracemalloc.start()
    (text,) = await told(code)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert text.startswith("20000")
    assert peak < 8_000_000


async def test_a_literal_that_is_too_long_or_full_of_open_quotes_gives_no_data(app):
    app.configure()
    code = r"""
for text in [str(["a" * 1_000_000]), "[" + "\\'" * 490_000]:
    print((await call("s:give", {"result": {"content": [{"type": "text", "text": text}]}}))["data"])
"""
    (text,) = await told(code)
    assert text.startswith("None\nNone\n")


def test_the_caller_of_ask_hears_of_a_script_that_failed(app):
    code = 'await call("s:pid")\nprint("so far")\nprint(1 / 0)'
    app.configure(run(code), "Sorry.")
    done = app.run("ask", "go", "--yes", "--json")
    assert "failed. Line 3: print(1 / 0)\nZeroDivisionError" in done.stderr
    answer = json.loads(done.stdout)
    (script,) = answer["scripts"]
    assert "ZeroDivisionError" in script.pop("error")
    assert script == {"id": answer["tool_calls"][0]["script"], "code": code, "output": "so far\n"}


async def test_an_answer_holds_only_the_scripts_of_its_turn(app):
    app.configure()
    backend = ScriptedBackend(run("1"), "One.", run("2"), "Two.", "Three.")
    async with backend.client() as client, client.chat() as chat:
        await chat.ask("one")
        await chat.undo()
        second = await chat.ask("two")
        third = await chat.ask("three")
    assert [script.output for script in second.scripts] == ["2"]
    assert "scripts" not in third.as_json()


async def test_a_resumed_chat_has_its_scripts_however_they_ended(app):
    app.configure()
    wrapped = [("call_tool", {"name": "run_script", "arguments": {"code": "print(1)\n1 / 0"}})]
    slow = 'print("so far")\nawait call("s:slow_write", {"seconds": 60})'
    backend = ScriptedBackend(run("print('one')"), wrapped, run(slow))
    async with backend.client() as client:
        async with client.chat() as chat:
            turn = asyncio.create_task(chat.ask("go"))
            await asyncio.to_thread(until, app.ledger)
            turn.cancel()
            await asyncio.wait([turn])
        async with client.chat(resume=chat.id) as resumed:
            assert resumed.scripts == chat.scripts
    assert [script.code for script in resumed.scripts] == ["print('one')", "print(1)\n1 / 0", slow]
    assert [script.output for script in resumed.scripts] == ["one\n", "1\n", "so far\n"]
    assert resumed.scripts[-1].error == "The script was interrupted."


def test_a_script_that_a_kill_cut_off_is_the_last_one_after_a_resume(app):
    slow = 'await call("s:slow_write", {"seconds": 60})'
    app.configure(run("print('one')"), run(slow))
    ask = app.spawn("ask", "go", "--yes")
    until(app.ledger)
    ask.kill()
    ask.wait()
    (entry,) = app.audit()
    done = app.run("--resume", entry["conversation"], input="/last script\n")
    assert "cut off, and its output is lost" in done.stdout
    assert slow in app.run("history", "show", entry["conversation"]).stdout


def test_an_export_has_each_script_with_what_it_printed_and_why_it_failed(app):
    plain = 'await call("s:pid")\nprint("one")'
    failing = "print('```')\n1 / 0"
    wrapped = [("call_tool", {"name": "run_script", "arguments": {"code": failing}})]
    app.configure(run(plain), wrapped, run("pass"), "Done.")
    conversation = app.json("ask", "go", "--yes")["conversation"]

    shown = app.run("history", "show", conversation).stdout
    assert f"### Script\n\n```python\n{plain}\n```\n\n### Call s:pid" in shown
    assert "### Script output\n\n```\none\n```\n\n### Script\n" in shown
    assert "### Script output\n\n````\n```\n````\n\nIt failed:" in shown
    assert "### Script output\n\n(none)\n" in shown

    messages = app.json("history", "export", conversation)["messages"]
    (call,) = [message for message in messages if message["role"] == "tool"]
    starts = [message for message in messages if message["role"] == "script"]
    ends = [message for message in messages if message["role"] == "script_output"]
    assert [start["code"] for start in starts] == [plain, failing, "pass"]
    assert starts[0]["id"] == call["script"]
    assert ends[0] == {"role": "script_output", "id": call["script"], "output": "one\n", "error": None}
    assert "ZeroDivisionError" in ends[1]["error"]


def test_last_shows_the_output_that_the_chat_cut(app):
    app.configure(run('for n in range(6):\n    print("row", n)'), "Done.")
    chat = app.terminal()
    chat.say("go")
    chat.see("3 more lines (see /last script)")
    chat.idle()
    chat.say("/last script")
    chat.see("row 5")

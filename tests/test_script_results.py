"""What a script is given, and what it leaves for the user."""

import base64
import json

import pytest

from mcphost.agent.scripts import literals
from tests.support.backend import ScriptedBackend
from tests.test_scripts import run, told

pytestmark = pytest.mark.anyio


async def test_data_is_also_read_from_a_python_literal(app, monkeypatch, recwarn):
    app.configure()
    monkeypatch.setattr(literals, "MAX_LENGTH", 20_000)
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
        str(["a" * 20_000]): None,
    }
    encoded = [base64.b64encode(text.encode()) for text in expected]  # the interpreter refuses so deep a script
    code = f"""
import base64
for text in {encoded}:
    block = {{"type": "text", "text": base64.b64decode(text).decode()}}
    print((await call("s:give", {{"result": {{"content": [block]}}}}))["data"])
"""
    (text,) = await told(code)
    assert text.splitlines()[:-1] == [str(data) for data in expected.values()]
    assert not [warning for warning in recwarn if "escape" in str(warning.message)]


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


def test_last_shows_the_output_that_the_chat_cut(app):
    app.configure(run('for n in range(6):\n    print("row", n)'), "Done.")
    chat = app.terminal()
    chat.say("go")
    chat.see("3 more lines (see /last script)")
    chat.idle()
    chat.say("/last script")
    chat.see("row 5")

"""Saved conversations: continuing, surviving a kill, listing, exporting and deleting."""

import asyncio
import json
import random
import sqlite3
import time
from contextlib import closing

import pytest

from tests.support.model import results
from tests.support.web import until


def test_continue_keeps_the_model_and_the_folder(app):
    model = app.configure("Teal.", "You said teal.", servers={})
    first = app.json("ask", "A colour?", "--model", "mock/first")
    app.run("ask", "Which?", "--continue")
    assert [m["content"] for m in model.requests[1]["messages"][1:]] == ["A colour?", "Teal.", "Which?"]
    app.run("ask", "And?", "--resume", first["conversation"], "--model", "mock/second")
    assert [body["model"] for body in model.requests] == ["first", "first", "second"]
    assert "no earlier `chat`" in app.run("chat", "--continue", code=2).stderr


def test_after_a_kill_the_call_in_flight_is_named_and_not_repeated(app):
    slow = ("s__slow_write", {"seconds": 60})
    model = app.configure(
        [("s__add", {"a": 1, "b": 2})],
        [slow, ("s__write", {})],
        [("s__slow_write", {"seconds": 60.0})],
        "I will check.",
    )
    chat = app.terminal("--yes")
    chat.say("go")
    until(lambda: chat.pump() and len(app.ledger()) == 2)
    chat.child.kill(9)
    done = app.run("chat", "--continue", "--yes", input="go on\n", code=4)
    assert "s:slow_write was under way" in done.stderr
    assert done.stdout == "I will check.\n"
    assert [text.split(".")[0] for text in results(model.requests[-1])] == [
        "3",
        "Outcome unknown",
        "Not run",
        "Not run",
    ]
    assert [name for name, _ in app.ran()] == ["add", "slow_write"]


@pytest.mark.parametrize("seed", range(3))
def test_a_kill_at_any_point_loses_no_finished_step(app, seed):
    def count_on(body):
        if body["messages"][-1]["content"] == "stop":
            return "Stopped."
        return [("s__slow_write", {"seconds": 0.01, "path": str(len(results(body)))})]

    async def resume_the_last(client):
        (saved,) = client.history.search()
        answer = await client.ask("stop", resume=saved.id)
        assert answer.status == "ok"

    model = app.configure(count_on)
    process = app.spawn("ask", "go", "--yes", "--max-steps", "5000")
    until(app.ledger)
    time.sleep(random.Random(seed).uniform(0, 0.3))
    process.kill()
    process.wait()
    seen = results(model.requests[-1])
    app.use(resume_the_last)
    told = results(model.requests[-1])
    ran = app.ran()
    assert told[: len(seen)] == seen
    assert told.count("done") <= len(ran)
    assert len(ran) <= sum(not text.startswith("Not run") for text in told)
    assert len(ran) == len({arguments["path"] for _, arguments in ran})


def test_two_chats_share_the_store(app):
    def call_then_answer(body):
        if body["messages"][-1]["role"] == "user":
            return [("s__pid", {})]
        return "Done."

    app.configure(call_then_answer)
    chats = [
        app.spawn("--yes", stdin=app.stack.enter_context(app.write(name, f"{name}\n" * 30).open())) for name in "ab"
    ]
    for chat in chats:
        assert chat.communicate()[0] == "Done.\n" * 30
        assert chat.returncode == 0
    assert len(app.json("history")) == 2
    assert len(app.audit()) == 60


@pytest.fixture
def pastry(app):
    """The id of a saved conversation. The model is ready to have it again."""

    async def ask():
        async with app.open(allow=["s:*"]) as client:
            return await client.ask("What pastry?")

    script = [[("s__echo", {"text": "private-words"})], "Éclairs."]
    app.configure(*script, *script)
    return asyncio.run(ask()).conversation


def test_history_is_searched_in_any_case(app, pastry):
    assert [entry["id"] for entry in app.json("history", "search", "éCLAIRS", "pastry")] == [pastry]


def test_a_conversation_is_shown_and_exported_with_its_calls(app, pastry):
    assert "### Call s:echo (allowed, ok)" in app.run("history", "show", pastry).stdout
    assert "### Call s:echo" in app.run("history", "export", pastry, "-o", "-").stdout
    app.run("history", "export", pastry, "-o", "out.json")
    assert json.loads((app.folder / "out.json").read_text())["messages"][2]["arguments"] == {"text": "private-words"}


def test_a_deleted_or_unsaved_conversation_leaves_only_the_fact_of_its_calls(app, pastry):
    assert app.json("ask", "Off the record", "--yes", "--no-save")["conversation"] is None
    assert app.json("history", "search", "record") == []
    app.run("history", "delete", pastry)
    assert app.json("history") == []
    assert [(entry["tool"], entry["arguments"]) for entry in app.audit()] == [("echo", None)] * 2
    assert not any(b"private-words" in path.read_bytes() for path in app.home.rglob("*") if path.is_file())


@pytest.mark.anyio
async def test_a_damaged_step_costs_only_itself(app):
    model = app.configure([("s__pid", {})], "One.", "Two.")
    async with app.open(allow=["s:*"]) as client:
        id = (await client.ask("first")).conversation
        with closing(sqlite3.connect(app.home / "mcphost.db")) as db, db:
            db.execute("UPDATE steps SET step = x'00' WHERE position = 3")
        assert (await client.ask("second", resume=id)).answer == "Two."
    assert "One." in json.dumps(model.requests[-1])


def test_a_store_of_a_newer_version_is_left_alone(app):
    with closing(sqlite3.connect(app.home / "mcphost.db")) as db:
        db.execute("PRAGMA user_version = 999")
    assert "newer mcphost" in app.run("history", code=1).stderr

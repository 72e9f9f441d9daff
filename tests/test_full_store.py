"""While the store cannot be written nothing is sent, and nothing that was typed, paid for or learnt is dropped."""

import sqlite3
import threading
from contextlib import closing

import pytest

from mcphost.errors import StoreError
from mcphost.steps import ToolResult
from tests.support.backend import ScriptedBackend

pytestmark = pytest.mark.anyio

WRITE = ("s__write", {"path": "a"})
SCRIPT = ("run_script", {"code": 'await call("s:write", {"path": "a"})\nawait call("s:write", {"path": "b"})'})


def change_store(app, sql):
    with closing(sqlite3.connect(app.home / "mcphost.db")) as db:
        db.executescript(sql)


def fill_store(app, when="true"):
    """No step can be saved while `when` holds."""
    fails = "SELECT abs(-9223372036854775808)"
    change_store(app, f"CREATE TRIGGER full BEFORE INSERT ON steps WHEN {when} BEGIN {fails}; END")


def fill_store_once_a_call_has_left(app):
    fill_store(app, when="""(SELECT count(*) FROM steps WHERE CAST(step AS TEXT) LIKE '%"sending"%')""")


def make_room(app):
    change_store(app, "DROP TRIGGER full")


def filling(app, reply):
    def fill_and_reply(request):
        fill_store(app)
        return reply

    return fill_and_reply


@pytest.mark.parametrize(
    ("reply", "schema", "expected"),
    [("Paris.", None, "Paris."), ("[1]", {"type": "array"}, [1]), ("1", {"type": "array"}, None)],
)
async def test_a_reply_that_cannot_be_saved_is_reported_with_its_usage(app, reply, schema, expected):
    app.configure(servers={})
    async with ScriptedBackend(filling(app, reply)).client() as client:
        answer = await client.ask("go", schema=schema)
    assert answer.answer == expected
    assert answer.usage.input_tokens == 10
    assert answer.error.kind == "store"


async def test_no_call_of_a_reply_that_cannot_be_saved_is_sent(app):
    app.configure()
    async with ScriptedBackend(filling(app, [WRITE])).client() as client:
        answer = await client.ask("go")
    assert answer.usage.input_tokens == 10
    assert app.ran() == []


@pytest.mark.parametrize("requests", [[WRITE, ("s__write", {"path": "b"})], [SCRIPT]])
async def test_a_result_that_cannot_be_saved_stays_known_and_is_saved_once_there_is_room(app, requests):
    app.configure(code_mode="on")
    backend = ScriptedBackend(requests, "Done.")
    async with backend.client() as client:
        async with client.chat() as chat:
            fill_store_once_a_call_has_left(app)
            answer = await chat.ask("go")
            assert [call.outcome for call in answer.tool_calls] == ["ok"]
            assert answer.error.kind == "store"
            with pytest.raises(StoreError):
                await chat.retry()
            make_room(app)
            assert (await chat.retry()).answer == "Done."
        async with client.chat(chat.id) as resumed:
            assert list(map(type, resumed.steps)) == list(map(type, chat.steps))
            assert resumed.calls[0].outcome == "ok"
    assert "may or may not" not in " ".join(backend.texts())
    assert app.ran() == [("write", {"path": "a"})]


async def test_closing_a_chat_saves_what_had_no_room_before(app):
    app.configure()
    async with ScriptedBackend([WRITE]).client() as client:
        async with client.chat() as chat:
            fill_store_once_a_call_has_left(app)
            await chat.ask("go")
            make_room(app)
        async with client.chat(chat.id) as resumed:
            assert isinstance(resumed.steps[-1], ToolResult)


async def test_a_chat_with_unsaved_steps_may_be_closed_after_its_client(app):
    app.configure(servers={})
    async with ScriptedBackend(filling(app, "Paris.")).client() as client:
        chat = client.chat()
        await chat.ask("go")
    chat.close()


def test_messages_that_cannot_be_saved_return_to_the_input(app):
    may_answer = threading.Event()

    def held(body):
        may_answer.wait(30)
        return "First."

    model = app.configure(held, "Second.", servers={})
    chat = app.terminal()
    chat.say("go")
    chat.wait(lambda: model.requests)
    chat.keys("one\rtwo\r")
    chat.see("queued: two")
    fill_store(app)
    may_answer.set()
    chat.see("The message was not sent.")
    chat.wait(lambda: chat.line == "  two")
    make_room(app)
    chat.enter("")
    chat.see("Second.")
    assert [message["content"] for message in model.requests[1]["messages"][-2:]] == ["First.", "one\ntwo"]

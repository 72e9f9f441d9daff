"""A `Chat` owns its conversation: its grants, its events, its queue and its lock."""

import asyncio
import signal
import subprocess
import sys

import pytest

from mcphost import Answerers, Choice, McphostError, Usage
from mcphost.events import CallEnded, CallStarted, MessageTaken, ServerStarted, TurnEnded, TurnStarted, UsageReported
from tests.support.backend import ScriptedBackend
from tests.support.model import results
from tests.support.web import until

pytestmark = pytest.mark.anyio
WRITE = [("s__write", {})]


async def until_a_call_arrives(app, number=1):
    async with asyncio.timeout(20):
        while len(app.ledger()) < number:
            await asyncio.sleep(0.02)


async def test_a_grant_for_one_chat_does_not_reach_another(app):
    asked = []

    async def approve(question):
        asked.append(question.tool.label)
        return Choice("chat")

    app.configure()
    backend = ScriptedBackend(*[WRITE, "Done."] * 3)
    async with backend.client(allow=(), answerers=Answerers(approve)) as client, client.chat() as chat:
        await chat.ask("one")
        await chat.ask("two")
        assert len(asked) == 1
        await client.ask("unrelated")
        assert len(asked) == 2


async def test_every_subscriber_gets_the_events_of_a_turn_and_they_never_change(app):
    app.configure()
    first, second = [], []
    async with ScriptedBackend(WRITE, "Done.").client() as client, client.chat() as chat:
        with chat.events.subscribe(first.append), chat.events.subscribe(second.append):
            answer = await chat.ask("go")
    kinds = (ServerStarted, TurnStarted, UsageReported, CallStarted, CallEnded, UsageReported, TurnEnded)
    told = [event for event in first if isinstance(event, kinds)]
    started, ended = told[3].call, told[4].call
    assert first == second
    assert tuple(map(type, told)) == kinds
    assert (started.outcome, ended.outcome) == ("unknown", "ok")
    assert started.id == ended.id == answer.tool_calls[0].id
    assert answer.usage == chat.usage == Usage(20, 2)
    with pytest.raises(AttributeError):
        started.outcome = "ok"


async def test_a_message_sent_in_mid_turn_reaches_the_model_at_its_next_step(app):
    def change_my_mind(request):
        chat.queue("never mind this one")
        assert [message.text for message in chat.take_back()] == ["never mind this one"]
        chat.queue("use blue")
        return WRITE

    def add_one_more(request):
        chat.queue("and round")
        return "Blue it is."

    app.configure()
    backend, events = ScriptedBackend(change_my_mind, add_one_more, "Blue and round."), []
    async with backend.client(on_event=events.append) as client, client.chat() as chat:
        answer = await chat.ask("paint it")
    assert backend.texts() == ["paint it", "", "{}", "use blue", "Blue it is.", "and round"]
    assert [event.text for event in events if isinstance(event, MessageTaken)] == ["use blue", "and round"]
    assert answer.answer == "Blue and round."
    assert len(answer.tool_calls) == 1


async def test_a_chat_takes_one_question_at_a_time(app):
    async def interrupt(request):
        with pytest.raises(McphostError, match="middle of a turn"):
            await chat.ask("me too")
        return "One."

    app.configure()
    async with ScriptedBackend(interrupt).client() as client, client.chat() as chat:
        assert (await chat.ask("first")).answer == "One."


def test_a_conversation_has_one_writer(app):
    model = app.configure([("s__slow_write", {"seconds": 3})], "First.", "Second.")
    first = app.spawn("ask", "go", "--yes")
    until(app.ledger)
    (id,) = (saved["id"] for saved in app.json("history"))
    first.send_signal(signal.SIGSTOP)
    assert "open in another chat" in app.run("ask", "me too", "--continue", code=2).stderr
    assert "is open in a chat" in app.run("history", "delete", id, code=2).stderr
    assert id in app.run("history", "delete", "--all", code=2).stderr
    first.send_signal(signal.SIGCONT)
    assert first.communicate()[0] == "First.\n"
    app.run("ask", "now me", "--continue")
    assert results(model.requests[-1]) == ["done"]


def test_the_library_changes_nothing_of_its_callers(app):
    program = """
import asyncio, csv, gc, pydantic, mcphost
def settings():
    class Mine(pydantic.BaseModel):
        n: int
    return dict(Mine.model_config), csv.field_size_limit(), gc.get_threshold()
async def main():
    before = settings()
    async with mcphost.open_host() as host:
        call = asyncio.create_task(host.call("s", "pid"))
        while not call.done():
            assert settings() == before
            await asyncio.sleep(0.005)
        async with host.batch("rows.csv", output="out.csv", resume=True) as batch:
            assert (await batch.run()).ok == 1
    assert settings() == before
asyncio.run(main())
"""
    app.configure()
    app.write("rows.csv", "server,tool\ns,pid\n")
    subprocess.run([sys.executable, "-c", program], check=True)

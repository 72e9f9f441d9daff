"""A call that is cut off before it leaves stays unsent, and is reported so."""

import asyncio

import psutil
import pytest

from mcphost import Answerers
from mcphost.agent.scripts.interpreter import DIED
from mcphost.events import CallEnded, CallStarted
from tests.conftest import until
from tests.support.backend import ScriptedBackend
from tests.support.remote import serve

pytestmark = pytest.mark.anyio


def script(code):
    return ScriptedBackend([("run_script", {"code": code})], "Done.")


def kill_the_interpreter():
    (monty,) = [child for child in psutil.Process().children() if child.name() == "monty"]
    monty.kill()
    # Its first thread shows as a zombie while the others still run, and it has not exited until they have.
    until(lambda: monty.status() == psutil.STATUS_ZOMBIE and monty.num_threads() == 1)


async def test_no_call_starts_once_the_interpreter_has_died(app):
    app.configure()
    backend = script('import asyncio\nawait asyncio.gather(*[call("s:write", {"content": c}) for c in "abc"])')

    def kill_at_the_first_call(event):
        if isinstance(event, CallEnded) and event.call.arguments == {"content": "a"}:
            kill_the_interpreter()

    async with backend.client() as client, client.chat() as chat:
        with chat.events.subscribe(kill_at_the_first_call):
            await chat.ask("go")
    assert len(app.ran()) == 1
    assert f'ok: s:write content="a"\n{DIED}' in backend.texts()[-1]


async def test_a_question_is_withdrawn_when_the_interpreter_dies(app):
    app.configure()
    backend = script('await call("s:write")')

    async def never_answer(question):
        kill_the_interpreter()
        await asyncio.Event().wait()

    async with backend.client(allow=(), answerers=Answerers(approve=never_answer)) as client:
        await asyncio.wait_for(client.ask("go"), 20)
    assert not app.ran()
    assert DIED in backend.texts()[-1]


async def test_a_call_that_is_interrupted_just_before_it_leaves_is_not_run(app):
    app.configure()
    backend = ScriptedBackend([("s__write", {})], "Done.")

    def interrupt(event):
        if isinstance(event, CallStarted):
            asyncio.current_task().cancel()

    async with backend.client() as client, client.chat() as chat:
        with chat.events.subscribe(interrupt):
            await asyncio.wait([asyncio.create_task(chat.ask("go"))])
        await chat.ask("Well?")
    assert not app.ran()
    assert [entry["outcome"] for entry in app.audit()] == ["not_run"]
    assert "may or may not" not in str(backend.texts())


@pytest.mark.parametrize("wait", ["0.1", "500"])
async def test_a_script_that_fails_beside_a_call_that_gets_a_429_sends_nothing_more(app, wait):
    remote = serve(app)
    tries = []

    def refuse_once_the_script_has_failed(request, method):
        if method != "tools/call" or tries:
            return False
        tries.append(method)
        until(lambda: not [child for child in psutil.Process().children() if child.name() == "monty"])
        request.reply("slow down", 429, {"Retry-After": wait})
        return True

    remote.intercept = refuse_once_the_script_has_failed
    app.configure(servers={"s": {"url": remote.url}})
    code = """
import asyncio
async def fail():
    await asyncio.sleep(0.5)
    1 / 0
await asyncio.gather(call("s:write"), fail())
"""
    backend = script(code)
    async with backend.client() as client:
        await client.servers.warm_up()
        await asyncio.wait_for(client.ask("go"), 15)
    assert "ZeroDivisionError" in backend.texts()[-1]
    assert [entry["outcome"] for entry in app.audit()] == ["not_run"]
    assert not app.ran()


async def test_a_call_does_not_leave_if_its_script_ends_at_the_last_moment(app):
    app.configure()
    backend = script('await call("s:write")')

    def kill_before_it_leaves(event):
        if isinstance(event, CallStarted):
            kill_the_interpreter()

    async with backend.client() as client, client.chat() as chat:
        with chat.events.subscribe(kill_before_it_leaves):
            await chat.ask("go")
    assert not app.ran()
    assert [entry["outcome"] for entry in app.audit()] == ["not_run"]

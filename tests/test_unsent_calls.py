"""A call that is cut off before it leaves stays unsent, and is reported so."""

import asyncio

import psutil
import pytest

from mcphost import Answerers
from mcphost.agent.scripts.interpreter import DIED
from mcphost.events import CallStarted
from tests.conftest import until
from tests.support.backend import ScriptedBackend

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
        if isinstance(event, CallStarted) and event.call.arguments == {"content": "a"}:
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

"""A tool that runs as a task is waited for, cancelled and taken up again, and never run twice."""

import asyncio
import json
import signal
from pathlib import Path

import pytest

from mcphost import Answerers, Client
from mcphost.events import CallProgress
from tests.support.backend import ScriptedBackend
from tests.support.batch import jsonl, records, run_batch
from tests.support.tasks import task_server
from tests.support.web import until

JOB = ("s__job", {})
FORM = {"type": "object", "properties": {"name": {"type": "string"}}}
WHO = {"method": "elicitation/create", "params": {"message": "Who?", "requestedSchema": FORM}}


def cut_off_while_waiting(app, number, *words):
    process = app.spawn(*words)
    until(lambda: app.ledger("polled"))
    process.send_signal(number)
    process.wait()
    return process


async def task_under_way(app, work):
    waiting = asyncio.create_task(work)
    await asyncio.to_thread(until, lambda: app.ledger("polled"))
    return waiting


@pytest.mark.anyio
@pytest.mark.parametrize("legacy", [False, True])
async def test_a_task_shows_its_progress_and_outlives_its_connection(app, legacy):
    app.configure(servers={"s": task_server(app, legacy=legacy)})

    def finish_once_progress_shows(event):
        if isinstance(event, CallProgress) and event.message == "Rendering":
            app.write("finish", "")

    async with Client(on_event=finish_once_progress_shows) as client:
        call = await client.call("s", "job", {"crash": True})
    assert (call.outcome, call.text) == ("ok", '"rendered"')
    assert len(app.ran()) == 1


@pytest.mark.anyio
async def test_each_end_of_a_task_is_told_as_it_is(app):
    app.configure(servers={"s": task_server(app)})
    failed = {"code": -32603, "message": "No room", "data": {"free": 0}}
    ends = [
        ({"status": "failed", "error": failed}, "error", 'No room (code -32603). Details: {"free"'),
        ({"status": "completed", "result": {"content": [], "isError": True}}, "error", "gave no reason"),
        ({"status": "completed"}, "unknown", "gave no result"),
        ({"status": "cancelled", "statusMessage": "By an admin"}, "unknown", "By an admin"),
        ({"status": "dreaming"}, "unknown", "cannot be read"),
    ]
    async with app.open() as client:
        for end, outcome, words in ends:
            call = await client.call("s", "job", {"end": end})
            assert call.outcome == outcome
            assert words in call.failure.message
        forgotten = await client.call("s", "job", {"forget": True})
    assert forgotten.outcome == "unknown"
    assert "Task not found" in forgotten.error.message


@pytest.mark.anyio
async def test_a_task_asks_each_question_once(app):
    app.configure(servers={"s": task_server(app, {"roots": [str(app.folder)]})})
    app.write("finish", "")
    asked = []

    async def elicit(server, params):
        asked.append(params["message"])
        return {"action": "accept", "content": {"name": "Ada"}}

    async with Client(answerers=Answerers(elicit=elicit)) as client:
        call = await client.call("s", "job", {"questions": {"who": WHO, "where": {"method": "roots/list"}}})
    assert asked == ["Who?"]
    assert json.loads(call.text) == {
        "who": {"action": "accept", "content": {"name": "Ada"}},
        "where": {"roots": [{"uri": app.folder.as_uri()}]},
    }


@pytest.mark.anyio
async def test_a_task_without_progress_is_cancelled_at_the_timeout(app):
    app.configure(servers={"s": task_server(app, {"timeout": 0.5})})
    async with app.open() as client:
        call = await client.call("s", "job")
    assert "timed out" in call.error.message
    assert app.ledger("cancelled")


@pytest.mark.anyio
async def test_closing_the_client_ends_the_wait_and_restarts_no_server(app):
    app.configure(servers={"s": task_server(app)})
    async with app.open() as client:
        waiting = await task_under_way(app, client.call("s", "job"))
    assert "was stopped before its task ended" in (await waiting).error.message


@pytest.mark.anyio
async def test_after_a_cancelled_task_the_next_question_does_not_wait_for_it(app):
    app.configure(servers={"s": task_server(app, ignores_cancel=True)})
    backend = ScriptedBackend([JOB], "Fine.")
    async with backend.client() as client, client.chat() as chat:
        turn = await task_under_way(app, chat.ask("Render"))
        turn.cancel()
        await asyncio.wait([turn])
        assert app.ledger("cancelled")
        assert (await chat.ask("Never mind")).answer == "Fine."


def test_ctrl_c_cancels_the_task_of_a_kept_server(app):
    app.configure(servers={"s": task_server(app, {"keep_alive": 60})})
    app.stack.callback(app.run, "stop", "s")
    process = cut_off_while_waiting(app, signal.SIGINT, "call", "s", "job")
    assert process.returncode == 130
    assert app.ledger("cancelled")


def test_a_resumed_conversation_fetches_the_result(app):
    model = app.configure([JOB], "Done.", servers={"s": task_server(app)})
    cut_off_while_waiting(app, signal.SIGKILL, "ask", "--yes", "Render")
    app.write("finish", "")
    app.run("ask", "--continue", "Well?")
    assert '"rendered"' in [message["content"] for message in model.requests[-1]["messages"]]
    assert len(app.ran()) == 1
    assert [entry["outcome"] for entry in app.audit()] == ["ok"]


def test_a_server_that_has_taken_the_name_is_not_shown_the_task(app):
    app.configure([JOB], servers={"s": task_server(app)})
    cut_off_while_waiting(app, signal.SIGKILL, "ask", "--yes", "Render")
    app.write("finish", "")
    model = app.configure("Done.", servers={"s": task_server(app, another=True)})
    app.ask("Well?", resume=app.json("history")[0]["id"])
    assert "has changed since the task began" in json.dumps(model.requests[-1])


@pytest.mark.parametrize(
    ("row", "number"),
    [({"server": "s", "tool": "job", "args": {}}, signal.SIGKILL), ({"prompt": "Render"}, signal.SIGINT)],
)
def test_a_resumed_batch_fetches_the_result(app, row, number):
    app.configure([JOB], "Done.", servers={"s": task_server(app, ignores_cancel=True)})
    app.write("in.jsonl", jsonl([row]))
    batch = ["batch", "in.jsonl", "-o", "out.jsonl", "--yes"]
    cut_off_while_waiting(app, number, *batch)
    app.write("finish", "")
    run_batch("in.jsonl", resume=True, allow=["*:*"])
    (record,) = records(Path("out.jsonl").read_text())
    assert [call["outcome"] for call in record["tool_calls"]] == ["ok"]
    assert len(app.ran()) == 1

"""What a server needs of the host: patience, a person, and that its errors are passed on whole."""

import pytest

from mcphost import Answerers, Client
from mcphost.servers import input_rounds
from tests.support.tasks import task_server


async def accept(server, params):
    return {"action": "accept"}


@pytest.mark.anyio
async def test_a_page_is_asked_for_once_however_long_the_person_needs(app, monkeypatch):
    monkeypatch.setattr(input_rounds, "_WAITING_PAUSE", 0)
    app.configure(servers={"s": task_server(app)})
    asked = []

    async def elicit(server, params):
        asked.append(params["url"])
        return {"action": "accept"}

    async with Client(answerers=Answerers(elicit=elicit)) as client:
        assert (await client.call("s", "pay", {"rounds": 30, "asks_again": True})).outcome == "ok"
        assert (await client.call("s", "pay", {"rounds": 11})).outcome == "ok"
    assert len(asked) == 2


@pytest.mark.anyio
async def test_a_server_that_takes_no_refusal_is_given_up_on(app):
    app.configure(servers={"s": task_server(app)})
    async with app.open() as client:
        call = await client.call("s", "pay", {"rounds": 30, "asks_again": True})
    assert "asked for input 10 times" in call.error.message


def test_the_call_goes_on_when_the_person_has_finished_in_the_browser(app):
    app.configure(servers={"s": task_server(app)})
    call = app.terminal("call", "s", "pay", "--args", '{"rounds": 0}')
    call.answer("y", "Open 127.0.0.1")
    call.answer("", "Press Enter when you have finished")
    call.see('"paid"')
    assert call.finish() == 0


@pytest.mark.anyio
@pytest.mark.parametrize("options", [{}, {"legacy": True}, {"entry": {"keep_alive": 60}}])
async def test_only_what_somebody_can_answer_is_declared(app, options):
    app.configure(servers={"s": task_server(app, **options)})
    if "entry" in options:
        app.stack.callback(app.run, "stop", "s")
    async with Client() as client:
        assert (await client.call("s", "declared")).text == "[]"
    async with Client(answerers=Answerers(elicit=accept)) as client:
        assert (await client.call("s", "declared")).text == '["elicitation"]'


@pytest.mark.anyio
async def test_the_data_of_an_error_is_passed_on_once(app):
    app.configure(servers={"s": task_server(app)})
    refusals = [
        {"code": -32602, "message": "Bad zone", "data": {"valid": ["Oslo"]}},
        {"code": -32602, "message": "Oslo is no zone", "data": "Oslo"},
        {"code": -32042, "message": "Log in", "data": {"elicitations": [{"url": "http://127.0.0.1:1/Oslo"}]}},
    ]
    async with app.open() as client:
        for refusal in refusals:
            assert (await client.call("s", "refuse", refusal)).text.count("Oslo") == 1


@pytest.mark.anyio
async def test_a_slow_modern_server_connects_however_it_refuses_the_older_handshake(app):
    app.configure(servers={"s": task_server(app, delay=2.5)})
    async with app.open() as client:
        assert (await client.call("s", "declared")).outcome == "ok"

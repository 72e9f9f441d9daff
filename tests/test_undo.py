"""A turn that is undone leaves what the model gets, and nothing else."""

import json

import pytest

from mcphost import McphostError, Usage
from mcphost.steps import ToolResult
from mcphost.terminal.transcript import transcript
from tests.support.backend import ScriptedBackend

pytestmark = pytest.mark.anyio


async def test_undone_turns_stay_out_after_a_resume_and_are_marked_in_an_export(app):
    app.configure(servers={})
    backend = ScriptedBackend("One.", "Two.", "Three.", "Four.")
    async with backend.client() as client:
        async with client.chat() as chat:
            for question in ("one", "two", "three"):
                await chat.ask(question)
            await chat.undo()
            await chat.undo()
            assert chat.usage == Usage(30, 3)
        await client.ask("four", resume=chat.id)
        steps = client.history.steps(chat.id)
    assert backend.texts() == ["one", "One.", "four"]
    messages = json.loads(transcript(chat.id, steps, as_json=True))["messages"]
    assert [message["text"] for message in messages if message.get("undone")] == ["two", "Two.", "three", "Three."]
    assert "## You (undone)\n\ntwo" in transcript(chat.id, steps, as_json=False)


async def test_a_summary_that_holds_the_turn_goes_with_it(app):
    app.configure(servers={})
    backend = ScriptedBackend("One.", "Summary of one.", "Two.", "Summary of two.", "Three.", "Afresh.")
    async with backend.client() as client, client.chat() as chat:
        for question in ("one", "two"):
            await chat.ask(question)
            await chat.compact()
        await chat.undo()
        await chat.ask("three")
        assert backend.texts()[0].endswith("Summary of one.")
        assert backend.texts()[1:] == ["Understood.", "three"]

        await chat.undo()
        await chat.undo()
        with pytest.raises(McphostError, match="Nothing has been asked"):
            await chat.undo()
        await chat.ask("again")
    assert backend.texts() == ["again"]
    assert backend.requests[-1].system == backend.requests[0].system


async def test_a_call_in_doubt_stays_in_doubt_and_an_undone_result_cannot_be_read(app):
    app.configure()
    crash = ("s__crash", {})
    backend = ScriptedBackend([crash], "It crashed.")
    async with backend.client() as client:
        async with client.chat() as chat:
            await chat.ask("go")
            await chat.undo()
        position = [isinstance(step, ToolResult) for step in chat.steps].index(True)
        backend.script = [[("read_result", {"id": position})], [crash], "Refused."]
        await client.ask("go", resume=chat.id)
    assert app.ran() == [("crash", {})]
    assert f"There is no result {position}." in backend.texts()

"""Large results and long conversations."""

import json
import random
import re
from contextlib import closing

import pytest

from tests.support.model import Events, Refuse, delta, results

pytestmark = pytest.mark.anyio


def window_of(tokens, reply, wording="This model's maximum context length is {} tokens."):
    def limited(body):
        if len(json.dumps(body)) / 3 > tokens:
            return Refuse(400, {"error": {"message": wording.format(tokens)}})
        return reply(body) if body["messages"][0]["content"].startswith("You are") else "A summary."

    return limited


@pytest.mark.parametrize(
    "wording", ["This model's maximum context length is {} tokens.", "Reduce the length of the messages."]
)
async def test_a_huge_result_and_200_more_turns_fit_a_small_window(app, wording):
    def reply(body):
        last = body["messages"][-1]
        if last["content"] == "fetch":
            return [("s__big", {"size": 5_000_000})]
        if last["role"] == "user":
            return [("s__echo", {"text": f"{last['content']} " * 80})]
        if cut := re.search(r"read_result with id=(\d+)", last["content"]):
            return [("read_result", {"id": cut[1], "search": "needle"})]
        return re.search(r"NEEDLE=\d+|question \d+", last["content"])[0]

    app.configure(window_of(8000, reply, wording))
    async with app.open(allow=["s:*"]) as client:
        first = await client.ask("fetch")
        assert first.answer == "NEEDLE=7391"
        assert len(first.tool_calls[0].text) > 5_000_000
        chat = app.stack.enter_context(closing(client.chat(first.conversation)))
        for number in range(200):
            answer = await chat.ask(f"question {number}")
            assert (answer.answer, answer.error) == (f"question {number}", None)
    stored = app.json("history", "show", first.conversation)["messages"]
    assert sum(message["role"] == "user" for message in stored) == 201


@pytest.mark.parametrize(
    "wording",
    [
        "Your input exceeds the context window of this model.",
        "Input tokens exceed the configured limit of 27200 tokens. Please reduce the length of the messages.",
    ],
)
async def test_a_window_that_counts_the_output_too_costs_one_refused_request(app, wording):
    """As with GPT-5, whose window of 400,000 tokens takes 272,000 of input."""
    refused = []

    def reply(body):
        if len(json.dumps(body)) / 3.5 > 27_200:
            refused.append(body)
            return Refuse(400, {"error": {"message": wording}})
        return "Fine."

    app.configure(reply, servers={}, provider={"context_window": 40_000})
    async with app.open() as client, client.chat() as chat:
        answers = [await chat.ask("word " * 2000) for _ in range(25)]
    assert {answer.answer for answer in answers} == {"Fine."}
    assert len(refused) == 1


@pytest.mark.parametrize("seed", range(5))
async def test_however_history_is_trimmed_the_question_stays_and_no_call_loses_its_result(app, seed):
    """The endpoint refuses a call without its result."""
    rng, question = random.Random(seed), ""

    def reply(body):
        assert question in [message["content"] for message in body["messages"]]
        roles = " ".join(message["role"] for message in body["messages"])
        assert "assistant assistant" not in roles
        assert "user user" not in roles
        if rng.random() < 0.15:
            return "An answer. " * rng.randint(1, 150)
        sizes = [rng.choice([10, 2000, 50_000]) + rng.randrange(1000) for _ in range(rng.randint(1, 6))]
        return [("s__big", {"size": size, "why": "because " * rng.randrange(40)}) for size in sizes]

    app.configure(window_of(6000, reply), provider={"context_window": 6000}, max_steps=500)
    async with app.open(allow=["s:*"]) as client:
        id = None
        for number in range(8):
            question = f"question {number} " * rng.randint(1, 100)
            answer = await client.ask(question, resume=id)
            assert answer.error is None
            id = answer.conversation


async def test_a_cut_result_can_be_paged_to_its_end(app):
    def reply(body):
        text = results(body)[-1]
        pages.append(text.rpartition("\n[Characters")[0])
        more = re.search(r"offset=(\d+)\.\]$", text)
        return [("read_result", {"id": 4, "offset": int(more[1])})] if more else "Read."

    pages = []
    app.configure([("s__big", {"size": 200_000})], [("read_result", {"id": 4})], reply)
    async with app.open(allow=["s:*"]) as client:
        answer = await client.ask("go")
    assert len(pages) > 2
    assert "".join(pages) == answer.tool_calls[0].text


async def test_a_summary_that_was_cut_off_says_so_to_the_model_and_the_user(app):
    cut_off = Events([delta(content="The user wants"), delta("length")])
    model = app.configure("Hello.", cut_off, "Fine.")
    events = []
    async with app.open(on_event=events.append) as client, client.chat() as chat:
        await chat.ask("Hi.")
        await chat.compact()
        await chat.ask("And now?")
    assert (
        "The user wants\n(Part of the conversation is left out here.)" in model.requests[-1]["messages"][1]["content"]
    )
    assert any("with gaps" in getattr(event, "text", "") for event in events)

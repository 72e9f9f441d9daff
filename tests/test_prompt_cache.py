"""Each request extends the last, so that a provider's cache of the prompt holds."""

import json
import random
import sqlite3
import time
from contextlib import closing
from itertools import pairwise

import pytest

from mcphost.content import Image
from mcphost.steps import User
from tests.servers.stub import TOOLS
from tests.support import anthropic
from tests.support.model import Model, Refuse

pytestmark = pytest.mark.anyio

APIS = ["chat", "responses", "messages"]
PICTURE = {"type": "image", "mimeType": "image/png", "data": "aGk="}
ANY_OBJECT = {"type": "object"}


def prompt_lines(body):
    """What the provider caches, in the order in which it reads it."""
    if "max_tokens" in body:
        return anthropic.prompt_lines(body)
    parts = [body.get("tools"), body.get("instructions"), *body.get("messages", []), *body.get("input", [])]
    return [json.dumps(part) for part in parts]


def extends(later, earlier):
    before = prompt_lines(earlier)
    return prompt_lines(later)[: len(before)] == before


def is_for_a_summary(body):
    return "You keep the memory" in json.dumps(body)


def compactions_stored(app):
    with closing(sqlite3.connect(app.home / "mcphost.db")) as db:
        steps = db.execute("SELECT step FROM steps").fetchall()
    return sum(json.loads(step)["type"] == "compacted" for (step,) in steps)


def configure(app, api, reply, tools=TOOLS, provider=None, **settings):
    model = app.serve(anthropic.Anthropic(reply, thinks=True) if api == "messages" else Model(reply))
    mock = {"base_url": f"{model.url}/v1", "api": api} | (provider or {})
    tools_file = app.write("tools.json", json.dumps(tools))
    servers = {"s": app.stub(tools_file=str(tools_file), instructions="Be careful.")}
    app.configure(servers=servers, model="mock/m", providers={"mock": mock}, max_steps=500, **settings)
    return model


def random_call(rng):
    calls = [
        ("find_tools", {"query": rng.choice(["add", "write", "big"])}),
        ("call_tool", {"name": "s:add", "arguments": {"b": rng.random(), "a": 1}}),
        ("s__big", {"size": rng.choice([10, 5000, 300_000])}),
        ("s__give", {"result": {"content": [PICTURE]}}),
        ("s__write", {"path": "denied"}),
        ("s__fail", {}),
        ("s__add", {"a": "not a number"}),
        ("s__none", {}),
        ("read_result", {"id": rng.randrange(12), "offset": 100}),
    ]
    return rng.choice(calls)


def random_replies(rng):
    def reply(body):
        if is_for_a_summary(body):
            return "A summary."
        if rng.random() < 0.45:
            return json.dumps({"answer": "é" * rng.randrange(300)})
        return [random_call(rng) for _ in range(rng.randint(1, 3))]

    return reply


async def talk_at_random(app, rng, monkeypatch, *, sees=True):
    """Three runs of one conversation, each on a later day and with its server's tools in another order."""
    conversation = None
    for day in range(3):
        monkeypatch.setattr(time, "strftime", lambda *_, day=day: f"day {day}")
        app.write("tools.json", json.dumps(rng.sample(TOOLS, len(TOOLS))))
        async with (
            app.open(allow=["s:*"], deny=["s:write(path=denied)"]) as client,
            client.chat(conversation) as chat,
        ):
            for number in range(3):
                images = [Image("image/png", "aGk=")] * rng.randrange(2)
                if images and not sees:  # it would refuse them with a question, so they come from an earlier one
                    chat.add([User("Look", images)])
                    images = []
                answer = await chat.ask(User(f"Question {number}", images), schema=rng.choice([None, ANY_OBJECT]))
                assert answer.turn_error is None
            conversation = chat.id


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("seed", range(4))
async def test_each_request_extends_the_last(app, monkeypatch, api, seed):
    rng = random.Random(seed)
    provider = {"context_window": 200_000, "vision": seed != 3}
    model = configure(app, api, random_replies(rng), provider=provider, tool_search=["on", "off"][seed % 2])
    await talk_at_random(app, rng, monkeypatch, sees=provider["vision"])
    assert len(model.requests) > 12
    for earlier, later in pairwise(model.requests):
        assert extends(later, earlier)


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("seed", range(3))
async def test_in_a_small_window_only_a_compaction_rewrites_the_prompt(app, monkeypatch, api, seed):
    rng = random.Random(seed)
    replies = random_replies(rng)
    compactions = []  # how many had been stored when each request arrived

    def reply(body):
        compactions.append(compactions_stored(app))
        return replies(body)

    model = configure(app, api, reply, provider={"context_window": 12_000})
    await talk_at_random(app, rng, monkeypatch)
    assert getattr(model, "refused", []) == []
    asked = [pair for pair in zip(model.requests, compactions, strict=True) if not is_for_a_summary(pair[0])]
    assert 0 < len(set(compactions)) - 1 < len(asked) / 2
    for (earlier, before), (later, after) in pairwise(asked):
        assert after > before or extends(later, earlier)


async def test_a_new_day_and_a_new_schema_are_told_after_the_question(app, monkeypatch):
    model = app.configure("{}")
    async with app.open() as client, client.chat() as chat:
        for day, schema in [("Monday", None), ("Monday", ANY_OBJECT), ("Friday", None), ("Friday", None)]:
            monkeypatch.setattr(time, "strftime", lambda *_, day=day: day)
            await chat.ask("Well?", schema=schema)
    system, *others = model.requests[-1]["messages"]
    assert system["content"].endswith("Today is Monday.")
    assert [message["content"] for message in others if message["role"] == "user"] == [
        "Well?",
        'Well?\n\n[Your final answer must be JSON alone, and meet this JSON Schema:\n{"type":"object"}]',
        "Well?\n\n[Today is Friday. Your answers no longer need to be JSON.]",
        "Well?",
    ]


def test_a_model_that_refused_images_gets_the_same_prompt_in_the_next_run(app):
    def reply(body):
        if "image_url" in json.dumps(body):
            return Refuse(400, {"error": {"message": "This model does not support image input"}})
        accepted.append(body)
        return [("s__give", {"result": {"content": [PICTURE]}})] if len(accepted) % 3 else "Seen."

    accepted = []
    app.configure(reply)
    app.run("ask", "Look.", "--yes")
    app.run("ask", "Again.", "--yes", "--continue")
    assert len(accepted) == 6
    for earlier, later in pairwise(accepted):
        assert extends(later, earlier)

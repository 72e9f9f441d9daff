"""Many tools, large results and long conversations."""

import json
import random
import re
from contextlib import closing

import pytest

from mcphost.catalog.search import Index
from mcphost.tools import Tool
from tests.servers.stub import tool
from tests.support.model import Refuse, results, tool_names

pytestmark = pytest.mark.anyio


def many(app, prefix, number):
    path = app.write(f"{prefix}.json", json.dumps([tool(f"{prefix}{n}", {"text": "string"}) for n in range(number)]))
    return app.stub(tools_file=str(path))


@pytest.mark.parametrize("mode", ["auto", "off"])
async def test_past_the_providers_limit_tools_are_loaded_on_demand_and_pass_the_gate(app, mode):
    everything = [f"{server}:{server}{n}" for server in "ab" for n in range(70)]
    model = app.configure(
        [("find_tools", {"names": ["a:a69"], "query": "b7"})],
        [("a__a69", {}), ("b__b7", {})],
        [("find_tools", {"names": everything})],
        "Done.",
        servers={name: many(app, name, 70) for name in "ab"},
        tool_search=mode,
    )
    async with app.open(allow=["a:*"]) as client:
        answer = await client.ask("go")
    first, second, third, last = model.requests
    assert tool_names(first) == ["find_tools"] and "a68, a69" in first["messages"][0]["content"]
    assert {"a__a69", "b__b7"} <= set(tool_names(second)) and second["tools"] == third["tools"]
    assert first["messages"][0] == last["messages"][0] and len(last["tools"]) == 128
    assert [call.decision for call in answer.tool_calls] == ["allowed", "denied"]


async def test_definitions_past_a_tenth_of_the_window_switch_search_on(app):
    for window, expected in [(100_000, 40), (10_000, 1)]:
        model = app.configure("Hi.", servers={"a": many(app, "a", 40)}, provider={"context_window": window})
        async with app.open() as client:
            await client.ask("go")
        assert len(model.requests[0]["tools"]) == expected


def test_search_knows_identifiers_word_forms_and_scripts_without_spaces():
    described = {"getWeatherForecast": "", "list_files": "Shows a folder.", "hot": "获取微博热搜榜", "list": "Plain."}
    index = Index([Tool("s", name, {"description": text, "inputSchema": {}}) for name, text in described.items()])
    for query, best in [
        ("forecasting", "getWeatherForecast"),
        ("微博", "hot"),
        ('folders" OR (', "list_files"),
        ("list", "list"),
    ]:
        assert index.search(query, 1)[0].name == best
    assert index.search("?!", 5) == []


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
        assert first.answer == "NEEDLE=7391" and len(first.tool_calls[0].text) > 5_000_000
        chat = app.stack.enter_context(closing(client.chat(first.conversation)))
        for number in range(200):
            answer = await chat.ask(f"question {number}")
            assert (answer.answer, answer.error) == (f"question {number}", None)
    stored = app.json("history", "show", first.conversation)["messages"]
    assert sum(message["role"] == "user" for message in stored) == 201


@pytest.mark.parametrize("seed", range(5))
async def test_however_history_is_trimmed_the_question_stays_and_no_call_loses_its_result(app, seed):
    """The endpoint refuses a call without its result."""
    rng, question = random.Random(seed), ""

    def reply(body):
        assert question in [message["content"] for message in body["messages"]]
        roles = " ".join(message["role"] for message in body["messages"])
        assert "assistant assistant" not in roles and "user user" not in roles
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
        return [("read_result", {"id": 3, "offset": int(more[1])})] if more else "Read."

    pages = []
    app.configure([("s__big", {"size": 200_000})], [("read_result", {"id": 3})], reply)
    async with app.open(allow=["s:*"]) as client:
        answer = await client.ask("go")
    assert len(pages) > 2 and "".join(pages) == answer.tool_calls[0].text

"""Anthropic's Messages API, against a mock that refuses what Anthropic refuses."""

import json
import random
from itertools import pairwise

import pytest

from mcphost.answers import Usage
from mcphost.config.settings import ProviderSettings
from mcphost.errors import UnavailableError
from mcphost.events import Notice, ReasoningDelta, TextDelta
from mcphost.models.discover import list_models
from mcphost.models.providers import resolve_provider
from mcphost.steps import Assistant, ToolOutput, ToolRequest, User
from tests.support import anthropic_talk
from tests.support.anthropic import Anthropic, Reply, Thought
from tests.support.anthropic_rules import THINKING, blocks, prompt_lines, results
from tests.support.anthropic_talk import LOOK, ON_A_BUDGET, PICTURE, kinds

pytestmark = pytest.mark.anyio
talk = anthropic_talk.talk


# The whole program


def test_a_tool_question_is_answered_and_continued_from_the_cache_without_either_sdk(app):
    mock = app.serve(Anthropic([("s__echo", {"text": "ping"})], "It said ping.", "Again.", thinks=True))
    provider = {"base_url": f"{mock.url}/v1", "api_key": "sk-test-key", "request": {"temperature": 0.2}}
    app.configure(model="anthropic/m", providers={"anthropic": provider})
    first = app.run("ask", "Echo ping.", "--allow", "s:*", PYTHONPROFILEIMPORTTIME="1")
    app.run("ask", "--continue", "And again?")
    imported = {line.rpartition("|")[2].strip() for line in first.stderr.splitlines()}
    assert first.stdout == "It said ping.\n"
    assert "mcphost.models.messages.reader" in imported
    assert imported.isdisjoint({"anthropic", "openai"})
    assert mock.refused == []
    assert "ping" in results(mock.requests[1])[0]
    assert mock.requests[0]["temperature"] == 0.2
    assert len(blocks(mock.requests[2], "thinking")) == 2
    assert mock.usages[2]["cache_read_input_tokens"] > mock.usages[1]["cache_read_input_tokens"]


async def test_a_tool_loop_that_thinks_survives_the_trimming_of_its_results(app):
    calls = [[("s__echo", {"text": f"{number} " * 1500})] for number in range(8)]
    mock = app.serve(Anthropic(*calls, "Done.", thinks=True, window=8000))
    provider = {"base_url": f"{mock.url}/v1", "api_key": "sk-test-key", "request": ON_A_BUDGET}
    app.configure(model="anthropic/m", providers={"anthropic": provider})
    async with app.open(allow=["s:*"]) as host:
        answer = await host.ask("Echo them all.")
    assert (answer.answer, answer.error) == ("Done.", None)
    assert not all(extends(earlier, later) for earlier, later in pairwise(mock.requests))


# Requests


async def test_the_key_the_version_and_the_users_headers_are_sent(talk):
    chat = talk(headers={"anthropic-workspace-id": "w1"})
    await chat.ask()
    for _, _, headers in chat.mock.seen:
        assert headers["x-api-key"] == "sk-test-key"
        assert headers["anthropic-workspace-id"] == "w1"


async def test_images_go_in_questions_and_inside_tool_results(talk):
    chat = talk()
    call = Assistant("", [ToolRequest("a", "look", {})])
    chat.messages = [User("", [PICTURE]), call, ToolOutput("a", "A photo.", [PICTURE])]
    await chat.go_on()
    question, _, answer = chat.sent["messages"]
    assert kinds(question) == ["image"]
    assert kinds(answer["content"][0]) == ["text", "image"]


def foreign_messages(chance):
    """What other providers, servers' prompts and interrupted turns leave in a conversation."""
    text = chance.choice(["", " \n", "Words."])
    images = [PICTURE] * chance.randrange(2)
    if chance.random() < 0.4:
        return [User(text, images)]
    ids = chance.sample(["call_0", "functions.look:0", "é", "a" * 90], chance.randrange(4))
    requests = [ToolRequest(id, chance.choice(["look", "", "no such.tool"]), {}) for id in ids]
    reply = Assistant(text, requests, source="other", extras={"blocks": [{"type": "thinking"}], "reasoning": "Hm."})
    return [reply, *(ToolOutput(id, text, images) for id in ids)]


def extends(earlier, later):
    before = prompt_lines(earlier)
    return prompt_lines(later)[: len(before)] == before


async def test_any_history_is_accepted_and_each_request_extends_the_last(talk):
    chance = random.Random(1)
    parts = ["Text.", "\n\n", Thought(), Thought(redacted=True), LOOK]
    chat = talk(lambda body: Reply(chance.choices(parts, k=chance.randrange(5))))
    for _ in range(12):
        chat.messages = foreign_messages(chance)
        chat.mock.requests.clear()
        for _ in range(5):
            chat.messages += foreign_messages(chance)
            await chat.ask(chance.choice(["", "Go on."]))
        assert all(extends(earlier, later) for earlier, later in pairwise(chat.mock.requests))
    assert chat.mock.refused == []


async def test_a_prompt_may_begin_and_end_with_the_assistant(talk):
    chat = talk("Fine.")
    chat.messages = [Assistant("I begin.")]
    reply = await chat.go_on(system="")
    assert reply.text == "Fine."


async def test_a_temperature_that_the_model_no_longer_takes_is_left_out_with_a_notice(talk):
    chat = talk(request={"temperature": 0.2})
    chat.mock.takes_temperature = False
    await chat.ask()
    await chat.ask()
    assert len(chat.mock.refused) == 1
    assert "temperature" in chat.said(Notice)


async def test_a_field_of_another_api_is_refused_with_the_fix(talk):
    with pytest.raises(UnavailableError, match=r"reasoning_effort.*`request` in \[providers.anthropic\]"):
        await talk(request={"reasoning_effort": "low"}).ask()


# The cache


async def test_the_previous_request_is_read_from_the_cache_after_a_round_of_many_calls(talk):
    chat = talk([LOOK] * 30, "Done.")
    first = await chat.ask()
    second = await chat.go_on()
    assert first.usage.cache_write_tokens > 0
    assert second.usage.cached_tokens == first.usage.cache_write_tokens


async def test_input_tokens_count_what_was_read_from_the_cache_and_written_to_it(talk):
    chat = talk()
    await chat.ask()
    reply = await chat.ask()
    read, written = (chat.mock.usages[1][f"cache_{kind}_input_tokens"] for kind in ("read", "creation"))
    assert reply.usage == Usage(read + written + 3, 5, read, written)


async def test_a_configured_cache_control_sets_how_long_the_marks_last(talk):
    chat = talk(request={"cache_control": {"type": "ephemeral", "ttl": "1h"}})
    await chat.ask()
    await chat.ask()
    assert json.dumps(chat.sent).count('"ttl": "1h"') == 4


# Thinking


async def test_thinking_is_shown_and_goes_back_whole_and_in_order(talk):
    chat = talk(Reply([Thought("First."), "So.", LOOK, Thought(redacted=True), ("look", {})]), "Done.")
    reply = await chat.ask()
    await chat.go_on()
    assert (chat.said(ReasoningDelta), chat.said(TextDelta)) == ("First.", "So.Done.")
    assert [request.arguments for request in reply.requests] == [{"at": "the sky"}, {}]
    assert kinds(chat.sent["messages"][1]) == ["thinking", "text", "tool_use", "redacted_thinking", "tool_use"]
    assert chat.mock.refused == []


async def test_thinking_goes_to_no_other_model(talk):
    first, second = talk(Reply([Thought(), LOOK])), talk(request=ON_A_BUDGET)
    await first.ask()
    second.messages = first.messages
    await second.go_on()
    assert blocks(second.sent, *THINKING) == []
    assert second.mock.refused == []


async def test_replies_to_a_prompt_that_has_changed_go_without_their_thinking(talk):
    chat = talk(Reply([Thought(), LOOK]), [LOOK], "Done.", request=ON_A_BUDGET)
    await chat.ask()
    chat.messages[0] = User("A summary.")
    await chat.go_on(rewritten=3)
    await chat.go_on(rewritten=3)
    await chat.ask(rewritten=3)
    assert chat.mock.refused == []
    assert ["thinking" in body for body in chat.mock.requests] == [True, False, False, True]


async def test_refused_thinking_is_dropped_once_and_later_thinking_is_kept(talk):
    chat = talk(Reply([Thought(), LOOK]))
    await chat.ask()
    await chat.go_on(system="Another prompt.")
    resumed = talk(mock=chat.mock)
    resumed.messages = chat.messages
    await resumed.go_on(system="Another prompt.")
    assert len(chat.mock.refused) == 1
    assert len(blocks(chat.sent, "thinking")) == 1


async def test_a_request_too_short_for_the_thinking_budget_goes_without_thinking(talk):
    chat = talk(request=ON_A_BUDGET)
    await chat.ask(max_tokens=100)
    assert chat.sent["max_tokens"] == 100


# Limits


@pytest.mark.parametrize("name", ["anthropic", "gateway"])
async def test_all_the_models_are_listed_and_not_only_the_first_twenty(app, name):
    mock = app.serve(Anthropic())
    settings = ProviderSettings(base_url=f"{mock.url}/v1", api="messages")
    assert await list_models(resolve_provider(name, {name: settings})) == ["m"]
    assert [path for _, path, _ in mock.seen] == ["/v1/models?limit=1000"]


async def test_the_models_own_limits_are_asked_for_once(talk, app):
    chat = talk(mock=app.serve(Anthropic(window=1_000_000, max_tokens=128_000)))
    await chat.ask()
    await chat.ask()
    assert (chat.model.window, chat.sent["max_tokens"]) == (1_000_000, 128_000)
    assert [path for method, path, _ in chat.mock.seen if method == "GET"] == ["/v1/models/m"]


@pytest.mark.parametrize("page", [None, "no JSON", [], {"max_tokens": "many"}, {"max_tokens": 0}])
async def test_a_question_is_answered_when_the_limits_cannot_be_had(talk, app, page):
    chat = talk(mock=app.serve(Anthropic("Fine.", max_tokens=4096)))
    chat.mock.pages["/v1/models/m"] = page
    await chat.ask()
    await chat.ask(max_tokens=9000)
    assert [body["max_tokens"] for body in chat.mock.requests] == [32_000, 4096, 4096]


async def test_a_local_server_is_probed_and_asked_for_no_more_than_its_window(talk):
    chat = talk(via="llamacpp", api="messages")
    chat.mock.pages["/props"] = {"default_generation_settings": {"n_ctx": 8192}}
    await chat.ask()
    assert chat.model.window == 8192
    assert 4096 < chat.sent["max_tokens"] < 8192


# Structured output


def closed(**properties):
    return {"type": "object", "properties": properties, "additionalProperties": False}


async def test_a_schema_is_sent_beside_the_tools_in_the_subset_that_the_api_takes(talk):
    chat = talk(request={"output_config": {"effort": "low"}})
    await chat.ask(schema={"type": "object", "properties": {"minimum": {"type": "integer", "minimum": 1}}})
    wanted = {"type": "json_schema", "schema": closed(minimum={"type": "integer"})}
    assert chat.sent["output_config"] == {"effort": "low", "format": wanted}


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "object"},
        closed(anything={}),
        closed(list={"type": "array"}),
        closed(a={"type": "string"}) | {"additionalProperties": {"type": "string"}},
        {"type": "object", "properties": {"a": {"type": "string"}}, "required": ["b"]},
    ],
)
async def test_a_schema_that_the_subset_cannot_express_is_left_out(talk, schema):
    chat = talk()
    await chat.ask(schema=schema)
    assert "output_config" not in chat.mock.requests[0]


async def test_a_schema_that_the_api_refuses_is_left_out_from_then_on(talk):
    tree = {"$defs": {"tree": closed(branch={"$ref": "#/$defs/tree"})}, "$ref": "#/$defs/tree"}
    chat = talk()
    await chat.ask(schema=tree)
    await chat.ask(schema=tree)
    assert ["output_config" in body for body in chat.mock.requests] == [True, False, False]


async def test_a_model_without_structured_output_is_sent_no_schema(talk):
    chat = talk()
    chat.mock.pages["/v1/models/m"]["capabilities"]["structured_outputs"]["supported"] = False
    await chat.ask(schema=closed(a={"type": "string"}))
    assert "output_config" not in chat.sent

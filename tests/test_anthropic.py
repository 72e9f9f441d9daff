"""Anthropic's Messages API, against a mock that refuses what Anthropic refuses."""

import json
import random
from itertools import pairwise

import httpx2
import pytest

from mcphost.answers import Usage
from mcphost.config.settings import ProviderSettings
from mcphost.content import Image
from mcphost.errors import ContextOverflowError, McphostError, ModelError, UnavailableError
from mcphost.events import Notice, ReasoningDelta, TextDelta
from mcphost.models.backend import Request
from mcphost.models.discover import list_models
from mcphost.models.model import Model
from mcphost.models.providers import resolve_provider
from mcphost.steps import Assistant, ToolOutput, ToolRequest, User
from tests.support.anthropic import THINKING, Anthropic, Reply, Thought, blocks, error, prompt_lines, results
from tests.support.model import Events, Refuse

pytestmark = pytest.mark.anyio

TOOLS = [{"name": "look", "description": "Looks.", "parameters": {"type": "object", "properties": {}}}]
LOOK = ("look", {"at": "the sky"})
PICTURE = Image("image/png", "aGk=")
ON_A_BUDGET = {"thinking": {"type": "enabled", "budget_tokens": 2000}}
NOW = {"retry-after": "0"}


class Talk:
    """One conversation with a mock, as the agent would hold it."""

    def __init__(self, mock, via="anthropic", **settings):
        self.mock = mock
        provider = ProviderSettings(base_url=f"{mock.url}/v1", api_key="sk-test-key", **settings)
        self.model = Model(f"{via}/m", {via: provider})
        self.messages, self.events = [], []

    async def ask(self, text="Hi.", **fields):
        self.messages.append(User(text))
        return await self.go_on(**fields)

    async def go_on(self, system="Be brief.", **fields):
        reply = await self.model.reply(Request(system, list(self.messages), TOOLS, **fields), self.events.append)
        self.messages.append(reply)
        self.messages += [ToolOutput(request.id, "blue") for request in reply.requests]
        return reply

    @property
    def sent(self):
        return self.mock.requests[-1]

    def said(self, kind):
        return "".join(event.text for event in self.events if isinstance(event, kind))

    async def aclose(self):
        await self.model.close()


@pytest.fixture
async def talk(app):
    opened = []

    def begin(*script, mock=None, **settings):
        opened.append(Talk(mock or app.serve(Anthropic(*script)), **settings))
        return opened[-1]

    yield begin
    for each in opened:
        await each.aclose()


def kinds(message):
    return [block["type"] for block in message["content"]]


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


# Endings and errors


@pytest.mark.parametrize("reason", ["max_tokens", "model_context_window_exceeded"])
async def test_a_reply_that_ran_out_of_room_has_no_calls_and_the_chat_goes_on(talk, reason):
    chat = talk(Reply([Thought(), "So", LOOK], reason), "Fine.")
    reply = await chat.ask()
    await chat.ask()
    assert (reply.cut_off, reply.text, reply.requests) == (True, "So", [])
    assert chat.mock.refused == []


@pytest.mark.parametrize("reason", ["refusal", "pause_turn", "schema_enforcement_failed", "a_new_reason"])
async def test_a_reply_that_ends_for_no_good_reason_is_an_error(talk, reason):
    with pytest.raises(ModelError, match=reason):
        await talk(Reply(["So", LOOK], reason)).ask()


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ([], "cut short"),
        ([{"type": "message_stop"}], "no reason"),
        ([error("overloaded_error", "Overloaded")], "Overloaded"),
    ],
)
async def test_a_stream_that_breaks_off_after_a_whole_call_is_an_error(talk, ending, message):
    chat = talk(lambda body: Events(chat.mock.events(Reply(["So", LOOK]), body)[:-2] + ending))
    with pytest.raises(ModelError, match=message):
        await chat.ask()
    assert len(chat.mock.requests) == 1


@pytest.mark.parametrize(
    "failure",
    [
        Refuse(529, error("overloaded_error", "Overloaded"), NOW),
        Refuse(429, error("rate_limit_error", "Too many input tokens per minute"), NOW),
        Events([error("overloaded_error", "Overloaded")]),
        Events([error("api_error", "Internal server error")]),
    ],
)
async def test_a_passing_failure_is_tried_again(talk, failure):
    reply = await talk(failure, "Fine.").ask()
    assert reply.text == "Fine."


@pytest.mark.parametrize(
    "failure",
    [
        Refuse(400, error("invalid_request_error", "Your credit balance is too low to access the Anthropic API.")),
        Refuse(400, error("invalid_request_error", "You have reached your specified API usage limits.")),
        Refuse(402, error("billing_error", "No.")),
        Events([error("billing_error", "No.")]),
    ],
)
async def test_a_spent_credit_is_not_tried_again(talk, failure):
    with pytest.raises(UnavailableError, match="billing"):
        await talk(failure, "Fine.").ask()


async def test_an_overflow_names_the_window(talk, app):
    with pytest.raises(ContextOverflowError) as raised:
        await talk(mock=app.serve(Anthropic(window=2000))).ask("word " * 2000)
    assert raised.value.window == 2000


async def test_a_stream_of_nonsense_is_an_error_with_no_traceback(talk):
    with pytest.raises(McphostError, match="`api`"):
        await talk(Events([{"type": "content_block_delta", "index": 7}])).ask()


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


# The mock itself


def user(*content):
    return {"role": "user", "content": list(content)}


def assistant(*content):
    return {"role": "assistant", "content": list(content)}


TEXT = {"type": "text", "text": "Hi."}
CALL = {"type": "tool_use", "id": "a", "name": "look", "input": {}}
RESULT = {"type": "tool_result", "tool_use_id": "a", "content": "blue"}
LOOP = [user(TEXT), assistant(CALL), user(RESULT)]
TOOL = {"name": "look", "input_schema": {"type": "object"}}
VALID = {"model": "m", "max_tokens": 3000, "messages": LOOP, "tools": [TOOL]}
BROKEN = {
    "unexpected `tool_use_id`": {"messages": [user(RESULT)]},
    "without `tool_result`": {"messages": [user(TEXT), assistant(CALL), user(TEXT, RESULT)]},
    "non-whitespace": {"messages": [user(TEXT | {"text": " "})]},
    "non-empty content": {"messages": [user()]},
    "tool_use.id": {"messages": [user(TEXT), assistant(CALL | {"id": "a:0"}), user(RESULT)]},
    "ids must be unique": {"messages": LOOP + LOOP},
    "first message": {"messages": LOOP[1:]},
    "prefill": {"messages": [user(TEXT), assistant(TEXT)]},
    "maximum of 4": {"messages": [user(*[TEXT | {"cache_control": {"type": "ephemeral"}}] * 5)]},
    "cannot be in user": {"messages": [user({"type": "redacted_thinking", "data": "x"})]},
    "must start with a thinking": ON_A_BUDGET,
    "greater than": ON_A_BUDGET | {"max_tokens": 2000},
    "custom.name": {"tools": [TOOL | {"name": "s.look"}]},
    "names must be unique": {"tools": [TOOL, TOOL]},
    "top level": {"tools": [TOOL | {"input_schema": {"type": "object", "anyOf": []}}]},
    "stream_options: Extra": {"stream_options": {}},
    "must be false": {"output_config": {"format": {"type": "json_schema", "schema": {"type": "object"}}}},
}


def test_the_mock_refuses_what_anthropic_refuses(app):
    mock = app.serve(Anthropic())
    assert mock.fault(VALID) is None
    assert "max_tokens: Field required" in mock.fault({"model": "m", "messages": LOOP})
    for reason, change in BROKEN.items():
        assert reason in mock.fault(VALID | change)
    assert "anthropic-version" in httpx2.post(f"{mock.url}/v1/messages", json=VALID, trust_env=False).text


async def test_the_mock_refuses_thinking_that_was_altered_or_moved(talk):
    chat = talk(Reply([Thought("One."), Thought("Two."), LOOK]), "Done.")
    await chat.ask()
    await chat.go_on()
    question, reply, result = chat.sent["messages"]
    one, two, call = reply["content"]
    for content in ([one | {"thinking": "Other."}, two, call], [two, one, call], [one, call, two]):
        assert "Invalid `signature`" in chat.mock.fault(
            chat.sent | {"messages": [question, assistant(*content), result]}
        )
    assert "different conversation" in chat.mock.fault(chat.sent | {"system": "Another prompt."})

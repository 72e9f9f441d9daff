"""What a request asks of the provider's cache and structured output, and what it is counted as."""

import json
import random
import subprocess
import sys

import pytest

from mcphost.answers import Usage
from mcphost.content import Image
from mcphost.errors import ModelError
from mcphost.models.backend import Request
from mcphost.steps import Assistant, ToolOutput, ToolRequest, User
from tests.support.anthropic import Anthropic
from tests.support.asking import connected, ignore
from tests.support.model import Events, Model, Refuse, delta, fragment

pytestmark = pytest.mark.anyio
HELLO = Request("Be brief.", [User("Hello")])
TOOLS = [{"name": "t", "description": "", "parameters": {"type": "object", "properties": {}}}]
COUNTS = {"prompt_tokens": 100, "completion_tokens": 10}
CACHED = {"prompt_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 30}}
OWN_KEY = {"is_byok": True, "cost": 0.25, "cost_details": {"upstream_inference_cost": 5}}
REPORTS = [
    ("openai", {"usage": COUNTS | CACHED | {"total_tokens": 110}}, Usage(100, 10, 60, 30)),
    ("deepseek", {"usage": COUNTS | {"prompt_cache_hit_tokens": 64}}, Usage(100, 10, 64)),
    ("llamacpp", {"usage": COUNTS, "timings": {"cache_n": 90, "prompt_n": 10}}, Usage(100, 10, 90)),
    ("llamacpp", {"timings": {"cache_n": 90, "prompt_n": 10, "predicted_n": 3}}, Usage(100, 3, 90)),
    ("gemini", {"usage": COUNTS | {"total_tokens": 150}}, Usage(100, 50)),
    ("openrouter", {"usage": COUNTS | CACHED | {"cost": 0.5}}, Usage(100, 10, 60, 30, 0.5)),
    ("openrouter", {"usage": COUNTS | OWN_KEY}, Usage(100, 10, cost=5.25)),
    ("xai", {"usage": COUNTS | {"cost_in_usd_ticks": 5 * 10**9}}, Usage(100, 10, cost=0.5)),
    ("mock", {"usage": COUNTS | {"cost": 12, "prompt_tokens_details": None}}, Usage(100, 10)),
]


async def test_each_providers_usage_is_read(app):
    mock = app.serve(Model())
    for provider, report, expected in REPORTS:
        mock.script = [Events([delta("stop", content="Hi."), {"choices": [], **report}])]
        async with connected(mock, f"{provider}/m", api="chat") as model:
            reply = await model.reply(HELLO, ignore)
        assert reply.usage == expected, provider


FILTERED = {
    "incomplete_details": {"reason": "content_filter"},
    "usage": {"input_tokens": 100, "output_tokens": 10, "input_tokens_details": {"cached_tokens": 60}},
}


@pytest.mark.parametrize(
    ("api", "events"),
    [
        ("chat", [delta("content_filter"), {"usage": COUNTS | {"cached_tokens": 60}}]),
        ("responses", [{"type": "response.incomplete", "response": FILTERED}]),
    ],
)
async def test_a_reply_that_is_thrown_away_still_has_its_usage(app, api, events):
    async with connected(app.serve(Model(Events(events))), api=api) as model:
        with pytest.raises(ModelError) as caught:
            await model.reply(HELLO, ignore)
    assert caught.value.usage == Usage(100, 10, 60)


def conversation_in(body):
    """As JSON text without cache marks, a message at a time."""
    messages = body.get("messages") or body["input"]
    return [json.dumps(message).replace(', "cache_control": {"type": "ephemeral"}', "") for message in messages]


def next_messages(rng, reply):
    images = [Image("image/png", "UE5H")] * rng.randrange(2)
    if rng.random() < 0.2:
        reply = Assistant("", [ToolRequest("from another model", "t", {})])
    outputs = [ToolOutput(call.id, "Result", images) for call in reply.requests]
    if outputs and rng.random() < 0.6:
        return [reply, *outputs]
    return [reply, *outputs, User("More", images)]


@pytest.mark.parametrize("label", ["openrouter/anthropic/claude", "mistral/m", "gemini/m", "openai/m"])
async def test_each_request_extends_the_last(app, label):
    rng = random.Random(label)
    steps = ["Text.", [("t", {}), ("t", {"a": 1})]]
    if label != "openai/m":
        steps.append(Events([fragment("t", "{}", id="sameAgain"), delta("tool_calls")]))
    mock = app.serve(Model(lambda body: rng.choice(steps)))
    messages = [User("Hello")]
    async with connected(mock, label) as model:
        for _ in range(25):
            reply = await model.reply(Request("Be brief.", messages, TOOLS), ignore)
            messages = messages + next_messages(rng, reply)
    sent = [conversation_in(body) for body in mock.requests]
    for number in range(1, len(sent)):
        earlier = sent[number - 1]
        assert sent[number][: len(earlier)] == earlier


@pytest.mark.parametrize(("name", "marked"), [("anthropic/claude", [0, 3, 5]), ("qwen/qwen3", [])])
async def test_only_claude_gets_cache_marks_through_openrouter(app, name, marked):
    mock = app.serve(Model())
    call = Assistant("", [ToolRequest("id", "t", {})])
    messages = [User("One"), Assistant("Yes"), User("Two"), call, ToolOutput("id", "Result")]
    async with connected(mock, f"openrouter/{name}") as model:
        await model.reply(Request("Be brief.", messages, TOOLS), ignore)
    sent = mock.requests[0]["messages"]
    assert [at for at, message in enumerate(sent) if "cache_control" in json.dumps(message)] == marked


async def test_a_configured_cache_control_sets_how_long_the_marks_last_through_openrouter(app):
    """Claude refuses a mark of an hour after one of five minutes."""
    mock = app.serve(Model())
    an_hour = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
    async with connected(mock, "openrouter/anthropic/claude", request=an_hour) as model:
        await model.reply(HELLO, ignore)
    sent = json.dumps(mock.requests[0])
    assert sent.count("cache_control") == 2
    assert sent.count('"ttl": "1h"') == 2


@pytest.mark.parametrize(
    ("api", "field"),
    [
        ("chat", "max_tokens"),
        ("chat", "max_completion_tokens"),
        ("responses", "max_output_tokens"),
        ("messages", "max_tokens"),
    ],
)
async def test_the_lower_of_the_configs_limit_on_a_reply_and_the_requests_own_holds(app, api, field):
    mock = app.serve(Model())
    if api == "messages":
        mock = app.serve(Anthropic())
    async with connected(mock, api=api, request={field: 500}) as model:
        for own_limit in (None, 100, 900):
            await model.reply(Request("", [User("Hello")], max_tokens=own_limit), ignore)
    assert [body[field] for body in mock.requests] == [500, 100, 500]


OPEN = {"type": "object", "properties": {"n": {"type": "integer"}}}
CLOSED = OPEN | {"required": ["n"], "additionalProperties": False}
FORMATS = [
    ("openai", TOOLS, CLOSED, {"type": "json_schema", "name": "answer", "schema": CLOSED, "strict": True}),
    ("openai", TOOLS, OPEN, {"type": "json_schema", "name": "answer", "schema": OPEN, "strict": False}),
    ("openai", [], {"type": "array"}, None),
    ("ollama", [], OPEN, {"type": "json_schema", "json_schema": {"name": "answer", "schema": OPEN, "strict": False}}),
    ("ollama", TOOLS, CLOSED, None),
    ("llamacpp", TOOLS, CLOSED, None),
    ("deepseek", [], CLOSED, None),
]


async def test_a_schema_is_passed_on_where_the_provider_can_hold_to_it_and_still_call_tools(app):
    mock = app.serve(Model())
    for provider, tools, schema, expected in FORMATS:
        async with connected(mock, f"{provider}/m") as model:
            await model.reply(Request("", [User("Count")], tools, schema=schema), ignore)
        body = mock.requests[-1]
        assert body.get("response_format", body.get("text", {}).get("format")) == expected, provider


async def test_a_schema_that_is_refused_is_not_sent_again(app):
    mock = app.serve(Model(Refuse(422, "Extra inputs are not permitted"), "{}"))
    async with connected(mock) as model:
        for _ in range(2):
            await model.reply(Request("", [User("Count")], schema=CLOSED), ignore)
    assert ["response_format" in body for body in mock.requests] == [True, False, False]


def test_chat_completions_do_not_load_the_openai_package():
    code = "import sys, mcphost.models.model, mcphost.models.completions.backend; print('openai' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"

"""How a reply of Anthropic's Messages API can end, and what the mock of it refuses."""

import httpx2
import pytest

from mcphost.errors import ContextOverflowError, McphostError, ModelError, UnavailableError
from tests.support import anthropic_talk
from tests.support.anthropic import Anthropic, Reply, Thought, error
from tests.support.anthropic_talk import LOOK, NOW, ON_A_BUDGET
from tests.support.model import Events, Refuse

pytestmark = pytest.mark.anyio
talk = anthropic_talk.talk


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

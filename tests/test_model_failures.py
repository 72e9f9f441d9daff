"""Which of a provider's failures are tried again, and after how long."""

import json

import pytest

from tests.support.asking import ADD, ask
from tests.support.model import Events, Refuse, delta, fragment

pytestmark = pytest.mark.anyio
CALL = fragment("s__add", ADD, id="a")
FINAL = {
    "cut short": Events([CALL], done=False),
    "length limit": Events([CALL, delta("length")]),
    "upstream died": Events([delta(content="So"), CALL, {"error": {"message": "upstream died"}}]),
    "empty answer": Events([delta("stop", content=" ")]),
    "a reply that cannot be read": Events(["<html>"]),
    "JSON that holds no reply": Refuse(200, {"status": "up"}),
    "failed: No such route": Refuse(200, {"error": "No such route"}),
    "HTTP 400: Unknown field.": Refuse(400, [{"error": {"message": "Unknown field"}}]),
    'exclude_tools = ["big"]': Refuse(400, {"error": {"message": "Invalid schema: tools[1].function.parameters"}}),
    "quota or credit is spent": Refuse(429, {"error": {"type": "insufficient_quota", "message": "Pay up"}}),
    "Bad key ***": Refuse(401, {"error": {"message": "Bad key sk-my-own-key"}}),
}


async def test_a_failed_reply_runs_nothing_and_is_not_tried_again(app):
    model = app.configure("Unused.", provider={"api_key": "sk-my-own-key"})
    async with app.open(allow=["*:*"]) as client:
        for said, step in FINAL.items():
            model.script = [step]
            model.requests.clear()
            answer = await client.ask("go")
            assert said in answer.error.message
            assert len(model.requests) == 1, said
    assert app.ran() == []


async def test_a_refusal_for_size_ends_and_spoils_no_later_question(app):
    def step(body):
        if "BAD" in json.dumps(body):
            return Refuse(413)
        return "Fine."

    model = app.configure(step)
    async with app.open() as client:
        answers = [await client.ask(prompt) for prompt in ("BAD", "BAD " * 2000, "good " * 4000)]
    assert [answer.answer for answer in answers] == [None, None, "Fine."]
    assert len(model.requests) <= 5


async def test_passing_failures_are_retried_visibly(app):
    malformed = Events([{"error": {"code": "tool_use_failed", "message": "bad call"}}])
    busy = [Refuse(429, headers={"Retry-After": "0.1"}), Refuse(503, headers={"Retry-After": "0"})]
    app.configure(malformed, *busy, "At last.", servers={})
    answer, shown = await ask(app)
    assert answer.answer == "At last."
    assert len(shown) == 3
    assert "Trying again in 0.1 s" in shown[1]


RETRY_INFO = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "0.07s"}
GEMINI = [{"error": {"code": 429, "message": "You exceeded your current quota", "details": [RETRY_INFO]}}]
FAILED = {"type": "response.failed", "response": {"status": "failed", "error": None}}
TOO_MANY = {"type": "error", "error": {"type": "too_many_requests", "message": "Slow down"}}
WAITS = {
    "in Gemini's details": Refuse(429, GEMINI),
    "in details that a gateway quotes": Refuse(429, {"error": {"metadata": {"raw": json.dumps(GEMINI)}}}),
    "in words": Refuse(429, {"error": {"message": "Please try again in 0.07s."}}),
    "on Azure's stream": Events([FAILED, TOO_MANY], headers={"Retry-After": "0.07"}),
    "on a stream that only fails": Events([FAILED], headers={"retry-after-ms": "70"}),
}


@pytest.mark.parametrize("place", WAITS)
async def test_a_rate_limit_is_waited_out_as_told(app, place):
    app.configure(WAITS[place], provider={"api": "responses"}, servers={})
    answer, shown = await ask(app)
    assert [notice[-23:] for notice in shown] == ["Trying again in 0.07 s."] * 4
    assert answer.error.kind == "rate_limit"

"""Where costs are recorded and shown, and the limit on them. No hosted provider is contacted."""

import asyncio
import sqlite3
import time
from contextlib import closing

import pytest

from mcphost import Client, McphostError, Options, Usage
from mcphost.content import Image
from mcphost.errors import ModelError
from mcphost.events import Notice, TextDelta
from mcphost.models.faults import PassingError, RefusedError
from mcphost.steps import Assistant, Spent, ToolRequest, User
from tests.released import restore
from tests.support import billing
from tests.support.anthropic import Anthropic
from tests.support.batch import records
from tests.support.billing import A_DOLLAR_A_TOKEN, Billing, total
from tests.support.model import Events, delta, fragment

pytestmark = pytest.mark.anyio
configure = billing.configure


# The record


async def test_replies_summaries_sampling_and_failed_tries_are_each_counted_once(configure):
    configure(A_DOLLAR_A_TOKEN)
    failed_try = PassingError("Busy.", wait=0)
    failed_try.usage = Usage(1)
    asked = {"messages": [{"role": "user", "content": {"type": "text", "text": "Hi"}}], "maxTokens": 9}
    async with Billing(failed_try, Usage(10), Usage(100), Usage(1_000)).client() as client:
        async with client.chat(save=False) as chat:
            await chat.ask("Hello")
            await chat.compact()
            await chat.sample(asked)
            assert chat.usage.cost == 1_111
        [day] = client.usage()
    assert (day.day, day.model, day.requests) == (time.strftime("%Y-%m-%d"), "ollama/m", 4)
    assert day.usage.cost == 1_111


def billed_failure(error, usage):
    error.usage = usage
    return error


async def test_an_answer_and_its_saved_conversation_count_the_tries_that_failed(configure):
    configure(A_DOLLAR_A_TOKEN)
    busy = billed_failure(PassingError("Busy.", wait=0), Usage(1))
    filtered = billed_failure(ModelError("Filtered."), Usage(10))
    async with Billing(busy, filtered).client() as client:
        answer = await client.ask("Hello")
        assert answer.usage.cost == 11
        async with client.chat(answer.conversation) as resumed:
            assert resumed.usage.cost == 11


async def test_an_answer_counts_the_reply_to_a_prompt_that_the_server_cut(configure):
    configure(A_DOLLAR_A_TOKEN)
    async with Billing(Usage(7)).client() as client:
        answer = await client.ask("word " * 2_000)
        assert "cut the prompt" in answer.error.message
        assert answer.usage == total(client)


async def test_an_answer_counts_the_tiny_requests_that_find_a_refused_image(configure):
    configure(A_DOLLAR_A_TOKEN)
    refusal = RefusedError("No.")
    question = User("Hello", [Image("image/png", "aGk="), Image("image/png", "aG8=")])
    async with Billing(refusal, Usage(1), refusal, Usage(10)).client() as client, client.chat() as chat:
        chat.add([question])
        answer = await chat.ask("And now?")
    assert answer.usage.cost == 11


async def test_the_record_outlives_its_conversation_and_starts_where_it_is_asked_to(configure):
    async with Billing(Usage(7, 2)).client() as client:
        await client.ask("Hello")
        client.history.delete_all()
        assert total(client) == Usage(7, 2)
        assert client.usage(since=time.time() + 60) == []


async def test_a_reply_is_kept_when_its_usage_cannot_be_recorded(app, configure):
    events = []
    async with Billing(Usage(7, 2)).client(on_event=events.append) as client:
        client.usage()
        with closing(sqlite3.connect(next(app.home.rglob("mcphost.db")))) as store:
            store.execute("DROP TABLE usage")
        answers = [await client.ask("Hello"), await client.ask("Hello")]
    assert [answer.answer for answer in answers] == ["Fine.", "Fine."]
    assert sum(isinstance(event, Notice) and "will lack" in event.text for event in events) == 1


# The limit


async def test_no_request_starts_once_the_limit_is_spent_and_the_turn_can_go_on(app, configure):
    configure(A_DOLLAR_A_TOKEN, {"s": app.stub()})
    call = Assistant(requests=[ToolRequest("r", "s__echo", {"text": "hi"})], usage=Usage(2))
    backend = Billing(call, Usage(1))
    async with backend.client(max_cost=2) as client, client.chat() as chat:
        stopped = await chat.ask("Hello")
        assert stopped.error.kind == "max_cost"
        assert backend.requests == 1
        client.renew_max_cost()
        assert (await chat.retry()).answer == "Fine."
    assert len(app.ran()) == 1


async def test_a_reply_without_usage_ends_a_limited_run(configure):
    configure(A_DOLLAR_A_TOKEN)
    async with Billing(Usage()).client(max_cost=100) as client:
        assert (await client.ask("Hello")).answer == "Fine."
        assert "reported no usage" in (await client.ask("Hello")).error.message


async def test_a_request_that_is_cut_off_counts_against_the_limit_and_is_recorded_as_unknown(configure):
    configure(A_DOLLAR_A_TOKEN)
    began = asyncio.Event()

    async def never_ends(emit):
        emit(TextDelta("Well"))
        began.set()
        await asyncio.Event().wait()

    async with Billing(never_ends, Usage(1)).client(max_cost=10) as client, client.chat() as chat:
        turn = asyncio.create_task(chat.ask("Hello"))
        await began.wait()
        turn.cancel()
        await asyncio.wait([turn])
        assert (await client.ask("Hello")).error.kind == "max_cost"
        assert total(client) == Usage(unreported=1)
        assert chat.usage == Usage(unreported=1)


async def test_a_reply_of_claudes_that_breaks_off_is_not_priced_as_if_it_had_no_output(app, configure):
    """Its stream opens with the count of the input, and has that of the output only at its end."""
    opening = {"type": "message_start", "message": {"usage": {"input_tokens": 3, "output_tokens": 1}}}
    text = {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": "word " * 80}}
    mock = app.serve(Anthropic(Events([opening, text]), "Fine."))
    rates = {"m": {"input": 1_000_000, "output": 1_000_000}}
    configure({"anthropic": {"base_url": f"{mock.url}/v1", "prices": rates}})
    async with app.open(model="anthropic/m", max_cost=50) as client:
        broken = await client.ask("Hello")
        assert broken.usage.cost is None
        assert broken.usage.input_tokens == 3
        assert total(client) == broken.usage
        assert "is spent" in (await client.ask("Hello")).error.message


async def test_a_reply_of_claudes_that_breaks_off_inside_a_call_has_no_known_cost(app, configure):
    opening = {"type": "message_start", "message": {"usage": {"input_tokens": 3, "output_tokens": 30}}}
    call = {"type": "content_block_start", "index": 0, "content_block": {"type": "tool_use", "id": "c", "name": "t"}}
    piece = {"type": "content_block_delta", "index": 0, "delta": {"type": "input_json_delta", "partial_json": '{"a'}}
    mock = app.serve(Anthropic(Events([opening, call, piece]), "Fine."))
    configure({"anthropic": {"base_url": f"{mock.url}/v1", "prices": {"m": {"input": 1, "output": 1}}}})
    async with app.open(model="anthropic/m") as client:
        usage = (await client.ask("Hello")).usage
    assert usage.cost is None
    assert usage.unreported == 1


async def test_a_turn_that_goes_on_after_the_limit_keeps_its_schema(configure):
    configure(A_DOLLAR_A_TOKEN)
    backend = Billing(Usage(1), Assistant('{"n": 4}', usage=Usage(1)))
    async with backend.client(max_cost=1) as client, client.chat() as chat:
        await chat.ask("Hello", schema={"type": "object"})
        client.renew_max_cost()
        assert (await chat.retry()).answer == {"n": 4}


@pytest.mark.parametrize("limit", [0, -1, float("nan"), float("inf")])
def test_a_limit_is_a_sum_of_money(limit):
    with pytest.raises(McphostError, match="above 0"):
        Options(max_cost=limit)


@pytest.mark.parametrize("jobs", [1, 3])
async def test_a_batch_stops_at_the_limit_and_resumes_with_no_row_lost_failed_or_paid_twice(app, configure, jobs):
    configure(A_DOLLAR_A_TOKEN)
    rows, output = app.write("in.txt", "Hello\n" * 7), app.folder / "out.jsonl"
    backend = Billing(Usage(1))
    async with backend.client(max_cost=4) as client, client.batch(rows, output=output, jobs=jobs) as batch:
        tally = await batch.run()
    assert (tally.stopped.kind, tally.ok, tally.failed, tally.usage.cost) == ("max_cost", 4, 0, 4)
    assert {record["status"] for record in records(output.read_text())} == {"ok", "interrupted"}

    async with backend.client(max_cost=3) as client, client.batch(rows, output=output, resume=True) as batch:
        tally = await batch.run()
    assert (tally.stopped, tally.ok, tally.usage.cost) == (None, 7, 3)
    assert [record["usage"]["cost"] for record in records(output.read_text())] == [1] * 7
    assert backend.requests == 7


async def test_a_batchs_test_question_is_counted(app, configure):
    configure(A_DOLLAR_A_TOKEN)
    backend = Billing(*[ModelError("Refused.")] * 5, Usage(9))
    rows = app.write("in.txt", "Hello\n" * 5)
    async with backend.client() as client, client.batch(rows, output=app.folder / "out.jsonl") as batch:
        tally = await batch.run()
    assert tally.usage.cost == 9


async def test_a_limit_with_no_price_refuses_a_batch_before_anything_is_sent_or_written(app, configure):
    backend = Billing(Usage(1))
    rows, output = app.write("in.txt", "Hello\n"), app.folder / "out.jsonl"
    with pytest.raises(McphostError, match="none is known for ollama/m") as raised:
        async with backend.client(max_cost=1) as client, client.batch(rows, output=output) as batch:
            await batch.run()
    assert raised.value.kind == "usage"
    assert backend.requests == 0
    assert not output.exists()


# The commands


def billed(**usage):
    return Events([delta("stop", content="Fine."), {"choices": [], "usage": usage}])


def test_reasoning_tokens_are_paid_for_once_as_output(app):
    reply = billed(prompt_tokens=1_000, completion_tokens=900, completion_tokens_details={"reasoning_tokens": 800})
    app.configure(reply, servers={}, provider={"prices": {"m": {"input": 1.25, "output": 10}}})
    usage = app.json("ask", "Hello")["usage"]
    assert usage["cost"] == pytest.approx((1_000 * 1.25 + (100 + 800) * 10) / 1e6)


def test_cached_tokens_are_shown_after_a_turn_and_paid_for_at_their_own_rate(app):
    reply = billed(prompt_tokens=12_000, completion_tokens=300, prompt_tokens_details={"cached_tokens": 9_000})
    app.configure(reply, servers={}, provider={"prices": {"m": {"input": 3, "output": 15, "cached": 0.3}}})
    # 3,000 * 3 + 9,000 * 0.3 + 300 * 15 = 16,200 millionths
    assert "12,000 tokens in (9,000 cached), 300 out · $0.0162" in app.run("chat", input="Hello\n").stderr


def test_a_question_to_a_local_model_never_loads_the_table(app):
    app.configure("Fine.", servers={})
    imports = app.run("ask", "Hello", PYTHONVERBOSE="1").stderr
    assert "mcphost.models.meter" in imports
    assert "genai_prices" not in imports


async def test_conversations_of_the_first_release_have_tokens_and_no_cost(app):
    restore.restore_store(app, restore.configure(app))
    async with Client() as client:
        steps = [step for saved in client.history.search() for step in client.history.steps(saved.id)]
        saved = sum((step.usage for step in steps if isinstance(step, Assistant | Spent)), Usage())
        assert saved.input_tokens > 0
        assert total(client) == saved
        assert saved.cost is None


def configure_a_dear_model(app, *script, **settings):
    """Each `billed(prompt_tokens=1_000)` costs $0.25."""
    return app.configure(*script, provider={"prices": {"m": {"input": 250, "output": 0}}}, **settings)


def dear_call():
    call = fragment("s__echo", '{"text": "hi"}', index=0, id="call_1")
    return Events([call, delta("tool_calls"), {"choices": [], "usage": {"prompt_tokens": 1_000}}])


def test_a_question_that_the_limit_stops_can_be_continued_and_both_runs_are_listed(app):
    configure_a_dear_model(app, dear_call(), billed(prompt_tokens=1_000))
    stopped = app.run("ask", "Hello", "--yes", "--max-cost", "0.2", code=1)
    assert "--resume" in stopped.stderr
    assert app.run("ask", "Go on.", "--continue", "--max-cost", "0.2").stdout == "Fine.\n"
    assert len(app.ran()) == 1
    assert app.run("usage").stdout.splitlines()[1].split()[1:] == ["mock/m", "2", "2,000", "0", "0", "$0.50"]
    assert [day["cost"] for day in app.json("usage", "--since", "1h")] == [0.5]


@pytest.mark.parametrize("command", [["ask", "Hello"], ["chat"]])
def test_a_limit_with_no_price_is_a_wrong_command(app, command):
    model = app.configure("Fine.", servers={})
    assert "needs a price" in app.run(*command, "--max-cost", "1", code=2).stderr
    assert model.requests == []


def test_a_profiles_limit_is_called_by_its_own_name(app):
    app.configure("Fine.", servers={}, profiles={"p": {"max_cost": 1.0}})
    assert "the profile's max_cost" in app.run("ask", "Hello", "-p", "p", code=2).stderr


def test_a_chat_shows_its_cost_and_retry_goes_past_the_limit(app):
    configure_a_dear_model(app, dear_call(), billed(prompt_tokens=1_000))
    chat = app.terminal("--yes", "--max-cost", "0.2")
    chat.say("Hello")
    chat.see("/retry goes on")
    chat.see("1,000 tokens in, 0 out · $0.25")
    chat.say("/retry")
    chat.see("Fine.")
    chat.see("% · $0.50")
    chat.say("/usage")
    chat.see("Cost: $0.50.")
    chat.leave()


def test_a_batch_that_the_limit_stops_says_what_it_spent_and_how_to_go_on(app):
    configure_a_dear_model(app, billed(prompt_tokens=1_000), servers={})
    rows = app.write("in.txt", "Hello\n" * 4)
    said = app.run("batch", rows, "-o", "out.csv", "--max-cost", "0.5", code=1).stderr
    assert "2 ok, 2 not finished; 2,000 tokens in, 0 out; $0.50." in said
    assert "--resume" in said
    assert "4 ok (2 from before)" in app.run("batch", rows, "-o", "out.csv", "--resume").stderr

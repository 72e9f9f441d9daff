"""A streamed reply: putting its calls together, and judging whether it ended well."""

import asyncio
import json
import random

import pytest

from mcphost.models.completions.reader import CompletionReader
from mcphost.models.providers import Provider
from mcphost.models.wire import BadEndingError
from tests.support.model import Events, delta, fragment

pytestmark = pytest.mark.anyio
ADD = '{"a": 1, "b": 2}'
OSLO = '{"text": "Oslo"}'
RAN_WITH_OSLO = ("echo", {"text": "Oslo"})


def gathered(events):
    reader = CompletionReader(lambda event: None, Provider(""))
    for event in [*events, delta("tool_calls")]:
        reader.feed(event)
    return reader.reply().requests


def cut_up(rng, number, name, arguments, indexing, ids):
    """One call as four fragments. The first has the name, and often none of the arguments."""
    text = json.dumps(arguments)
    cuts = sorted(rng.sample(range(1, len(text)), 3))
    cuts[0] = rng.choice([0, cuts[0]])
    marks = {"right": {"index": number}, "zero": {"index": 0}, "none": {}}[indexing]
    first_id = "" if ids == "empty" else f"id{number}"
    fragments = [fragment(name, text[: cuts[0]], id=first_id, **marks)]
    for start, end in zip(cuts, [*cuts[1:], None], strict=True):
        later_ids = {"each": first_id, "changes once": f"other{number}", "changes always": f"id{number}-{start}"}
        fragments.append(fragment(None, text[start:end], id=later_ids.get(ids, ""), **marks))
    return fragments


def random_stream(seed):
    """The calls, their fragments, and whether anything in the stream says where each fragment belongs."""
    rng = random.Random(seed)
    calls = [(f"s__{rng.choice('ab')}", {"n": {"m": n}, "text": "{x}" * n}) for n in range(rng.randint(1, 4))]
    indexing = rng.choice(["right", "zero", "none"])
    ids = rng.choice(["first", "each", "empty", "changes once", "changes always"])
    streams = [cut_up(rng, number, *call, indexing, ids) for number, call in enumerate(calls)]
    interleaved = rng.random() < 0.5
    if interleaved:
        streams = zip(*streams, strict=True)
    events = []
    for group in streams:
        events += group
    return calls, events, not interleaved or indexing == "right" or ids == "each"


def test_calls_are_gathered_however_they_are_cut_and_numbered():
    for seed in range(1000):
        calls, events, clear = random_stream(seed)
        if not clear:
            continue
        requests = gathered(events)
        assert [(request.name, request.arguments) for request in requests] == calls, seed
        assert len({request.id for request in requests} - {""}) == len(calls), seed


def test_a_jumbled_stream_never_gives_a_call_that_the_model_did_not_write():
    for seed in range(1000):
        calls, events, _ = random_stream(seed)
        try:
            requests = gathered(events)
        except BadEndingError:
            continue
        for request in requests:
            assert request.malformed is not None or (request.name, request.arguments) in calls, seed


@pytest.mark.parametrize(
    ("fragments", "calls"),
    [
        ([fragment("s__a", ADD, id="x"), fragment("s__a", "")], 1),
        ([fragment("s__a", ADD, id="x"), fragment("s__a", ADD, id="x")], 1),
        ([fragment("s__a", ADD, id="x"), fragment("s__a", "", id="x"), fragment(None, ADD)], 1),
        ([fragment("s_", id="x"), fragment("_a", ADD)], 1),
        ([fragment(None, ADD, index=0), fragment("s__a", index=0)], 1),
        ([fragment("s__a", ""), fragment(None, ADD), fragment("s__a", ""), fragment(None, ADD)], 2),
    ],
)
def test_no_call_is_invented_from_a_repeated_fragment(fragments, calls):
    found = [(request.name, request.arguments) for request in gathered(fragments)]
    assert found == [("s__a", {"a": 1, "b": 2})] * calls


def test_a_call_whose_id_changes_runs_once_with_its_arguments(app):
    events = [fragment("s__echo", "", index=0, id="one"), fragment(None, OSLO, index=0, id="two"), delta("tool_calls")]
    app.configure(Events(events), "Done.")
    app.run("ask", "go", "--yes")
    assert app.ran() == [RAN_WITH_OSLO]


def call_item(arguments=OSLO, **more):
    return {"type": "function_call", "call_id": "one", "name": "s__echo", "arguments": arguments} | more


def item_event(stage, item):
    return {"type": f"response.output_item.{stage}", "output_index": 0, "item": item}


def closing(kind="completed", **response):
    return {"type": f"response.{kind}", "response": response}


def stopped(reason):
    return [fragment("s__echo", "", index=0, id="one"), delta(reason)]


ECHO = fragment("s__echo", "", index=0, id="one")
DONE = item_event("done", call_item())
IN_DOUBT = {
    "arguments at another index": [ECHO, fragment(None, OSLO, index=1)],
    "a new id and the name again": [ECHO, fragment("s__echo", OSLO, index=0, id="two")],
    "two calls that wait for arguments": [ECHO, fragment("s__pid", "", index=0, id="two"), fragment(None, OSLO)],
    "a placeholder": [fragment("s__echo", "{}", id="one"), fragment("s__echo", OSLO, id="one")],
    "an index and an id that disagree": [
        *(ECHO, fragment("s__pid", "", index=1, id="two")),
        fragment(None, OSLO, index=1, id="one"),
    ],
    "arguments ahead of their name": [ECHO, fragment(None, OSLO, id="two"), fragment("s__pid", id="two")],
    "arguments at the index before": [
        *(fragment("s__add", ADD, index=0), fragment("s__echo", "", index=1)),
        fragment(None, OSLO, index=0),
    ],
}
MAY_PASS = {
    "chat": {
        **{name: [*events, delta("tool_calls")] for name, events in IN_DOUBT.items()},
        "vLLM": stopped("abort"),
        "DeepSeek": stopped("insufficient_system_resource"),
        "Gemini": stopped("function_call_filter: MALFORMED_FUNCTION_CALL"),
        "an unknown reason": stopped("something_new"),
        "no reason and no arguments": [ECHO],
        "no reason and half a call": [fragment("s__add", ADD, index=0), fragment("s__echo", '{"te', index=1)],
        "a reason for the call before": [fragment("s__add", ADD, index=1), delta("tool_calls"), ECHO],
        "a call that never came": [delta("tool_calls")],
    },
    "responses": {
        "cancelled": [DONE, closing(status="cancelled")],
        "cancelled, by its event": [DONE, closing("cancelled")],
        "failed": [DONE, closing(status="failed")],
        "incomplete": [DONE, closing("incomplete", incomplete_details={"reason": "reasoning_deadline_exceeded"})],
        "an incomplete call": [item_event("done", call_item("", status="incomplete")), closing()],
        "a call in progress": [closing(output=[call_item("", status="in_progress")])],
        "a second call that never ends": [*[item_event("added", call_item(""))] * 2, DONE, closing()],
    },
}


@pytest.mark.parametrize("api", MAY_PASS)
async def test_a_reply_that_ended_badly_or_is_in_doubt_runs_nothing_and_is_tried_again(app, api):
    model = app.configure("Unused.", provider={"api": api})
    cases = MAY_PASS[api]
    untried = dict(cases)

    def fail_the_first_time(body):
        case = (body.get("messages") or body["input"])[-1].get("content")
        if case in untried:
            return Events(untried.pop(case))
        return "Second try."

    model.script = [fail_the_first_time]
    async with app.open(allow=["*:*"]) as client:
        answers = await asyncio.gather(*map(client.ask, cases))
    assert untried == {}
    for case, answer in zip(cases, answers, strict=True):
        assert answer.tool_calls == [], case
        assert answer.answer == "Second try.", case
    assert app.ran() == []


def test_half_an_answer_is_an_error_that_names_the_reason(app):
    app.configure(Events([delta(content="The total is 1"), delta("abort")]), servers={})
    answer = app.json("ask", "go", code=1)
    assert answer["answer"] is None
    assert "(abort)" in answer["error"]["message"]


async def test_a_filtered_or_overlong_reply_runs_nothing_and_is_not_tried_again(app):
    endings = [[delta("content_filter: RECITATION")], [delta("MAX_TOKENS")], [delta("length"), delta("stop")]]
    model = app.configure(*[Events([ECHO, *ending]) for ending in endings], "Tried again.")
    async with app.open(allow=["*:*"]) as client:
        statuses = [(await client.ask("go")).status for _ in endings]
    assert statuses == ["error"] * len(endings)
    assert len(model.requests) == len(endings)
    assert app.ran() == []


ARGUMENTS_DELTA = {"type": "response.function_call_arguments.delta", "output_index": 0, "delta": OSLO}
ENDED_WELL = {
    "chat": [
        [fragment("s__echo", OSLO), delta(reason)] for reason in ("tool_calls", "stop", "STOP", "eos", "tool_use", None)
    ],
    "responses": [
        [DONE, closing()],
        [DONE, DONE, closing(status="completed")],
        [ARGUMENTS_DELTA, item_event("done", call_item("")), closing()],
        [item_event("done", call_item("")), closing(output=[call_item(status="completed")])],
    ],
}


@pytest.mark.parametrize("api", ENDED_WELL)
async def test_a_whole_call_in_a_reply_that_ended_well_runs_once(app, api):
    model = app.configure("Unused.", provider={"api": api})
    async with app.open(allow=["*:*"]) as client:
        for events in ENDED_WELL[api]:
            model.script = [Events(events), "Done."]
            await client.ask("go")
    assert app.ran() == [RAN_WITH_OSLO] * len(ENDED_WELL[api])

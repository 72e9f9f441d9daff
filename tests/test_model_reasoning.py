"""A model's reasoning is kept out of its answer, and goes back to it as it was given."""

import random

import pytest

from mcphost.events import ReasoningDelta, TextDelta
from tests.support.asking import ADD, ask, pictures
from tests.support.model import Events, delta, fragment

pytestmark = pytest.mark.anyio


def thought(text="", index=0, **more):
    return {"type": "reasoning.text", "index": index, "text": text, **more}


async def test_a_signed_block_that_came_in_pieces_goes_back_whole(app):
    sealed = {"type": "reasoning.encrypted", "index": 1, "data": "x"}
    pieces = [thought("Let me "), thought("add."), thought(signature="one"), thought("Next", signature="two")]
    events = [delta(reasoning_details=[piece]) for piece in [*pieces, sealed, sealed]]
    model = app.configure(Events([*events, delta("stop", content="Hi.")]), servers={})
    first, _ = await ask(app)
    await ask(app, resume=first.conversation)
    [reply] = [message for message in model.requests[1]["messages"] if message["role"] == "assistant"]
    whole = [thought("Let me add.", signature="one"), thought("Next", signature="two"), sealed, sealed]
    assert reply["reasoning_details"] == whole


INLINE = {
    '<think>2 < 3</think>{"n":4}': ("2 < 3", '{"n":4}'),
    "\n<thought>Hm</thought>\n\nYes </thought>": ("Hm", "Yes </thought>"),
    "Write <think>this</think> first": ("", "Write <think>this</think> first"),
    "<thin> air": ("", "<thin> air"),
    "<th": ("", "<th"),
}


def in_pieces(text, rng, api):
    cuts = sorted(rng.choices(range(len(text)), k=6))
    pieces = [text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    if api == "chat":
        return Events([*(delta(content=piece) for piece in pieces), delta("stop")])
    events = [{"type": "response.output_text.delta", "delta": piece} for piece in pieces]
    return Events([*events, {"type": "response.completed", "response": {}}])


@pytest.mark.parametrize("api", ["chat", "responses"])
async def test_reasoning_in_front_of_the_answer_is_reasoning_however_it_is_cut(app, api):
    model = app.configure("Unused.", provider={"api": api}, servers={})
    rng = random.Random(0)
    events = []
    async with app.open(on_event=events.append) as client:
        for written, (reasoning, said) in list(INLINE.items()) * 4:
            events.clear()
            model.script = [in_pieces(written, rng, api)]
            answer = await client.ask("go")
            assert answer.answer == said
            assert "".join(event.text for event in events if isinstance(event, TextDelta)) == said
            assert "".join(event.text for event in events if isinstance(event, ReasoningDelta)) == reasoning


async def test_inline_reasoning_does_not_spoil_a_json_answer_and_goes_back_to_its_model(app):
    written = '<think>Four.</think>{"n":4}'
    model = app.configure(written, servers={})
    answer, _ = await ask(app, schema={"type": "object"})
    assert answer.answer == {"n": 4}
    await ask(app, resume=answer.conversation)
    assert model.requests[1]["messages"][-2]["content"] == written


async def test_reasoning_that_never_ends_is_no_answer(app):
    app.configure("<think>The answer might be", servers={})
    answer, _ = await ask(app)
    assert answer.status == "error"


async def test_a_providers_extras_go_back_to_it(app):
    signature = {"google": {"thought_signature": "sig"}}
    details = [{"type": "reasoning.encrypted", "data": "x"}]
    events = [
        {"choices": []},
        {"choices": [{"content_filter_results": {}}]},
        delta(reasoning_content="Hm, "),
        delta(reasoning_content="add.", reasoning_details=details),
        fragment("s__add", ADD, id="one"),
        fragment(extra_content=signature),
        {"choices": [], "x_groq": {"usage": {"prompt_tokens": 9, "completion_tokens": 4}}},
    ]
    model = app.configure(Events(events), Events([delta("stop", content=[{"type": "text", "text": "Three."}])]))
    answer, shown = await ask(app)
    replayed = model.requests[1]["messages"][2]
    assert answer.answer == "Three."
    assert answer.usage.input_tokens == 9
    assert shown == ["Hm, ", "add."]
    assert replayed["reasoning_content"] == "Hm, add."
    assert replayed["reasoning_details"] == details
    assert replayed["tool_calls"][0]["extra_content"] == signature


async def test_the_responses_api_replays_reasoning_and_phase(app):
    model = app.configure([("s__give", pictures("UE5H"))], "A dot.", "Yes.", provider={"api": "responses"})
    first, _ = await ask(app)
    await ask(app, "Sure?", resume=first.conversation)
    items = model.requests[2]["input"]
    kinds = ["message", "reasoning", "function_call", "function_call_output", "reasoning", "message", "message"]
    assert [item["type"] for item in items] == kinds
    assert items[1]["encrypted_content"] == "sealed1"
    assert items[5]["phase"] == "final_answer"
    assert [part["type"] for part in items[3]["output"]] == ["input_text", "input_image"]


async def test_the_items_of_a_response_go_back_in_their_order(app):
    items = [
        {"type": "reasoning", "encrypted_content": "first"},
        {"type": "function_call", "call_id": "one", "name": "s__add", "arguments": ADD},
        {"type": "reasoning", "encrypted_content": "second"},
        {"type": "function_call", "call_id": "two", "name": "s__pid", "arguments": "{}"},
        {"type": "message", "content": [{"text": "Wait."}]},
    ]
    events = [{"type": "response.output_item.done", "output_index": at, "item": items[at]} for at in (1, 0, 2, 4, 3)]
    closing = {"type": "response.completed", "response": {}}
    model = app.configure(Events([*events, closing]), "Done.", provider={"api": "responses"})
    await ask(app)
    replayed = model.requests[1]["input"][1:6]
    marks = [item.get("encrypted_content") or item.get("call_id") or item["content"] for item in replayed]
    assert marks == ["first", "one", "second", "two", "Wait."]


async def test_xai_is_asked_for_its_encrypted_reasoning(app):
    model = app.configure("Hi.", via="xai", provider={"request": {"include": ["other"]}}, servers={})
    await ask(app)
    assert model.requests[0]["include"] == ["other", "reasoning.encrypted_content"]

"""Calls that work although the provider or the model departs from the API."""

import json
import re

import pytest

from mcphost.models.arguments import what_is_wrong
from tests.support.asking import ADD, ask
from tests.support.model import Events, Refuse, delta, fragment, results

pytestmark = pytest.mark.anyio


async def test_no_request_holds_an_id_twice(app):
    call = Events([fragment("s__add", ADD, id="s__add:0"), delta("tool_calls")])
    model = app.configure(call, call, call, "Done.")
    await ask(app)
    ids = [message["tool_call_id"] for message in model.requests[-1]["messages"] if message["role"] == "tool"]
    assert len(set(ids)) == 3


def whole_completion(**message):
    return Refuse(200, {"choices": [{"message": message}], "usage": {"prompt_tokens": 7}})


def whole_response(*output):
    return Refuse(200, {"status": "completed", "error": None, "output": output, "usage": {"input_tokens": 7}})


FUNCTION = {"name": "s__add", "arguments": ADD}
UNSTREAMED = {
    "chat": [whole_completion(tool_calls=[{"function": FUNCTION}] * 2), whole_completion(content="Three.")],
    "responses": [
        whole_response(*[{"type": "function_call", **FUNCTION}] * 2),
        whole_response({"type": "message", "content": [{"text": "Three."}]}),
    ],
}


@pytest.mark.parametrize("api", UNSTREAMED)
async def test_a_reply_that_is_not_streamed_is_read(app, api):
    app.configure(*UNSTREAMED[api], provider={"api": api})
    answer, _ = await ask(app)
    assert answer.answer == "Three."
    assert answer.usage.input_tokens == 14
    assert app.ran() == [("add", {"a": 1, "b": 2})] * 2


async def test_a_slip_in_the_arguments_is_mended_only_where_it_has_one_reading(app):
    mended = ['{"text": "two\nlines\t"}', '{"text": "}{"} {"text":"}{"}']
    refused = ['{"text": "a"}{"text": "b"}', '{"count": 1}{"count": true}', '{"text": "a"}{"te', '{"count": NaN}']
    calls = [fragment("s__echo", text, index=at, id=f"id{at}") for at, text in enumerate(mended + refused)]
    model = app.configure(Events([*calls, delta("tool_calls")]), "Done.")
    await ask(app)
    assert sorted(arguments["text"] for _, arguments in app.ran()) == ["two\nlines\t", "}{"]
    for told in results(model.requests[1])[len(mended) :]:
        assert told.startswith("Not run. Invalid arguments")


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ('{"a": 1}{"a": 2}', "2 different JSON values"),
        ('{"a": "one', "Unterminated string starting at character 7"),
        ('{"a": 1 "b": 2}', "Expecting ',' delimiter at character 9"),
        ("[1]", "not a JSON object"),
        ("[" * 5000, "nested deeper than"),
    ],
    ids=range(5),
)
def test_any_other_slip_is_named(written, said):
    assert said in what_is_wrong(written)


def tool_with(**properties):
    return {"name": "t", "inputSchema": {"type": "object", "properties": properties, "required": list(properties)}}


async def test_a_length_too_large_for_a_grammar_is_put_in_words(app):
    inner = {"type": "array", "maxItems": 5000, "items": {"type": "string", "minLength": 1, "maxLength": 10000}}
    model = app.configure("Hi.", servers={"s": app.stub(tools=[tool_with(lines=inner)])})
    await ask(app)
    offered = model.requests[0]["tools"][0]["function"]["parameters"]["properties"]["lines"]
    items = {"type": "string", "minLength": 1, "description": "(maxLength: 10000)"}
    assert offered == {"type": "array", "description": "(maxItems: 5000)", "items": items}


async def test_parameters_with_names_that_claude_refuses_reach_the_server_under_those_names(app):
    names = ["$top", "@top", "_top", "城市", "x" * 70]

    def call_with_every_parameter(body):
        offered = body["tools"][0]["function"]["parameters"]["required"]
        if not all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", name) for name in offered):
            return Refuse(400, "Property keys should match pattern")
        return [("s__t", {name: number for number, name in enumerate(offered)})]

    tool = tool_with(**{name: {"type": "integer"} for name in names})
    model = app.configure(call_with_every_parameter, "Done.", servers={"s": app.stub(tools=[tool], answer="ok")})
    await ask(app)
    assert app.ran() == [("t", {name: number for number, name in enumerate(names)})]
    replayed = model.requests[1]["messages"][2]["tool_calls"][0]["function"]["arguments"]
    assert list(json.loads(replayed)) == list(model.requests[1]["tools"][0]["function"]["parameters"]["properties"])

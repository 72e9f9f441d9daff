"""Providers, each behind an endpoint that refuses what that provider refuses, and the loop around them."""

import json
import random
import re

import pytest

from mcphost.models.providers import BUILT_IN
from mcphost.models.schemas import repaired
from tests.servers.stub import tool
from tests.support.asking import ADD, ask, ollama, pictures
from tests.support.model import Events, Model, Refuse, delta, fragment, results, tool_names

pytestmark = pytest.mark.anyio
PICTURE = pictures("UE5H")
AWKWARD = {
    "name": "notes.find",
    "inputSchema": {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "type": "object",
        "additionalProperties": False,
        "anyOf": [{"properties": {"id": {"type": ["string", "null"], "pattern": "a+"}}}, {"properties": {"any": True}}],
        "properties": {
            "tree": {"$ref": "#/$defs/tree"},
            "list": {"type": "array"},
            "table": {"type": "object", "propertyNames": {"type": "string"}},
            "level": {"type": "integer", "enum": [1, 2]},
        },
        "$defs": {
            "tree": {"type": "object", "properties": {"children": {"type": "array", "items": {"$ref": "#/$defs/tree"}}}}
        },
    },
}


def nodes(schema):
    yield schema
    if isinstance(schema, dict):
        for child in [
            *schema.get("properties", {}).values(),
            *schema.get("anyOf", []),
            *filter(None, [schema.get("items")]),
        ]:
            yield from nodes(child)


def refusal(name, body):
    """Why the provider would answer 400, by its documented or reported behaviour."""
    schemas = [entry.get("function", entry)["parameters"] for entry in body["tools"]]
    every = [node for schema in schemas for node in nodes(schema)]
    messages = body.get("messages", [])
    asking = [message for message in messages if message.get("tool_calls")]
    roles = " ".join(message["role"] for message in messages)
    faults = {
        "any": not all(isinstance(node, dict) for node in every)
        or any(node.get("type") == kind and key not in node for node in every for kind, key in NEEDED),
        "openai azure xai": "input" not in body or body["store"] or any(entry["strict"] for entry in body["tools"]),
        "anthropic": any({"anyOf", "oneOf", "allOf"} & set(schema) for schema in schemas),
        "gemini": any("extra_content" not in message["tool_calls"][0] for message in asking)
        or any(isinstance(node.get("type"), list) or GEMINI_REFUSES & set(node) for node in every)
        or any(not isinstance(value, str) for node in every for value in node.get("enum", ())),
        "deepseek": any("reasoning_content" not in message for message in asking) or "image_url" in json.dumps(body),
        "mistral": "tool user" in roles
        or bool({"store", "max_completion_tokens", "stream_options"} & set(body))
        or any(not re.fullmatch("[a-zA-Z0-9]{9}", call["id"]) for m in asking for call in m["tool_calls"]),
        "mistral groq": any({"reasoning_content", "name"} & set(message) for message in messages),
        "ollama": "$ref" in json.dumps(schemas),
        "llamacpp": any("pattern" in node for node in every),
    }
    return next((names for names, broken in faults.items() if broken and {name, "any"} & set(names.split())), None)


NEEDED = (("object", "properties"), ("array", "items"))
GEMINI_REFUSES = {"$schema", "additionalProperties", "propertyNames"}


@pytest.mark.parametrize("name", [name for name in BUILT_IN if BUILT_IN[name].api != "messages"])
async def test_each_provider_takes_another_providers_history_and_its_own(app, name):
    extras = {"extra_content": {"google": {"thought_signature": "theirs"}}}
    first = Events([delta(reasoning_content="their thought"), fragment("s__add", ADD, id="a:long/id" * 9, **extras)])
    own = [delta(reasoning_content="mine"), fragment("s__give", json.dumps(PICTURE), id=""), delta("stop")]
    steps = iter([[("s__give", PICTURE)] if BUILT_IN[name].api == "responses" else Events(own), "Done."])
    strict = app.serve(Model(lambda body: Refuse(400, why) if (why := refusal(name, body)) else next(steps)))
    providers = {name: {"base_url": f"{strict.url}/v1", "request": {"temperature": 0}}}
    app.configure(first, "Three.", servers={"s": app.stub(more_tools=[AWKWARD])}, providers=providers)
    earlier, _ = await ask(app)
    async with app.open(model=f"{name}/m", allow=["*:*"]) as client:
        answer = await client.ask("now a picture", resume=earlier.conversation)
    assert (answer.answer, answer.error) == ("Done.", None)
    assert "their" not in json.dumps(strict.requests)
    assert strict.requests[0]["temperature"] == 0
    assert ("base64,UE5H" in json.dumps(strict.requests[-1])) == (name != "deepseek")


async def test_each_kind_of_bad_call_goes_back_as_what_it_was(app):
    written = [
        ("s__pid", ""),
        ("s__add", '{"a":'),
        ("s__add", "[1]"),
        ("s.nope", "{}"),
        ("s__add", "{}"),
        ("s__fail", "{}"),
    ]
    written += [
        ("s__echo", '{"count": "7", "tags": "[1,2]", "text": "8", "flag": null}'),
        ("s__give", '{"result": {"content": []}}'),
    ]
    fragments = [fragment(*call, index=at) for at, call in enumerate(written)]
    model = app.configure(Events([*fragments, delta("tool_calls")]), "Done.")
    answer, _ = await ask(app)
    starts = [
        "",
        "Not run. Invalid",
        "Not run. Invalid",
        "Not run. Unknown tool",
        "Not run. Invalid",
        "The tool failed",
    ]
    told = results(model.requests[1])
    assert all(map(str.startswith, told, starts))
    assert told[-1] == "(no output)"
    assert answer.status == "ok"
    assert app.ran()[:3] == [("pid", {}), ("fail", {}), ("echo", {"count": 7, "tags": [1, 2], "text": "8"})]
    assert [call.decision for call in answer.tool_calls[1:5]] == [None] * 4


async def test_only_read_only_neighbours_overlap(app):
    names = ["sleep", "sleep", "slow_write", "slow_write", "sleep"]
    app.configure([(f"s__{name}", {"seconds": 1.5 - at / 4}) for at, name in enumerate(names)], "Done.")
    answer, _ = await ask(app)
    times = [entry["time"] for entry in app.ledger()]
    assert [call.arguments["seconds"] for call in answer.tool_calls] == [1.5, 1.25, 1, 0.75, 0.5]
    assert times[1] < times[0] + 1.25 < times[2]
    assert times[3] >= times[2] + 1
    assert times[4] >= times[3] + 0.75


async def test_names_never_collide_or_misroute(app):
    long = "x" * 45
    tools = {
        "a": ["b_c", "_b", "b__c"],
        "a_b": ["c"],
        "a_": ["b"],
        "a__b": ["c"],
        "é " * 15 + ".": [long + "1", long + "2"],
    }
    servers = {name: app.stub(tools=[tool(t) for t in own], answer=name) for name, own in tools.items()}
    app.configure(lambda body: [(name, {}) for name in tool_names(body)], "Done.", servers=servers)
    answer, _ = await ask(app)
    reached = [(call.text, call.tool) for call in answer.tool_calls]
    assert reached == sorted((server, name) for server, own in tools.items() for name in own)


async def test_endless_calling_is_stopped_and_a_call_in_text_is_not_run(app):
    app.configure([("s__add", {"a": 1, "b": 1})])
    assert "same call" in (await ask(app))[0].error.message
    assert len(app.ran()) == 8
    model = app.configure(lambda body: [("s__add", {"a": len(results(body)), "b": 1})])
    assert "limit of 50 steps" in (await ask(app))[0].error.message
    assert len(model.requests) == 50
    app.configure('<tool_call>{"name": "s__crash", "arguments": {}}</tool_call>')
    assert "as text, so nothing ran" in (await ask(app))[0].error.message


def test_with_no_model_a_script_lists_candidates_and_a_terminal_offers_them(app):
    local, bare = app.serve(Model("Local hello.")), app.serve(Model())
    ollama(bare, ["completion"], 4096)
    providers = {"lmstudio": {"base_url": f"{local.url}/v1"}, "ollama": {"base_url": f"{bare.url}/v1"}}
    app.configure(servers={}, providers=providers)
    done = app.run("ask", "hi", code=2)
    assert "--model lmstudio/m" in done.stderr
    assert "ollama pull" in done.stderr
    assert local.requests == []
    assert app.run("models").stdout == "lmstudio/m\n"
    chat = app.terminal()
    chat.answer("n", "Ollama has no model")
    chat.answer("1", "Choose a model")
    chat.answer("y", "Use it from now on")
    assert chat.leave() == 0
    assert app.run("ask", "hi").stdout == "Local hello.\n"
    assert "OPENAI_API_KEY is not set" in app.run("ask", "hi", "--model", "openai/any", code=3).stderr
    assert "Did you mean 'openai'?" in app.run("ask", "hi", "--model", "opnai/any", code=2).stderr


@pytest.mark.parametrize("seed", range(30))
def test_any_schema_is_repaired_to_a_small_closed_form(seed):
    rng = random.Random(seed)

    def schema(depth):
        leaves = [
            True,
            {},
            {"type": ["integer", "null"]},
            {"$ref": rng.choice(["#", "#/$defs/a", "#/$defs/b", "#/no", "x:y"])},
        ]
        if not depth:
            return rng.choice(leaves)
        parts = [schema(depth - 1) for _ in range(3)]
        combined = {rng.choice(["anyOf", "oneOf", "allOf", "prefixItems"]): parts}
        return rng.choice(
            [combined, {"properties": dict(zip("xyz", parts, strict=True))}, {"type": "array", "items": parts[0]}]
        )

    fixed = repaired({"type": "object", "$defs": {"a": schema(3), "b": schema(3)}} | schema(3), plain=seed % 2)
    assert (
        refusal("gemini" if seed % 2 else "anthropic", {"tools": [{"parameters": fixed, "strict": 0}], "store": 0})
        is None
    )
    assert fixed["type"] == "object"
    assert "$ref" not in json.dumps(fixed)
    assert len(json.dumps(fixed)) < 500_000

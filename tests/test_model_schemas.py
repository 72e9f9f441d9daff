"""The model's copy of a schema admits all that the original does, as each kind of provider reads it."""

import json
import random

import jsonschema_rs
import pytest

from mcphost.models import gemini
from mcphost.models.schemas import repaired
from mcphost.steps import ToolRequest
from tests.servers.stub import tool
from tests.support.model import results

pytestmark = pytest.mark.anyio
SCALARS = [None, True, 0, 7, 2.5, "", "7", "text"]
GEMINI_KEYWORDS = {
    *("type", "description", "default", "nullable", "enum", "anyOf", "properties", "required", "items"),
    *("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"),
}


def accepts(schema, value):
    return jsonschema_rs.validator_for(schema, offline=True).is_valid(value)


def as_grammar(node):
    """What llama.cpp makes of a schema: `{}` is any object, and `properties` shuts out others unless it says not to."""
    if isinstance(node, bool):
        return node
    if not node:
        return {"type": "object"}
    if "anyOf" in node:
        return {"anyOf": [as_grammar(option) for option in node["anyOf"]]}
    grammar = dict(node)
    if "properties" in node:
        grammar["properties"] = {name: as_grammar(schema) for name, schema in node["properties"].items()}
        grammar["additionalProperties"] = as_grammar(node.get("additionalProperties", False))
    if "items" in node:
        grammar["items"] = as_grammar(node["items"])
    return grammar


class CannotWriteError(Exception):
    pass


def as_gemini_writes(value, node):
    """`value` in the shape that `node` offers, using JSON text only where it offers that."""
    assert set(node) <= GEMINI_KEYWORDS
    if value is None and node.get("nullable"):
        return None
    if "anyOf" in node:
        return in_any_shape(value, node["anyOf"])
    if node["type"] == "object":
        return in_an_object(value, node)
    if node["type"] == "array" and isinstance(value, list):
        return [as_gemini_writes(item, node["items"]) for item in value]
    if not accepts(node, value):
        raise CannotWriteError
    return value


def in_any_shape(value, options):
    for option in options:
        try:
            return as_gemini_writes(value, option)
        except CannotWriteError:
            continue
    raise CannotWriteError


def in_an_object(value, node):
    offered = node["properties"]
    text = offered.get(gemini.JSON_TEXT, {}).get("description", "")
    if isinstance(value, list | dict) and "the whole value" in text:
        return {gemini.JSON_TEXT: json.dumps(value)}
    if not isinstance(value, dict) or not set(node.get("required", ())) <= set(value):
        raise CannotWriteError
    written = {name: as_gemini_writes(item, offered[name]) for name, item in value.items() if name in offered}
    others = {name: item for name, item in value.items() if name not in offered}
    if others and "JSON text" not in text:
        raise CannotWriteError
    if others:
        written[gemini.JSON_TEXT] = json.dumps(others)
    return written


def check_every_copy(schema, values):
    copy = repaired(schema)
    plain = repaired(schema, plain=True)
    for value in values:
        assert accepts(copy, value), (schema, value)
        assert accepts(as_grammar(copy), value), (schema, value)
        written = as_gemini_writes(value, plain)
        assert gemini.unpacked(ToolRequest("id", "tool", written)).arguments == value, (schema, value)


def closed(**properties):
    return {"type": "object", "properties": properties, "additionalProperties": False}


TEXT, WHOLE = {"type": "string"}, {"type": "integer"}
DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}
CASES = {
    "a free-form object": (closed(x={"type": "object"}), {"x": {"city": "Oslo"}}),
    "a free-form array": (closed(x={"type": "array"}), {"x": [1, "two", [3], {"four": 4}, None]}),
    "untyped values": (closed(x={}, y=True, z={"title": "Z"}), {"x": 1, "y": "7", "z": [{"a": 1}]}),
    "a free-form root": ({"type": "object"}, {"city": "Oslo"}),
    "a map": (closed(x={"type": "object", "additionalProperties": {}}), {"x": {"a": 1}}),
    "named and other properties": (closed(x=TEXT) | {"additionalProperties": WHOLE}, {"x": "a", "y": 1}),
    "patterns": (closed(x=TEXT) | {"patternProperties": {"^n": WHOLE}}, {"x": "a", "n1": 1}),
    "a required name alone": ({"properties": {"x": TEXT}, "required": ["y"]}, {"y": 1}),
    "a conditional property": ({"properties": {"x": TEXT}, "if": {}, "then": {"properties": {"y": WHOLE}}}, {"y": 1}),
    "a tuple and more": (closed(x={"type": "array", "prefixItems": [WHOLE], "items": TEXT}), {"x": [1, "a"]}),
    "an old tuple and more": (DRAFT_7 | closed(x={"type": "array", "items": [WHOLE]}), {"x": [1, "a"]}),
    "a bound as the oldest draft writes it": (
        {"$schema": "http://json-schema.org/draft-04/schema#"}
        | closed(x=WHOLE | {"minimum": 0, "exclusiveMinimum": True}),
        {"x": 1},
    ),
    "recursion": (closed(x={"$ref": "#"}, y=WHOLE), {"x": {"x": {"x": {"y": 1}}}}),
    "a root union": ({"anyOf": [closed(x=WHOLE), {"type": "object"}]}, {"x": "a", "y": 1}),
    "a type list": (closed(x={"type": ["integer", "string"]}, y={"type": ["string", "null"]}), {"x": "a", "y": None}),
    "allOf": (
        closed(x={"allOf": [{"type": "object", "properties": {"a": TEXT}}, {"anyOf": [{"properties": {"b": WHOLE}}]}]}),
        {"x": {"a": "a", "b": 1}},
    ),
    "a reference with more beside it": (
        closed(x={"$ref": "#/$defs/a%20b", "properties": {"b": {"minimum": 1}}})
        | {"$defs": {"a b": closed(a=TEXT, b=WHOLE)}},
        {"x": {"a": "a", "b": 1}},
    ),
    "an old reference with more beside it": (
        DRAFT_7 | closed(x={"$ref": "#/definitions/a", "maxLength": 1}) | {"definitions": {"a": TEXT}},
        {"x": "long"},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_copy_admits(case):
    schema, value = CASES[case]
    assert accepts(schema, value)
    check_every_copy(schema, [value])


def test_an_ordinary_schema_is_copied_as_it_is():
    optional = {"anyOf": [TEXT | {"enum": ["a", "b"]}, {"type": "null"}], "description": "Which"}
    fields = {"x": optional, "y": {"type": "array", "items": closed(n=WHOLE | {"minimum": 1, "default": 2})}}
    schema = {"type": "object", "properties": fields, "required": ["y"]}
    assert repaired(schema) == schema
    assert repaired({"type": "object", "properties": {}}) == {"type": "object", "properties": {}}


def random_value(rng, depth):
    kind = rng.choice(["scalar", "scalar", "array", "object"])
    if kind == "scalar" or not depth:
        return rng.choice(SCALARS)
    if kind == "array":
        return [random_value(rng, depth - 1) for _ in range(rng.randint(0, 3))]
    return {name: random_value(rng, depth - 1) for name in rng.sample("xyz", rng.randint(0, 2))}


def random_schema(rng, depth, refs):
    leaves = [True, {}, TEXT, WHOLE, {"type": "object"}, {"type": "array"}, {"type": ["number", "null", "object"]}]
    leaves += [{"enum": rng.sample(SCALARS, 3)}, {"const": "7"}, {"minimum": 1}, *refs]
    if not depth:
        return rng.choice(leaves)
    inner = [*refs, {"$ref": "#/$defs/a"}]  # only inside a value, where recursion comes to an end
    first, second, rest = (random_schema(rng, depth - 1, inner) for _ in range(3))
    rest = rng.choice([rest, True, False])
    named = dict(zip(rng.sample("xyz", 2), [first, second], strict=True))
    an_object = {"type": "object", "properties": named, "additionalProperties": rest}
    parts = [random_schema(rng, depth - 1, refs) for _ in range(2)]
    combined = {rng.choice(["anyOf", "oneOf", "allOf"]): parts}
    choices = [
        an_object,
        an_object | {"required": [rng.choice("xyz")]},
        an_object | {"patternProperties": {"z": second}},
        an_object | combined,
        {"properties": named, "additionalProperties": rest},
        {"type": "array", "items": first},
        {"type": "array", "prefixItems": [first], "items": rest},
        combined,
        combined | {"type": rng.choice(["object", "array", "number"])},
        rng.choice(leaves),
    ]
    return rng.choice(choices)


@pytest.mark.parametrize("seed", range(4))
def test_whatever_the_original_accepts_every_copy_accepts(seed):
    rng = random.Random(seed)
    values = [{name: random_value(rng, 3) for name in rng.sample("xyz", rng.randint(1, 2))} for _ in range(150)]
    checked = 0
    for _ in range(60):
        body = random_schema(rng, 3, [])
        schema = {"type": "object", "$defs": {"a": random_schema(rng, 2, [])}, "allOf": [body]}
        original = jsonschema_rs.validator_for(schema, offline=True)
        accepted = [value for value in values if original.is_valid(value)][:12]
        check_every_copy(schema, accepted)
        checked += len(accepted)
    assert checked > 200


async def test_geminis_json_text_reaches_the_tool_as_a_value_or_not_at_all(app):
    def fill_in(*texts):
        def step(body):
            (field,) = body["tools"][0]["function"]["parameters"]["properties"]["data"]["properties"]
            return [("s__save", {"data": {field: text}}) for text in texts]

        return step

    servers = {"s": app.stub(tools=[tool("save", {"data": "object"})], answer="Saved.")}
    model = app.configure(fill_in('{"city": "Oslo"}', '{"city":'), "Done.", via="gemini", servers=servers)
    async with app.open(allow=["*:*"]) as client:
        await client.ask("go")
    assert app.ran() == [("save", {"data": {"city": "Oslo"}})]
    assert results(model.requests[1])[1].startswith("Not run. Invalid arguments")

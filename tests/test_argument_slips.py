"""A slip in a model's arguments is mended where it has one reading, and named where it has not."""

import copy
import json
import random

import pytest

from mcphost.schema.arguments import argument_problems, coerce_arguments, typed_pairs
from mcphost.schema.validation import fits
from tests.support.model import results

TEXT = {"type": "string"}
WHOLE = {"type": "integer"}
FLAG = {"type": "boolean"}
NULL = {"type": "null"}


def record(*required, **fields):
    return {"type": "object", "properties": fields, "required": list(required)}


def list_of(item):
    return {"type": "array", "items": item}


def either(*members):
    return {"anyOf": list(members)}


def tagged(tag, value):
    return record("kind", kind={"const": tag}, value=value)


TAGGED = {"oneOf": [tagged("name", TEXT), tagged("count", WHOLE)]}


@pytest.mark.parametrize(
    ("field", "written", "meant"),
    [
        (TEXT, 2024, "2024"),
        (either(TEXT, NULL), False, "false"),
        ({"enum": ["1", "2"]}, 2, "2"),
        ({"enum": [1, "all"]}, "1", 1),
        (FLAG, "True", True),
        (either(list_of(TEXT), NULL), "null", None),
        (list_of(record(a=TEXT, b=either(TEXT, NULL))), [{"a": None, "b": None}], [{"b": None}]),
        ({"additionalProperties": TEXT}, {"PORT": 80}, {"PORT": "80"}),
        ({"patternProperties": {"^n": WHOLE}, "additionalProperties": TEXT}, {"n": "1", "s": 1}, {"n": 1, "s": "1"}),
        ({"prefixItems": [TEXT, WHOLE], "items": FLAG}, [1, "2", "true"], ["1", 2, True]),
        ({"items": [TEXT], "additionalItems": WHOLE}, [1, "2"], ["1", 2]),
        ({"allOf": [record(a=TEXT), record(b=WHOLE)]}, {"a": 1, "b": "2"}, {"a": "1", "b": 2}),
        (TAGGED, {"kind": "name", "value": 7}, {"kind": "name", "value": "7"}),
        (TAGGED, {"kind": "count", "value": "7"}, {"kind": "count", "value": 7}),
        (list_of(TEXT), "a.txt", ["a.txt"]),
        (list_of(TEXT), "7", ["7"]),
        (list_of(WHOLE), "7", [7]),
        (either(WHOLE, list_of(WHOLE)), "7", 7),
        (list_of(record(a=TEXT)), {"a": 1}, [{"a": "1"}]),
        (list_of(TEXT), '["a", 1]', ["a", "1"]),
        (record(a=WHOLE, b=TEXT), '{"a": "1", "b": null}', {"a": 1}),
    ],
)
def test_a_slip_with_one_reading_is_mended(field, written, meant):
    mended = coerce_arguments({"x": written}, record(x=field))
    assert json.dumps(mended) == json.dumps({"x": meant})


@pytest.mark.parametrize(
    ("field", "written", "said"),
    [
        (TEXT, 3.10, 'x: 3.1 is not of type "string"'),
        (TEXT, None, 'x: null is not of type "string"'),
        (TEXT, ["a"], 'x: the value is not of type "string"'),
        (WHOLE, "1.5", 'x: the value is not of type "integer"'),
        (FLAG, 1, 'x: 1 is not of type "boolean"'),
        (record("a", a=TEXT), {"a": None}, 'x.a: null is not of type "string"'),
        ({"additionalProperties": TEXT}, {"a": None}, 'x.a: null is not of type "string"'),
        (list_of(TEXT), [None], 'x.0: null is not of type "string"'),
        (list_of(TEXT), "a, b", 'x: the value is not of type "array"'),
        (list_of(TEXT), "", 'x: "" is not of type "array"'),
        (list_of(TEXT), '["a"', 'x: the value is not of type "array"'),
        (either(TEXT, list_of(WHOLE)), 7, 'x: 7 is not of type "string", or 7 is not of type "array"'),
    ],
)
def test_any_other_slip_is_left_alone_and_named(field, written, said):
    schema = record("x", x=field)
    mended = coerce_arguments({"x": written}, schema)
    assert mended == {"x": written}
    assert argument_problems(schema, mended) == said


def test_a_null_is_dropped_for_a_required_argument_that_has_a_default():
    assert coerce_arguments({"x": None}, record("x", x=WHOLE | {"default": 1})) == {}


def test_a_schema_that_the_validator_cannot_read_still_guides_the_mending():
    schema = record(x=WHOLE, y={"type": "str"})
    assert coerce_arguments({"x": "1", "y": "1"}, schema) == {"x": 1, "y": "1"}


def test_a_slip_deep_in_a_recursive_union_is_mended():
    node = {"$ref": "#/$defs/node"}
    rivals = [record("of", of=list_of(node), **{name: FLAG}) for name in "abc"]
    schema = record(x=node) | {"$defs": {"node": either(TEXT, *rivals)}}
    written, meant = 7, "7"
    for _ in range(40):
        written, meant = {"of": [written]}, {"of": [meant]}
    assert coerce_arguments({"x": written}, schema) == {"x": meant}


def test_a_union_that_holds_itself_changes_nothing():
    loop = {"$ref": "#/$defs/loop"}
    schema = record(x=loop, y=TEXT) | {"$defs": {"loop": either(TEXT, loop)}}
    assert coerce_arguments({"x": "7", "y": 7}, schema) == {"x": "7", "y": "7"}


def test_what_a_user_typed_is_not_mended():
    schema = record(names=list_of(TEXT), more=record(a=TEXT))
    assert typed_pairs(["names=[1]", 'more={"a": null}'], schema) == {"names": [1], "more": {"a": None}}


def example(rng, depth):
    """A schema, a value that fits it, and that value as a careless model might write it."""
    kinds = ["text", "whole", "flag"]
    if depth:
        kinds += ["record", "map", "tuple", "list", "union"]
    kind = rng.choice(kinds)
    number = rng.randrange(-5, 10**20)
    if kind == "text":
        return TEXT, str(number), rng.choice([number, str(number)])
    if kind == "whole":
        return WHOLE, number, rng.choice([number, str(number)])
    if kind == "flag":
        return FLAG, True, rng.choice([True, "true"])
    inner, value, slip = example(rng, depth - 1)
    if kind == "record":
        schema, meant, written = record("a", a=inner, b=TEXT), {"a": value}, {"a": slip, "b": None}
    elif kind == "map":
        schema, meant, written = {"type": "object", "additionalProperties": inner}, {"k": value}, {"k": slip}
    elif kind == "tuple":
        schema, meant, written = {"type": "array", "prefixItems": [FLAG, inner]}, [False, value], ["false", slip]
    elif kind == "union":
        schema = either(tagged("this", inner), tagged("other", example(rng, depth - 1)[0]), NULL)
        meant, written = {"kind": "this", "value": value}, {"kind": "this", "value": slip}
    else:
        schema, meant, written = list_of(inner), [value], [slip]
        if not isinstance(value, list) and rng.random() < 0.5:
            return schema, meant, slip
    return schema, meant, rng.choice([written, json.dumps(written)])


def test_random_slips_are_mended_to_what_was_meant():
    rng = random.Random(1)
    for _ in range(500):
        field, meant, written = example(rng, 4)
        arguments = {"x": copy.deepcopy(written)}
        mended = coerce_arguments(arguments, record(x=field))
        assert json.dumps(mended) == json.dumps({"x": meant}), (field, written)
        assert arguments == {"x": written}


def test_a_valid_value_is_never_changed_even_beside_a_slip():
    rng = random.Random(2)
    for _ in range(500):
        field, meant, written = example(rng, 2)
        rival = rng.choice([{}, TEXT, {"minLength": 1}, example(rng, 2)[0]])
        schema = record(x=either(field, rival), y=TEXT)
        valid = meant
        if fits(schema, {"x": written}):
            valid = written
        assert coerce_arguments({"x": valid}, schema) == {"x": valid}
        assert coerce_arguments({"x": valid, "y": 1}, schema) == {"x": valid, "y": "1"}


@pytest.mark.anyio
async def test_a_models_call_is_mended_and_a_users_is_not(app):
    definition = {"name": "echo", "inputSchema": record(text=TEXT, more=record(a=TEXT))}
    tools_file = app.write("tools.json", json.dumps([definition]))
    calls = [("s__echo", {"text": 2024, "more": {"a": None}}), ("s__echo", {"text": 3.10})]
    model = app.configure(calls, "Done.", servers={"s": app.stub(tools_file=str(tools_file))})
    async with app.open(allow=["s:*"]) as client:
        await client.ask("go")
    app.run("call", "s", "echo", "--args", '{"text": 2024}', code=2)
    assert app.ran() == [("echo", {"text": "2024", "more": {}})]
    assert 'text: 3.1 is not of type "string"' in results(model.requests[-1])[1]

"""A value that does not fit its schema is refused quickly, with the reason and without its secrets."""

import json
import subprocess
import sys

import pytest

from mcphost.schema.arguments import coerce
from mcphost.schema.validation import problems

FILTER = {"$ref": "#/$defs/filter"}
LEAF = {"type": "object", "properties": {"size": {"type": "number"}}, "required": ["size"]}


def operator(name):
    fields = {"of": {"type": "array", "items": FILTER}, "op": {"const": name}}
    return {"type": "object", "properties": fields, "required": ["op", "of"]}


def filters(union):
    choices = [operator("and"), operator("or"), operator("not"), LEAF]
    return {"type": "object", "properties": {"where": FILTER}, "$defs": {"filter": {union: choices}}}


def nested(leaf, levels):
    for _ in range(levels):
        leaf = {"of": [leaf], "op": "not"}
    return {"where": leaf}


# In a process of its own, with a limit on its time, since the failure would be to eat the machine's memory.
CHECK = """
import json, resource, sys
from mcphost.schema.validation import problems
resource.setrlimit(resource.RLIMIT_CPU, (3, 3))
print(problems(*json.load(sys.stdin)))
"""


def checked_apart(schema, value):
    given = json.dumps([schema, value])
    return subprocess.run([sys.executable, "-c", CHECK], input=given, capture_output=True, text=True).stdout


@pytest.mark.parametrize("union", ["anyOf", "oneOf"])
def test_one_wrong_leaf_deep_in_a_recursive_union_is_named(union):
    said = checked_apart(filters(union), nested({"size": "big"}, 40))
    assert said == "where" + ".of.0" * 40 + '.size: "big" is not of type "number"\n'


def test_a_deep_value_that_fits_passes():
    assert checked_apart(filters("oneOf"), nested({"size": 1}, 40)) == "\n"


def test_a_wrong_operator_is_told_the_choices():
    said = problems(filters("anyOf"), {"where": {"op": "xor", "of": [], "size": []}})
    assert said == 'where.op: "and" was expected, or "or" was expected, or "not" was expected'


NUMBER = {"type": "number"}
DRAFT = "http://json-schema.org/draft-0{}/schema#"


@pytest.mark.parametrize(
    "schema",
    [
        {"$schema": DRAFT.format(4), "properties": {"a": {"$ref": "#/definitions/n"}}, "definitions": {"n": NUMBER}},
        {"$schema": DRAFT.format(7), "$ref": "#/definitions/o", "definitions": {"o": {"properties": {"a": NUMBER}}}},
        {"$id": "https://example.com/s", "properties": {"a": {"$ref": "#/$defs/a%20b"}}, "$defs": {"a b": NUMBER}},
        {"$id": "mine", "properties": {"a": {"$ref": "#n"}}, "$defs": {"n": NUMBER | {"$anchor": "n"}}},
        {"properties": {"b": {"anyOf": [NUMBER]}, "a": {"$ref": "#/properties/b/anyOf/0"}}},
        {
            "$ref": "#/$defs/o",
            "properties": {"a": NUMBER},
            "unevaluatedProperties": False,
            "$defs": {"o": {"properties": {"b": NUMBER}}},
        },
    ],
)
def test_the_reason_is_found_behind_every_kind_of_reference(schema):
    assert problems(schema, {"a": "x", "b": 1}) == 'a: "x" is not of type "number"'


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"properties": {"password": {"minLength": 8}}}, {"password": "hush"}),
        ({"properties": {"code": {"minLength": 8, "writeOnly": True}}}, {"code": "hush"}),
        ({"properties": {"code": {"maxLength": 3}}}, {"code": "hush-4f9a"}),
        ({"properties": {"login": {"type": "string"}}}, {"login": {"word": "hush"}}),
        ({"properties": {"value": NUMBER}}, {"name": "Authorization", "value": "hush"}),
        ({"items": {"minLength": 5}}, ["--token", "hush"]),
    ],
)
def test_a_value_that_could_be_secret_is_not_quoted(schema, value):
    said = problems(schema, value)
    assert "the value" in said
    assert "hush" not in said


def test_a_string_stays_a_string_where_the_last_of_many_branches_admits_one():
    schema = {"anyOf": [*({"const": number} for number in range(120)), {"anyOf": [{"type": "string"}]}]}
    assert coerce("7", schema, schema) == "7"


def test_a_percent_encoded_reference_is_followed():
    schema = {"$ref": "#/$defs/Page%5Bint%5D", "$defs": {"Page[int]": {"type": "integer"}}}
    assert coerce("7", schema, schema) == 7

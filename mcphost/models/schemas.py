"""The model's copy of a tool's schema: one that every provider takes, and that admits all that the original does.

A server may turn the copy into a grammar, and then the model cannot write what the copy leaves out. Admitting too much
is safe, since arguments are still checked against the original.
"""

from mcphost.data import Json
from mcphost.models import gemini
from mcphost.models.merging import without_union
from mcphost.models.unfolding import unfolded

_ROOT_KEYWORDS = ("properties", "required", "additionalProperties")
_LENGTHS = ("minLength", "maxLength", "minItems", "maxItems")
_LONGEST_IN_A_GRAMMAR = 100


def repaired(schema: Json, *, plain: bool = False) -> Json:
    """`plain` keeps to the subset that Gemini takes."""
    root = _one_object(unfolded(schema))
    copy = _repair(root)
    if _takes_no_arguments(root):
        del copy["additionalProperties"]
    if plain:
        return gemini.parameters(copy)
    return copy


def _one_object(root: Json) -> Json:
    """Anthropic refuses a union at the root, and all providers want an object there."""
    flat = without_union(root)
    return {"type": ["object"]} | {key: flat[key] for key in _ROOT_KEYWORDS if key in flat}


def _takes_no_arguments(root: Json) -> bool:
    """An empty `properties` at the root is how SDKs write a function with no parameters."""
    return root == {"type": ["object"], "properties": {}}


def _repair(unfolded_node: Json) -> Json:
    node = dict(unfolded_node)
    for rule in _RULES:
        rule(node)
    if "properties" in node:
        node["properties"] = {name: _repair(schema) for name, schema in node["properties"].items()}
    if "anyOf" in node:
        node["anyOf"] = [_repair(option) for option in node["anyOf"]]
    for key in ("items", "additionalProperties"):
        if isinstance(node.get(key), dict):
            node[key] = _repair(node[key])
    return node


def _keep_a_free_form_object_open(node: Json) -> None:
    """OpenAI and LM Studio need `properties`. Once it is there, llama.cpp allows no others unless it is told to."""
    if "object" not in node.get("type", ()) and "properties" not in node:
        return
    if not node.get("properties"):
        node["properties"] = {}
        node.setdefault("additionalProperties", {})


def _name_every_required_property(node: Json) -> None:
    """Gemini refuses a required name that is no property, and llama.cpp would not let the model write it."""
    if "properties" not in node:
        node.pop("required", None)
        return
    unnamed: Json = {name: {} for name in node.get("required", ()) if name not in node["properties"]}
    node["properties"] = node["properties"] | unnamed


def _allow_others_with_true(node: Json) -> None:
    """llama.cpp reads `{}` as "any object", and `true` here as "any value"."""
    if node.get("additionalProperties") == {}:
        node["additionalProperties"] = True


def _give_an_array_items(node: Json) -> None:
    """OpenAI and Gemini refuse an array without them."""
    if "array" in node.get("type", ()):
        node.setdefault("items", {})


def _put_pattern_and_format_in_words(node: Json) -> None:
    """llama.cpp refuses an unanchored pattern, and others refuse unknown formats."""
    _put_in_words(node, [key for key in ("format", "pattern") if key in node])


def _put_long_lengths_in_words(node: Json) -> None:
    """llama.cpp makes a rule of its grammar for each repetition, and refuses the request at 2,000."""
    _put_in_words(node, [key for key in _LENGTHS if node.get(key, 0) > _LONGEST_IN_A_GRAMMAR])


def _put_in_words(node: Json, keys: list[str]) -> None:
    notes = [f"{key}: {node.pop(key)}" for key in keys]
    if notes:
        node["description"] = f"{node.get('description', '')} ({'; '.join(notes)})".strip()


def _describe_any_value(node: Json) -> None:
    """llama.cpp reads `{}` as "any object", but a schema with only a description as "any value"."""
    if not node:
        node["description"] = "Any JSON value"


def _write_a_single_type_as_a_word(node: Json) -> None:
    if len(node.get("type", ())) == 1:
        node["type"] = node["type"][0]


_RULES = (
    _keep_a_free_form_object_open,
    _name_every_required_property,
    _allow_others_with_true,
    _give_an_array_items,
    _put_pattern_and_format_in_words,
    _put_long_lengths_in_words,
    _describe_any_value,
    _write_a_single_type_as_a_word,
)

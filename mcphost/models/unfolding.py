"""A tool's schema rewritten with a few keywords: no references, no `allOf`, no tuples and no boolean schemas.

Ollama shows the model `{}` for a `$ref`, and llama.cpp refuses `true`. Whatever these few keywords cannot say is left
out, so the result admits every value that the original does. `{}` stands for any value.
"""

from typing import Any

from mcphost.data import Json
from mcphost.models.merging import ANNOTATIONS, TYPES, both, either
from mcphost.schema.shape import look_up

_MAX_PARTS = 2000  # references that share definitions can multiply without any cycle
_MAX_DEPTH = 16
_BOUNDS = (
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minItems", "maxItems", "minLength", "maxLength"),
)
# Each of these may bring in properties that `properties` does not name.
_NAMES_OTHERS = ("unevaluatedProperties", "propertyNames", "then", "else", "dependentSchemas", "dependencies")
_OLD_DRAFTS = ("draft-04", "draft-06", "draft-07")


def unfolded(schema: Json) -> Json:
    return _Unfolder(schema).unfold(schema, ("#",), 0)


class _Unfolder:
    def __init__(self, root: Json) -> None:
        self._root = root
        self._parts_left = _MAX_PARTS
        self._ref_stands_alone = any(draft in str(root.get("$schema")) for draft in _OLD_DRAFTS)

    def unfold(self, raw: Any, open_refs: tuple[str, ...], depth: int) -> Json:
        if not isinstance(raw, dict):
            return {}
        self._parts_left -= 1
        if depth > _MAX_DEPTH:
            return self._outline(raw)
        ref = raw.get("$ref")
        if not isinstance(ref, str):
            return self._unfold_keywords(raw, open_refs, depth)
        target = self._unfold_ref(ref, open_refs, depth)
        if self._ref_stands_alone:  # these drafts ignore what is written beside a reference
            return both(_annotations(raw), target)
        return both(self._unfold_keywords(raw, open_refs, depth), target)

    def _unfold_ref(self, ref: str, open_refs: tuple[str, ...], depth: int) -> Json:
        target = look_up(ref, self._root)
        if ref in open_refs or len(open_refs) > _MAX_DEPTH or self._parts_left < 0:
            return self._outline(target)
        return self.unfold(target, (*open_refs, ref), depth)

    def _outline(self, raw: Json) -> Json:
        """Where unfolding stops, the value keeps its type and is otherwise free."""
        outline = _annotations(raw)
        if "$ref" not in raw:
            outline |= _type(raw)
        if "object" in outline.get("type", ()):
            outline["additionalProperties"] = {}
        return outline

    def _unfold_keywords(self, raw: Json, open_refs: tuple[str, ...], depth: int) -> Json:
        def unfold_all(schemas: list[Any]) -> list[Json]:
            return [self.unfold(schema, open_refs, depth + 1) for schema in schemas if schema is not False]

        node = _type(raw) | _annotations(raw) | _limits(raw)
        if isinstance(raw.get("properties"), dict):
            named = {name: schema for name, schema in raw["properties"].items() if schema is not False}
            node["properties"] = dict(zip(named, unfold_all(list(named.values())), strict=True))
        others = _schemas_of_other_properties(raw)
        if others == [False]:
            node["additionalProperties"] = False
        elif others:
            node["additionalProperties"] = either(unfold_all(others))
        items = _schemas_of_items(raw)
        if items:
            node["items"] = either(unfold_all(items))
        for part in unfold_all(_list(raw.get("allOf"))):
            node = both(node, part)
        for keyword in ("anyOf", "oneOf"):
            options = unfold_all(_list(raw.get(keyword)))
            if options:
                node = both(node, either(options))
        return node


def _type(raw: Json) -> Json:
    """`type` as a list, or nothing where it is missing or is not one of JSON's."""
    names = raw.get("type")
    if not isinstance(names, list):
        names = [names]
    if names and all(name in TYPES for name in names):
        return {"type": list(dict.fromkeys(names))}
    return {}


def _annotations(raw: Json) -> Json:
    return {key: raw[key] for key in ANNOTATIONS if raw.get(key) is not None}


def _limits(raw: Json) -> Json:
    """The keywords that hold no schema."""
    limits = {key: raw[key] for key in _BOUNDS if type(raw.get(key)) in (int, float)}
    limits |= {key: raw[key] for key in ("format", "pattern", "uniqueItems") if raw.get(key)}
    if "const" in raw:
        limits["enum"] = [raw["const"]]
    elif _list(raw.get("enum")):
        limits["enum"] = raw["enum"]
    required = [name for name in _list(raw.get("required")) if isinstance(name, str)]
    if required:
        limits["required"] = list(dict.fromkeys(required))
    return limits


def _schemas_of_other_properties(raw: Json) -> list[Any]:
    """A property that is not named must meet one of these. Empty where the schema says nothing of them."""
    patterns = raw.get("patternProperties")
    if isinstance(patterns, dict) and patterns:
        return [*patterns.values(), raw.get("additionalProperties", True)]
    if "additionalProperties" in raw:
        return [raw["additionalProperties"]]
    if any(raw.get(keyword, False) is not False for keyword in _NAMES_OTHERS):
        return [True]
    return []


def _schemas_of_items(raw: Json) -> list[Any]:
    """An item must meet one of these. A tuple's positions are lost, but not the items that may follow it."""
    if isinstance(raw.get("items"), list):  # how drafts before 2020 write a tuple
        leading = raw["items"]
        rest = raw.get("additionalItems", True)
    elif "items" in raw or "prefixItems" in raw:
        leading = _list(raw.get("prefixItems"))
        rest = raw.get("items", True)
    else:
        return []
    most = raw.get("maxItems")
    if isinstance(most, int) and most <= len(leading):
        return list(leading)
    return [*leading, rest]


def _list(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    return []

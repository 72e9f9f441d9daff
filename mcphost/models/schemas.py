"""A copy of a tool's schema that every provider takes. Arguments are still checked against the original."""

from typing import Any

from mcphost.util.data import Json, dumps
from mcphost.util.schema import branches, follow, properties

_MAX_NODES = 2000  # references that share definitions can multiply without any cycle
_MAX_DEPTH = 16
_KEPT = (
    "type",
    "description",
    "enum",
    "default",
    "minimum",
    "maximum",
    "minItems",
    "maxItems",
    "minLength",
    "maxLength",
)
_KEPT_UNLESS_PLAIN = ("exclusiveMinimum", "exclusiveMaximum", "multipleOf", "uniqueItems")


def repaired(schema: Json, *, plain: bool = False) -> Json:
    """`plain` keeps to the subset that Gemini takes."""
    root = follow(schema, schema)
    required = [name for part in _always(root, schema) for name in _names(part.get("required"))]
    flat = {"type": "object", "properties": properties(schema), "required": required}
    return _Repair(schema, plain).node(flat | {k: root[k] for k in ("additionalProperties",) if k in root}, ("#",), 0)


class _Repair:
    def __init__(self, root: Json, plain: bool) -> None:
        self._root, self._plain = root, plain
        self._left = _MAX_NODES

    def node(self, raw: Any, open_refs: tuple[Any, ...], depth: int) -> Json:
        ref = raw.get("$ref") if isinstance(raw, dict) else None
        node = follow(raw, self._root)
        self._left -= 1
        if (ref and ref in open_refs) or depth > _MAX_DEPTH or (ref and self._left < 0):
            node = {key: node[key] for key in ("type", "description") if key in node}
        open_refs = (*open_refs, ref) if ref else open_refs
        node = self._merged(node, open_refs, depth)

        def child(schema: Any) -> Json:
            return self.node(schema, open_refs, depth + 1)

        kept = _KEPT if self._plain else _KEPT + _KEPT_UNLESS_PLAIN
        out = {key: node[key] for key in kept if node.get(key) is not None}
        if "const" in node:
            out["enum"] = [node["const"]]
        # llama.cpp refuses an unanchored pattern, and others refuse unknown formats. In words, all can take them.
        notes = [f"{key}: {node[key]}" for key in ("format", "pattern") if key in node]
        if isinstance(options := node.get("anyOf") or node.get("oneOf"), list) and "properties" not in node:
            out["anyOf"] = [child(option) for option in options]
        kinds = _names(out.get("type")) or (
            ["object"] if "properties" in node else ["array"] if "items" in node else []
        )
        if "object" in kinds:
            out["properties"] = {name: child(field) for name, field in properties(node, self._root).items()}
            if required := [name for name in dict.fromkeys(_names(node.get("required"))) if name in out["properties"]]:
                out["required"] = required
            if "additionalProperties" in node and not self._plain:
                others = node["additionalProperties"]
                out["additionalProperties"] = others if isinstance(others, bool) else child(others)
        if "array" in kinds:
            items = node.get("prefixItems") or node.get("items", {})
            out["items"] = child({"anyOf": items} if isinstance(items, list) and items else items)
        if kinds:
            out["type"] = kinds[0] if len(kinds) == 1 else kinds
        if self._plain:
            notes += _simplify(out, kinds)
        if notes:
            out["description"] = f"{out.get('description', '')} ({'; '.join(notes)})".strip()
        return out

    def _merged(self, node: Json, open_refs: tuple[Any, ...], depth: int) -> Json:
        """`node` with its `allOf` folded in."""
        if not isinstance(node.get("allOf"), list):
            return node
        merged = {key: value for key, value in node.items() if key != "allOf"}
        for part in (self.node(part, open_refs, depth + 1) for part in node["allOf"]):
            fields = part.get("properties", {}) | properties(merged, self._root)
            required = _names(part.get("required")) + _names(merged.get("required"))
            merged = part | merged | ({"properties": fields, "required": required} if fields else {})
        return merged


def _simplify(out: Json, kinds: list[str]) -> list[str]:
    """Drop type lists, null branches and enums of anything but strings. Returns what to say in their place."""
    notes = []
    if len(kinds) > 1:
        out["type"] = next((kind for kind in kinds if kind != "null"), "string")
        notes.append(f"type: {' or '.join(kinds)}")
    if options := [option for option in out.pop("anyOf", []) if option.get("type") != "null"]:
        out |= (options[0] | out) if len(options) == 1 else {"anyOf": options}
    if isinstance(out.get("enum"), list) and not all(isinstance(value, str) for value in out["enum"]):
        notes.append(f"one of {dumps(out.pop('enum'))}")
    if "anyOf" not in out:
        out.setdefault("type", "string")
    return notes


def _always(node: Json, root: Json) -> list[Json]:
    """The parts of a schema that hold whichever branch of a union is taken."""
    return branches({key: value for key, value in node.items() if key not in ("anyOf", "oneOf")}, root)


def _names(value: Any) -> list[str]:
    return [name for name in (value if isinstance(value, list) else [value]) if isinstance(name, str)]

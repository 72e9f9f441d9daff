"""Combining unfolded schemas. Where the exact result cannot be written, it admits more and never less.

In an unfolded schema, `type` is a list, `additionalProperties` is a schema or False, and only annotations stand beside
an `anyOf`, since llama.cpp reads nothing else there.
"""

from mcphost.data import Json

TYPES = ("string", "number", "integer", "boolean", "null", "array", "object")
ANNOTATIONS = ("description", "default")
_NESTING = {"properties", "additionalProperties", "required", "items", "anyOf"}


def admits_anything(node: Json) -> bool:
    if "anyOf" in node:
        return any(map(admits_anything, node["anyOf"]))
    return all(key in ANNOTATIONS for key in node)


def either(options: list[Json]) -> Json:
    """A schema for the values that meet any of `options`."""
    distinct: list[Json] = []
    for option in options:
        inner = [option]
        if list(option) == ["anyOf"]:
            inner = option["anyOf"]
        distinct += [schema for schema in inner if schema not in distinct]
    if not distinct:
        return {}
    if len(distinct) == 1:
        return distinct[0]
    return {"anyOf": distinct}


def both(first: Json, second: Json) -> Json:
    """A schema for the values that meet both. Where each has a description or a bound, that of `first` is kept."""
    annotations = _annotations(second) | _annotations(first)
    if admits_anything(first) and "anyOf" not in first:
        return second | annotations
    if admits_anything(second):
        return first | annotations
    if "anyOf" in first and not _NESTING & second.keys():
        return _each_with(first["anyOf"], second) | annotations
    if "anyOf" in second and not _NESTING & first.keys():
        return _each_with(second["anyOf"], first) | annotations
    return _merged(without_union(first), without_union(second))


def without_union(node: Json) -> Json:
    """One schema in place of a union, which offers the properties of all of its options."""
    if "anyOf" not in node:
        return node
    options = [without_union(option) for option in node["anyOf"]]
    flat = _annotations(node)
    if all("type" in option for option in options):
        flat["type"] = [name for name in TYPES if any(name in option["type"] for option in options)]
    objects = [option for option in options if "object" in option.get("type", TYPES)]
    if objects:
        flat |= _any_of_the_objects(objects)
    return flat


def _any_of_the_objects(objects: list[Json]) -> Json:
    choices: dict[str, list[Json]] = {}
    for option in objects:
        for name, schema in option.get("properties", {}).items():
            choices.setdefault(name, []).append(schema)
    not_closed = [option for option in objects if option.get("additionalProperties") is not False]
    for name, schemas in choices.items():
        if any(name not in option.get("properties", {}) for option in not_closed):
            schemas.append({})  # an option that does not name it takes any value for it

    flat: Json = {}
    if choices:
        flat["properties"] = {name: either(schemas) for name, schemas in choices.items()}
    required = objects[0].get("required", [])
    for option in objects:
        required = [name for name in required if name in option.get("required", ())]
    if required:
        flat["required"] = required
    if not not_closed:
        flat["additionalProperties"] = False
    elif any(map(_invites_others, not_closed)):
        flat["additionalProperties"] = {}
    return flat


def _invites_others(option: Json) -> bool:
    return "additionalProperties" in option or not (option.get("properties") or option.get("required"))


def _each_with(options: list[Json], limits: Json) -> Json:
    limits = {key: value for key, value in limits.items() if key not in ANNOTATIONS}
    return either([both(option, limits) for option in options])


def _merged(first: Json, second: Json) -> Json:
    merged = second | first
    shared = first.keys() & second.keys()
    if "type" in shared:
        merged["type"] = _common_types(first["type"], second["type"]) or first["type"]
    if "required" in shared:
        merged["required"] = list(dict.fromkeys(first["required"] + second["required"]))
    if "items" in shared:
        merged["items"] = both(first["items"], second["items"])
    if "properties" in shared:
        merged["properties"] = first["properties"] | second["properties"]
        for name in first["properties"].keys() & second["properties"].keys():
            merged["properties"][name] = both(first["properties"][name], second["properties"][name])
    return merged


def _common_types(first: list[str], second: list[str]) -> list[str]:
    common = [name for name in first if name in second]
    numeric = {"number", "integer"}
    if numeric & set(first) and numeric & set(second) and not numeric & set(common):
        common.append("integer")
    return common


def _annotations(node: Json) -> Json:
    return {key: node[key] for key in ANNOTATIONS if key in node}

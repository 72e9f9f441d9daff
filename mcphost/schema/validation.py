"""Checking a value against a JSON Schema."""

from functools import lru_cache
from typing import TYPE_CHECKING, Any

from mcphost.data import Json, dumps, loads
from mcphost.errors import UsageError
from mcphost.schema.shape import follow

if TYPE_CHECKING:
    import jsonschema_rs

_MAX_UNFOLDED = 1_000_000


@lru_cache(maxsize=256)
def _validator(schema: str, formats: bool) -> "jsonschema_rs.Validator | str":
    """A validator, or why there is none. It is offline, because a server's `$ref` could name any address."""
    import jsonschema_rs

    try:
        if '"$ref"' in schema and _unfolded_size(loads(schema)) > _MAX_UNFOLDED:
            return f"its references expand to over {_MAX_UNFOLDED:,} parts"
        return jsonschema_rs.validator_for(schema, validate_formats=formats, offline=True)
    except (ValueError, RecursionError, jsonschema_rs.ReferencingError) as error:
        return str(error).partition("\n")[0]


def _unfolded_size(root: Json) -> int:
    """A few references that each use the next one twice would keep a validator busy for years."""
    sizes: dict[str, int] = {}

    def size(node: Any) -> int:
        if isinstance(node, list):
            return sum(map(size, node))
        if not isinstance(node, dict):
            return 0
        total = 1
        reference = node.get("$ref")
        if isinstance(reference, str):
            if reference not in sizes:
                sizes[reference] = 0  # what a cycle adds
                sizes[reference] = size(follow({"$ref": reference}, root))
            total += sizes[reference]
        inner = [value for key, value in node.items() if key not in ("$defs", "definitions")]
        return total + size(inner)

    return size(root)


def schema_fault(schema: Json) -> str | None:
    validator = _validator(dumps(schema), False)
    if isinstance(validator, str):
        return validator
    return None


def require_usable(schema: Json | None) -> None:
    """For the schema of an answer. One that cannot be read would let every answer pass."""
    if schema is None:
        return
    if not isinstance(schema, dict):
        raise UsageError("`schema` takes a JSON Schema as a dict.")
    fault = schema_fault(schema)
    if fault:
        raise UsageError(f"`schema` is not a JSON Schema that can be used: {fault}.")


def problems(schema: Json, value: Any, *, formats: bool = False) -> str:
    """What is wrong with `value`, or "". A schema that cannot be read leaves the judging to its server."""
    if fits(schema, value, formats=formats):
        return ""
    from mcphost.schema.mismatches import explain

    return explain(schema, value, formats=formats)


def fits(schema: Json, value: Any, *, formats: bool = False) -> bool:
    validator = _validator(dumps(schema), formats)
    return isinstance(validator, str) or validator.is_valid(value)

"""A direct call's row may carry other columns along, but none that was meant as an argument."""

from collections.abc import Iterator
from typing import Any

from mcphost.batch import formats
from mcphost.batch.rows import Row
from mcphost.batch.tables import fold
from mcphost.data import Json, as_text, dumps
from mcphost.errors import UsageError
from mcphost.tools import Tool


def check_other_columns(row: Row, tool: Tool) -> None:
    """Refuse a call whose row holds, outside `args`, a value that the tool could take."""
    if not row.beside:
        return
    values = formats.texts(row.input)
    given = {fold(key): as_text(value) for key, value in (row.args or {}).items()}
    parameters = set(map(fold, _parameter_names(tool.schema)))
    for column in row.beside:
        key = fold(column)
        if given.get(key) == values[column]:
            continue
        if key in parameters or (key != "id" and _takes_any_name(tool.schema)):
            raise UsageError(f"{tool.label} could take `{column}` as an argument. {_where_arguments_go(column)}")


def _parameter_names(schema: Any) -> Iterator[str]:
    """At any depth, since the top level may be put together from other parts."""
    if isinstance(schema, list):
        for part in schema:
            yield from _parameter_names(part)
    elif isinstance(schema, dict):
        if isinstance(schema.get("properties"), dict):
            yield from schema["properties"]
        yield from _parameter_names(list(schema.values()))


def _takes_any_name(schema: Json) -> bool:
    if "patternProperties" in schema:
        return True
    if "additionalProperties" in schema:
        return schema["additionalProperties"] is not False
    return "properties" not in schema


def _where_arguments_go(column: str) -> str:
    return f"A call's arguments go in `args`, like {{{dumps(column)}: ...}}. Move it there, or rename or remove it."

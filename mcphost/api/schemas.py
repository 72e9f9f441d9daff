"""Reading the file of a JSON Schema that answers must meet."""

import os
from pathlib import Path

from mcphost.data import Json, loads
from mcphost.errors import UsageError
from mcphost.files import read_text
from mcphost.schema.validation import schema_fault


def read_schema_file(path: str | Path) -> Json:
    try:
        schema = loads(read_text(os.path.expanduser(path)))
    except ValueError as error:
        raise UsageError(f"{path} is not JSON: {error}. --schema takes a file that holds a JSON Schema.") from None
    if not isinstance(schema, dict):
        raise UsageError(f"{path} is not a JSON Schema that can be used: it is not a JSON object.")
    fault = schema_fault(schema)
    if fault:
        raise UsageError(f"{path} is not a JSON Schema that can be used: {fault}.")
    return dict(schema) or {"description": "any JSON value"}

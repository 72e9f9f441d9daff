"""Some servers, the SQLite one among them, print their rows as Python does, which is not JSON."""

import ast
import json
import warnings

MAX_LENGTH = 1_000_000  # characters. Python's parser can take hundreds of bytes for each


def literal_as_json(text: str) -> str:
    """The JSON for a Python literal. Nothing if the text is no literal, or holds what JSON cannot."""
    if len(text) > MAX_LENGTH:
        return ""
    try:
        with warnings.catch_warnings(action="ignore"):  # an odd escape would be remarked on, on the user's screen
            value = ast.literal_eval(text.strip())
        return json.dumps(value, allow_nan=False)
    except (SyntaxError, ValueError, TypeError, OverflowError, MemoryError, RecursionError):
        return ""

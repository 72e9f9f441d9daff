"""JSON in and out."""

import hashlib
import json
from typing import Any

import msgspec

Json = dict[str, Any]
MAX_DEPTH = 100
MAX_MESSAGE_BYTES = 128 * 1024 * 1024


def dumps(value: Any, *, indent: int | None = None) -> str:
    encoded = msgspec.json.encode(value)
    return (encoded if indent is None else msgspec.json.format(encoded, indent=indent)).decode()


def loads(text: str | bytes) -> Any:
    """Parse strict JSON from a user or a model. Raises ValueError, also past `MAX_DEPTH`."""
    try:
        value = msgspec.json.decode(text)
    except msgspec.DecodeError as error:
        raise ValueError(str(error).removeprefix("JSON is malformed: ")) from None
    except RecursionError:
        raise ValueError(f"nested deeper than {MAX_DEPTH} levels") from None
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        if not (level := [node for node in level if isinstance(node, dict | list)]):
            return value
        level = [child for node in level for child in (node.values() if isinstance(node, dict) else node)]
    raise ValueError(f"nested deeper than {MAX_DEPTH} levels")


def without_surrogates(value: Any) -> Any:
    """`value` with "?" for each half of a surrogate pair, which could be neither stored nor printed."""
    return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def as_text(value: Any) -> str:
    """A string as it is, anything else as JSON."""
    return value if isinstance(value, str) else dumps(value)


def digest(*values: Any) -> str:
    """A hash that does not depend on the order of keys."""
    return hashlib.sha256(msgspec.json.encode(values, order="deterministic")).hexdigest()

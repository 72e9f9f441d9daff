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
    if indent is not None:
        encoded = msgspec.json.format(encoded, indent=indent)
    return encoded.decode()


def loads(text: str | bytes) -> Any:
    """Parse strict JSON from a user or a model. Raises ValueError, also past `MAX_DEPTH`."""
    try:
        value = msgspec.json.decode(text)
    except msgspec.DecodeError as error:
        raise ValueError(str(error).removeprefix("JSON is malformed: ")) from None
    except RecursionError:
        raise ValueError(f"nested deeper than {MAX_DEPTH} levels") from None
    if _is_too_deep(value):
        raise ValueError(f"nested deeper than {MAX_DEPTH} levels")
    return value


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        containers = [node for node in level if isinstance(node, dict | list)]
        if not containers:
            return False
        level = []
        for container in containers:
            if isinstance(container, dict):
                level.extend(container.values())
            else:
                level.extend(container)
    return True


def without_surrogates(value: Any) -> Any:
    """`value` with "?" for each half of a surrogate pair, which could be neither stored nor printed."""
    return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def as_text(value: Any) -> str:
    """A string as it is, anything else as JSON."""
    if isinstance(value, str):
        return value
    return dumps(value)


def digest(*values: Any) -> str:
    """A hash that does not depend on the order of keys."""
    return hashlib.sha256(msgspec.json.encode(values, order="deterministic")).hexdigest()


def read_json(text: str) -> Any:
    """Text as JSON, with true and false in any case. Raises ValueError."""
    word = text.strip().lower()
    if word in ("true", "false"):
        return word == "true"
    return loads(text)

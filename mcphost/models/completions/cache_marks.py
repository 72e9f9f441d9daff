"""Claude caches a prompt only up to a mark. OpenRouter passes the marks on."""

import msgspec
from msgspec import Raw

from mcphost.data import Json
from mcphost.models.wire import encoded, with_cache_mark


def ready_for_a_mark(message: Json) -> Json:
    """Text becomes a list of parts in marked and unmarked messages alike, so that only the marks ever move."""
    content = message["content"]
    if message["role"] == "assistant" or not isinstance(content, str) or not content.strip():
        return message
    return message | {"content": [{"type": "text", "text": content}]}


def add_cache_marks(messages: list[Raw], mark: Json) -> None:
    if not messages:
        return
    if _role(messages[0]) == "system":  # other conversations share this much
        _mark(messages, 0, mark)
    reply = _position_of_the_last_reply(messages)
    if reply:  # the last request ended before it, and Claude looks back only 20 blocks from a mark
        _mark(messages, reply - 1, mark)
    _mark(messages, -1, mark)


def _position_of_the_last_reply(messages: list[Raw]) -> int | None:
    for position in reversed(range(len(messages))):
        if _role(messages[position]) == "assistant":
            return position
    return None


def _role(message: Raw) -> str:
    role: str = msgspec.json.decode(message)["role"]
    return role


def _mark(messages: list[Raw], position: int, mark: Json) -> None:
    message = msgspec.json.decode(messages[position])
    if isinstance(message["content"], list):
        messages[position] = encoded(message | {"content": with_cache_mark(message["content"], mark)})

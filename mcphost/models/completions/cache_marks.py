"""Claude caches a prompt only up to a mark. OpenRouter passes the marks on."""

from mcphost.data import Json
from mcphost.models.wire import with_cache_mark


def with_cache_marks(messages: list[Json], mark: Json) -> list[Json]:
    """Text becomes a list of parts in marked and unmarked messages alike, so that only the marks ever move."""
    messages = [_in_parts(message) for message in messages]
    replies = [position for position, message in enumerate(messages) if message["role"] == "assistant"]
    if messages and messages[0]["role"] == "system":  # other conversations share this much
        _mark(messages, 0, mark)
    if replies:  # where the last request ended, since Claude looks back only 20 blocks from a mark
        _mark(messages, replies[-1] - 1, mark)
    if messages:
        _mark(messages, -1, mark)
    return messages


def _in_parts(message: Json) -> Json:
    content = message["content"]
    if message["role"] == "assistant" or not isinstance(content, str) or not content.strip():
        return message
    return message | {"content": [{"type": "text", "text": content}]}


def _mark(messages: list[Json], position: int, mark: Json) -> None:
    message = messages[position]
    if isinstance(message["content"], list):
        messages[position] = message | {"content": with_cache_mark(message["content"], mark)}

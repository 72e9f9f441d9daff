"""Counting tokens without the model's tokenizer, and erring on the high side."""

import string

from mcphost.data import dumps
from mcphost.steps import Assistant, Message

_IMAGE = 1500
_PER_MESSAGE = 8
_WORDS = (string.ascii_letters + " ").encode()
_DIGITS = string.digits.encode()


def tokens(text: str) -> int:
    """Prose has about four characters to a token. Many tokenizers spend one on each digit, and nearly so on marks."""
    data = text.encode(errors="replace")
    rest = data.translate(None, _WORDS)
    marks = len(rest.translate(None, _DIGITS))
    return int((len(data) - len(rest)) / 3.5 + (len(rest) - marks) * 1.3 + marks * 0.6)


def message_tokens(messages: list[Message]) -> int:
    replies = [message for message in messages if isinstance(message, Assistant)]
    calls = [(request.name, request.arguments) for reply in replies for request in reply.requests]
    thoughts = [value for reply in replies for value in reply.extras.values() if isinstance(value, str)]
    images = sum(len(message.images) for message in messages if not isinstance(message, Assistant))
    text = "".join([dumps(calls), *thoughts, *(message.text for message in messages)])
    return tokens(text) + _PER_MESSAGE * (len(messages) + 2 * len(calls)) + _IMAGE * images


def characters(text: str, budget: int) -> int:
    """How many characters from the start of `text` fit in `budget` tokens."""
    size = min(len(text), budget * 4)
    while size and (spent := tokens(text[:size])) > budget:
        size = size * budget // (spent + 1)
    return size

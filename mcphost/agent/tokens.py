"""Counting tokens without the model's tokenizer, and erring on the high side."""

import string

from mcphost.messages import Assistant, Message
from mcphost.util.data import dumps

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


def message_tokens(message: Message) -> int:
    if isinstance(message, Assistant):
        calls = "".join(request.name + dumps(request.arguments) for request in message.requests)
        thoughts = "".join(value for value in message.extras.values() if isinstance(value, str))
        return tokens(message.text + calls + thoughts) + _PER_MESSAGE * (1 + 2 * len(message.requests))
    return tokens(message.text) + _PER_MESSAGE + _IMAGE * len(message.images)


def characters(text: str, budget: int) -> int:
    """How many characters from the start of `text` fit in `budget` tokens."""
    size = min(len(text), budget * 4)
    while size and (spent := tokens(text[:size])) > budget:
        size = size * budget // (spent + 1)
    return size

"""Counting tokens without the model's tokenizer, and erring on the high side."""

import string

from mcphost.data import dumps
from mcphost.steps import Assistant, Message, User

IMAGE_TOKENS = 1500
PAGE_TOKENS = 1500  # of a PDF
_PER_MESSAGE = 8
_PER_CALL = 16
_MOST_CHARACTERS = 4  # to a token
_PROSE = (string.ascii_letters + " ").encode()
_DIGITS = string.digits.encode()


def tokens(text: str) -> int:
    return int(_weight(text))


def _weight(text: str) -> float:
    """Prose has about four characters to a token. Many tokenizers spend one on each digit, and nearly so on marks."""
    data = text.encode(errors="replace")
    not_prose = data.translate(None, _PROSE)
    prose = len(data) - len(not_prose)
    marks = len(not_prose.translate(None, _DIGITS))
    digits = len(not_prose) - marks
    return prose / 3.5 + digits * 1.3 + marks * 0.6


def fewest_tokens(size: int) -> int:
    """What this many bytes of any text take at least."""
    return size // _MOST_CHARACTERS


class TokenCount:
    def __init__(self) -> None:
        self._sum = 0.0

    @property
    def total(self) -> int:
        return int(self._sum)

    def add(self, message: Message) -> None:
        texts = [message.text]
        self._sum += _PER_MESSAGE
        if isinstance(message, Assistant):
            texts += [dumps([request.name, request.arguments]) for request in message.requests]
            texts += [thought for thought in message.extras.values() if isinstance(thought, str)]
            self._sum += _PER_CALL * len(message.requests)
        else:
            self._sum += IMAGE_TOKENS * len(message.images)
        if isinstance(message, User):
            self._sum += PAGE_TOKENS * sum(pdf.pages for pdf in message.pdfs)
        self._sum += _weight("".join(texts))


def message_tokens(messages: list[Message]) -> int:
    count = TokenCount()
    for message in messages:
        count.add(message)
    return count.total


def head(text: str, budget: int) -> str:
    """As much from the start of `text` as fits in `budget` tokens."""
    part = text[: budget * _MOST_CHARACTERS]
    spent = tokens(part)
    while spent > budget:
        part = part[: len(part) * budget // (spent + 1)]
        spent = tokens(part)
    return part


def tail(text: str, budget: int) -> str:
    backwards = text[-budget * _MOST_CHARACTERS :][::-1]
    return head(backwards, budget)[::-1]

"""Telling from a server's count of tokens that it cut the prompt without saying so."""

import re

from msgspec import structs

from mcphost.data import dumps
from mcphost.models.backend import Request
from mcphost.steps import Assistant, Message, ToolOutput

_WORD_PIECE = re.compile(rb"[A-Za-z0-9\x80-\xff]{1,8}")  # a token or more, in most text
_OLLAMA_KEEPS = range(26)  # tokens at the start: 4 or 5, or 24 or 25 for Llama 3


class TextSize:
    """The bytes of text in a conversation."""

    def __init__(self) -> None:
        self._in_messages = 0

    def add(self, message: Message) -> None:
        self._in_messages += len(message.text.encode(errors="replace")) + 1  # and a space before it

    def with_system_prompt(self, system: str) -> int:
        return len(system.encode(errors="replace")) + self._in_messages


def too_few_tokens(request: Request, size: int, counted: int) -> bool:
    """Whether the server's count is far below what any tokenizer would make of the request's `size` bytes of text."""
    if not counted:
        return False
    if counted * 6 > size:
        return False  # the usual case, which needs no closer look
    pieces = len(_WORD_PIECE.findall(_text(request)))
    return pieces > 1000 and counted < pieces / 2


def ollama_may_have_cut(request: Request, counted: int, window: int, source: str) -> bool:
    """Ollama counts what is left after it has dropped the oldest messages, or else half of the window."""
    if not counted or len(_text(request)) + len(dumps(request.tools)) < window:
        return False
    if any(counted == window - (window - kept) // 2 for kept in _OLLAMA_KEEPS):
        return True
    return counted <= _count_before_the_results(request, source)


def with_a_longer_start(request: Request) -> Request:
    """A server that reads the start of the conversation must count more tokens for this."""
    first, *rest = request.messages
    longer = structs.replace(first, text=f"Here is the first message.\n{first.text}")
    return structs.replace(request, messages=[longer, *rest], max_tokens=1, schema=None)


def _count_before_the_results(request: Request, source: str) -> int:
    """Only within a turn must the count grow. Between turns, a chat template may drop old reasoning."""
    if not isinstance(request.messages[-1], ToolOutput):
        return 0
    for message in reversed(request.messages[request.rewritten :]):
        if isinstance(message, Assistant) and message.source == source:
            return message.usage.input_tokens
    return 0


def _text(request: Request) -> bytes:
    texts = [message.text for message in request.messages]
    return " ".join([request.system, *texts]).encode(errors="replace")

"""A conversation as the API's `messages`. A message is written the same way whatever comes after it."""

import re

from mcphost.content import PDF_TYPE, Image, Pdf, text_block
from mcphost.data import Json, digest
from mcphost.models.extending import Extending
from mcphost.models.wire import wire_name
from mcphost.steps import Assistant, Message, ToolOutput, User

# Keys of `Assistant.extras`. They are stored, so renaming one loses the thinking of saved conversations.
BLOCKS = "blocks"  # a reply that thought, block by block, with only the place of each call
FRESH_START = "fresh_start"  # the reply was made without the thinking of those before it

THINKING_TYPES = ("thinking", "redacted_thinking")
_LEGAL_ID = re.compile(r"[A-Za-z0-9_-]+")


class History:
    """The replies before position `thinking_from` go without their thinking."""

    def __init__(self, source: str, thinking_from: int) -> None:
        self.written: list[Json] = []
        self._source = source
        self._thinking_from = thinking_from
        self._position = 0
        self._ids: dict[str, str] = {}
        self._taken: set[str] = set()
        self._follows_a_result = False

    def add(self, message: Message) -> None:
        if isinstance(message, User):
            self.written.append(_user(message))  # the API itself joins this to any tool results before it
        elif isinstance(message, ToolOutput):
            self._add_result(message)
        else:
            self._add_reply(message)
        self._follows_a_result = isinstance(message, ToolOutput)
        self._position += 1

    def _add_result(self, output: ToolOutput) -> None:
        earlier = []
        if self._follows_a_result:
            earlier = self.written.pop()["content"]
        self.written.append({"role": "user", "content": [*earlier, _result(output, self._ids[output.request_id])]})

    def _add_reply(self, reply: Assistant) -> None:
        own = reply.source == self._source
        self._ids = _call_ids(reply, self._position, own, self._taken)
        self._taken.update(self._ids.values())
        self.written.append(_assistant(reply, self._ids, with_thinking=own and self._position >= self._thinking_from))


def write(messages: list[Message], source: str, rewritten: int, history: Extending[History]) -> list[Json]:
    """Thinking is signed for the prompt that led to it, so the replies before `rewritten` go without theirs."""
    thinking_from = max(rewritten, _last_fresh_start(messages, source))
    writer = history.writer_after(messages, lambda: History(source, thinking_from), thinking_from)
    return _between_user_messages(list(writer.written))


def continues_without_thinking(written: list[Json]) -> bool:
    """Whether the model is in a tool loop whose first reply does not open with thinking."""
    first_reply = None
    for message in written:
        if message["role"] != "assistant":
            continue
        if not any(block["type"] == "tool_use" for block in message["content"]):
            first_reply = None
        elif first_reply is None:
            first_reply = message
    if first_reply is None:
        return False
    return first_reply["content"][0]["type"] not in THINKING_TYPES


def _last_fresh_start(messages: list[Message], source: str) -> int:
    last = 0
    for position, message in enumerate(messages):
        if isinstance(message, Assistant) and message.source == source and message.extras.get(FRESH_START):
            last = position
    return last


def _between_user_messages(written: list[Json]) -> list[Json]:
    """A server's prompt may begin or end with the assistant's words, and not every model takes that."""
    if not written or written[0]["role"] != "user":
        written = [_user(User("(The conversation begins.)")), *written]
    if written[-1]["role"] != "user":
        written = [*written, _user(User("(Continue.)"))]
    return written


def _call_ids(message: Assistant, position: int, own: bool, taken: set[str]) -> dict[str, str]:
    """An id must be unique in the whole request. Other providers' may repeat, or have characters that are illegal."""
    ids = {}
    for request in message.requests:
        if own and _LEGAL_ID.fullmatch(request.id) and request.id not in taken:
            ids[request.id] = request.id
        else:
            ids[request.id] = f"call_{digest(position, request.id)[:16]}"
    return ids


def _user(message: User) -> Json:
    documents = [_document(pdf) for pdf in message.pdfs]  # Anthropic advises putting them before the text
    content = documents + _content(message.text, message.images)
    return {"role": "user", "content": content or [text_block("(An empty message.)")]}


def _document(pdf: Pdf) -> Json:
    source = {"type": "base64", "media_type": PDF_TYPE, "data": pdf.data}
    return {"type": "document", "source": source, "title": pdf.filename}


def _result(output: ToolOutput, call_id: str) -> Json:
    result: Json = {"type": "tool_result", "tool_use_id": call_id}
    if output.images:
        return result | {"content": _content(output.text, output.images)}
    if not output.text.strip():
        return result | {"content": "(No output.)"}
    return result | {"content": output.text}  # llama.cpp hands a list to the chat template, and not all can read one


def _assistant(message: Assistant, ids: dict[str, str], *, with_thinking: bool) -> Json:
    calls = [
        {"type": "tool_use", "id": ids[request.id], "name": wire_name(request), "input": request.arguments}
        for request in message.requests
    ]
    if with_thinking and BLOCKS in message.extras:
        content = _in_original_order(message.extras[BLOCKS], calls)
    else:
        content = _content(message.text, []) + calls
    return {"role": "assistant", "content": content or [text_block("(No answer was given.)")]}


def _in_original_order(blocks: list[Json], calls: list[Json]) -> list[Json]:
    remaining = iter(calls)
    content = []
    for block in blocks:
        if block["type"] == "tool_use":
            content.append(next(remaining))
        elif block["type"] == "text":
            content.extend(_content(block["text"], []))
        else:
            content.append(block)
    return content


def _content(text: str, images: list[Image]) -> list[Json]:
    """The API refuses a text that is only white space."""
    blocks = []
    if text.strip():
        blocks.append(text_block(text))
    for image in images:
        source = {"type": "base64", "media_type": image.mime_type, "data": image.data}
        blocks.append({"type": "image", "source": source})
    return blocks

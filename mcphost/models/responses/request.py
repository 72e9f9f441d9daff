"""A request, as the Responses API takes it. No item depends on those after it, so caches keep hitting."""

from collections.abc import Sequence

from msgspec import Raw

from mcphost.content import Image, Pdf
from mcphost.data import Json, dumps
from mcphost.models.backend import Request
from mcphost.models.extending import Extending
from mcphost.models.providers import Provider
from mcphost.models.reply_length import held_to
from mcphost.models.responses.reader import PLACE_OF_A_CALL
from mcphost.models.structured import answer_format
from mcphost.models.wire import CallIds, encoded, source_of, wire_name
from mcphost.steps import Assistant, Message, ToolOutput, User


def body(request: Request, provider: Provider, model: str, history: "Extending[History]") -> Json:
    source = source_of(provider, model)
    items = history.writer_after(request.messages, lambda: History(provider, source)).items
    fields: Json = {"input": list(items), "store": False}
    if request.system:
        fields["instructions"] = request.system
    if request.tools:  # strict mode would make every optional argument required
        fields["tools"] = [{"type": "function", **tool, "strict": False} for tool in request.tools]
    most = None
    if request.max_tokens:
        most = max(request.max_tokens, 16)  # the API's minimum
        fields["max_output_tokens"] = most
    if provider.needs_cache_marks(model):
        fields["cache_control"] = provider.cache_mark
    fields |= held_to(most, provider.request)
    # The config may have put other things under these two keys.
    if provider.encrypts_reasoning_on_request:
        fields["include"] = sorted({"reasoning.encrypted_content", *fields.get("include", ())})
    wanted = answer_format(request, provider)
    if wanted:
        fields["text"] = {"format": {"type": "json_schema", **wanted}} | fields.get("text", {})
    return fields | {"model": model, "stream": True}


class History:
    def __init__(self, provider: Provider, source: str) -> None:
        self.items: list[Raw] = []
        self._ids = CallIds(provider)
        self._source = source

    def add(self, message: Message) -> None:
        self.items += map(encoded, self._items_of(message))

    def _items_of(self, message: Message) -> list[Json]:
        if isinstance(message, User):
            content = _content(message.text, message.images, message.pdfs)
            return [{"type": "message", "role": "user", "content": content}]
        if isinstance(message, ToolOutput):
            call_id = self._ids.of_result(message.request_id)
            output = _content(message.text, message.images)
            return [{"type": "function_call_output", "call_id": call_id, "output": output}]
        return _items_of_a_reply(message, self._ids, own=message.source == self._source)


def _items_of_a_reply(reply: Assistant, ids: CallIds, *, own: bool) -> list[Json]:
    """In the order that the model gave them, since reasoning belongs to the item after it."""
    calls = []
    for request in reply.requests:
        call = {"type": "function_call", "call_id": ids.of_call(request.id, own)}
        calls.append(call | {"name": wire_name(request), "arguments": dumps(request.arguments)})
    items: list[Json] = []
    for item in _outline(reply, own):
        if item != PLACE_OF_A_CALL:
            items.append(item)
        elif calls:
            items.append(calls.pop(0))
    return items + calls


def _outline(reply: Assistant, own: bool) -> list[Json]:
    if own and "items" in reply.extras:
        return list(reply.extras["items"])
    if reply.text:
        return [{"type": "message", "role": "assistant", "content": reply.text}]
    return []


def _content(text: str, images: list[Image], pdfs: Sequence[Pdf] = ()) -> str | list[Json]:
    if not (images or pdfs):
        return text
    parts = [{"type": "input_image", "image_url": image.url, "detail": "auto"} for image in images]
    files = [{"type": "input_file", "filename": pdf.filename, "file_data": pdf.url} for pdf in pdfs]
    return [*files, {"type": "input_text", "text": text}, *parts]

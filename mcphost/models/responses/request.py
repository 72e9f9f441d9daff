"""A request, as the Responses API takes it."""

from mcphost.content import Image
from mcphost.data import Json, dumps
from mcphost.models.backend import Request
from mcphost.models.providers import Provider
from mcphost.models.wire import wire_ids, wire_name
from mcphost.steps import ToolOutput, User


def body(request: Request, provider: Provider, source: str) -> Json:
    items: list[Json] = []
    ids: dict[str, str] = {}
    for position, message in enumerate(request.messages):
        if isinstance(message, User):
            items.append({"type": "message", "role": "user", "content": _content(message.text, message.images)})
        elif isinstance(message, ToolOutput):
            output = _content(message.text, message.images)
            items.append({"type": "function_call_output", "call_id": ids[message.request_id], "output": output})
        else:
            own = message.source == source
            ids = wire_ids(message, position, provider, own)
            said = [{"type": "message", "role": "assistant", "content": message.text}] if message.text else []
            items += message.extras.get("items", said) if own else said
            items += [
                {"type": "function_call", "call_id": ids[r.id], "name": wire_name(r), "arguments": dumps(r.arguments)}
                for r in message.requests
            ]
    fields: Json = {"input": items, "store": False}
    if request.system:
        fields["instructions"] = request.system
    if request.tools:  # strict mode would make every optional argument required
        fields["tools"] = [{"type": "function", **tool, "strict": False} for tool in request.tools]
    if request.max_tokens:
        fields["max_output_tokens"] = max(request.max_tokens, 16)  # the API's minimum
    return fields


def _content(text: str, images: list[Image]) -> str | list[Json]:
    parts = [{"type": "input_image", "image_url": image.url, "detail": "auto"} for image in images]
    return [{"type": "input_text", "text": text}, *parts] if parts else text

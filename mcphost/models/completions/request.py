"""A request, as the Chat Completions API takes it."""

from mcphost.content import Image
from mcphost.data import Json, dumps
from mcphost.models.backend import Request
from mcphost.models.providers import Provider
from mcphost.models.wire import wire_ids, wire_name
from mcphost.steps import Assistant, ToolOutput, User


def body(request: Request, provider: Provider, source: str) -> Json:
    messages: list[Json] = [{"role": "system", "content": request.system}] if request.system else []
    ids: dict[str, str] = {}
    images: list[Image] = []

    def add_user(text: str, attached: list[Image]) -> None:
        if messages and messages[-1]["role"] == "tool" and not provider.user_may_follow_tool:
            messages.append({"role": "assistant", "content": "I have the results."})
        parts = [{"type": "image_url", "image_url": {"url": image.url}} for image in attached]
        messages.append({"role": "user", "content": [{"type": "text", "text": text}, *parts] if parts else text})

    for position, message in enumerate([*request.messages, None]):
        if isinstance(message, ToolOutput):
            messages.append({"role": "tool", "tool_call_id": ids[message.request_id], "content": message.text})
            images += message.images
            continue
        if images:  # a tool message holds text alone, and nothing may come between two of them
            add_user("The images from the tool results above:", images)
            images = []
        if isinstance(message, User):
            add_user(message.text, message.images)
        elif message:
            ids = wire_ids(message, position, provider, message.source == source)
            messages.append(_assistant(message, ids, provider, message.source == source))
    fields: Json = {"messages": messages}
    if request.tools:
        fields["tools"] = [{"type": "function", "function": tool} for tool in request.tools]
    if provider.reports_usage_on_request:
        fields["stream_options"] = {"include_usage": True}
    if request.max_tokens:
        fields["max_completion_tokens" if provider.name in ("openai", "azure") else "max_tokens"] = request.max_tokens
    return fields


def _assistant(message: Assistant, ids: dict[str, str], provider: Provider, own: bool) -> Json:
    out: Json = {"role": "assistant", "content": message.text or (None if message.requests else "")}
    if provider.demands_reasoning and message.requests:
        out["reasoning_content"] = ""
    if own:
        out |= {k: v for k, v in message.extras.items() if provider.takes_reasoning_back or "reasoning" not in k}
    for request in message.requests:
        function = {"name": wire_name(request), "arguments": dumps(request.arguments)}
        extras = request.extras if own else {}
        if provider.stand_in_signature and not extras and "tool_calls" not in out:
            extras = {"extra_content": {"google": {"thought_signature": provider.stand_in_signature}}}
        out.setdefault("tool_calls", []).append(
            {"id": ids[request.id], "type": "function", "function": function} | extras
        )
    return out

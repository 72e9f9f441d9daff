"""A request, as the Chat Completions API takes it. No message depends on those after it, so caches keep hitting."""

from msgspec import Raw

from mcphost.content import Image
from mcphost.data import Json, dumps
from mcphost.models.backend import Request
from mcphost.models.completions.cache_marks import add_cache_marks, ready_for_a_mark
from mcphost.models.completions.reader import REASONING_FIELDS, WRITTEN
from mcphost.models.completions.reasoning import whole_blocks
from mcphost.models.extending import Extending
from mcphost.models.providers import Provider
from mcphost.models.reply_length import held_to
from mcphost.models.structured import answer_format
from mcphost.models.wire import CallIds, encoded, source_of, wire_name
from mcphost.steps import Assistant, Message, ToolOutput, ToolRequest, User


def body(request: Request, provider: Provider, model: str, history: "Extending[History]") -> Json:
    writer = history.writer_after(request.messages, lambda: History(provider, model))
    messages = writer.written(request.system)
    settings = held_to(request.max_tokens, provider.request)
    if provider.needs_cache_marks(model):
        settings.pop("cache_control", None)  # it is in each mark
        add_cache_marks(messages, provider.cache_mark)
    fields: Json = {"messages": messages}
    if request.tools:
        fields["tools"] = [{"type": "function", "function": tool} for tool in request.tools]
    if provider.reports_usage_on_request:
        fields["stream_options"] = {"include_usage": True}
    if request.max_tokens:
        fields[provider.max_tokens_field] = request.max_tokens
    wanted = answer_format(request, provider)
    if wanted:
        fields["response_format"] = {"type": "json_schema", "json_schema": wanted}
    return fields | settings | {"model": model, "stream": True}


def _content(message: User) -> str | list[Json]:
    if not (message.images or message.pdfs):
        return message.text
    parts: list[Json] = []
    for pdf in message.pdfs:  # first, since a cache mark goes on the last part
        parts.append({"type": "file", "file": {"filename": pdf.filename, "file_data": pdf.url}})
    parts.append({"type": "text", "text": message.text})
    for image in message.images:
        parts.append({"type": "image_url", "image_url": {"url": image.url}})
    return parts


class History:
    def __init__(self, provider: Provider, model: str) -> None:
        self._provider = provider
        self._source = source_of(provider, model)
        self._gets_marks = provider.needs_cache_marks(model)
        self._ids = CallIds(provider)
        self._messages: list[Raw] = []
        self._last_role = ""
        self._images_of_results: list[Image] = []

    def add(self, message: Message) -> None:
        if isinstance(message, ToolOutput):
            self._add_result(message)
            return
        self._append(*self._with_images_of_results())
        self._images_of_results = []
        if isinstance(message, User):
            self._append(*self._from_the_user(message))
        else:
            self._add_reply(message)

    def written(self, system: str) -> list[Raw]:
        messages = []
        if system:
            messages.append(self._encoded({"role": "system", "content": system}))
        messages += self._messages
        messages += map(self._encoded, self._with_images_of_results())
        return messages

    def _append(self, *messages: Json) -> None:
        for message in messages:
            self._messages.append(self._encoded(message))
            self._last_role = message["role"]

    def _encoded(self, message: Json) -> Raw:
        if self._gets_marks:
            message = ready_for_a_mark(message)
        return encoded(message)

    def _add_result(self, output: ToolOutput) -> None:
        call_id = self._ids.of_result(output.request_id)
        self._append({"role": "tool", "tool_call_id": call_id, "content": output.text})
        self._images_of_results += output.images

    def _with_images_of_results(self) -> list[Json]:
        """A tool message holds text alone, and nothing may come between two of them."""
        if not self._images_of_results:
            return []
        return self._from_the_user(User("The images from the tool results above:", self._images_of_results))

    def _from_the_user(self, message: User) -> list[Json]:
        written: Json = {"role": "user", "content": _content(message)}
        if self._last_role == "tool" and not self._provider.user_may_follow_tool:
            return [{"role": "assistant", "content": "I have the results."}, written]
        return [written]

    def _add_reply(self, reply: Assistant) -> None:
        own = reply.source == self._source
        message: Json = {"role": "assistant", "content": reply.text}
        if reply.requests and not reply.text:
            message["content"] = None
        if reply.requests and self._provider.demands_reasoning:
            message["reasoning_content"] = ""
        if own:
            message |= self._own_fields(reply.extras)
        if reply.requests:
            message["tool_calls"] = self._calls(reply.requests, own)
        self._append(message)

    def _own_fields(self, extras: Json) -> Json:
        fields: Json = {}
        if "extra_content" in extras:
            fields["extra_content"] = extras["extra_content"]
        if not self._provider.takes_reasoning_back:
            return fields
        for key in REASONING_FIELDS:
            if key in extras:
                fields[key] = extras[key]
        if "reasoning_details" in extras:  # a stored conversation may hold them in pieces
            fields["reasoning_details"] = whole_blocks(extras["reasoning_details"])
        if WRITTEN in extras:
            fields["content"] = extras[WRITTEN]
        return fields

    def _calls(self, requests: list[ToolRequest], own: bool) -> list[Json]:
        calls = []
        for request in requests:
            function = {"name": wire_name(request), "arguments": dumps(request.arguments)}
            call: Json = {"id": self._ids.of_call(request.id, own), "type": "function", "function": function}
            if own:
                call |= request.extras
            calls.append(call)
        stand_in = self._provider.stand_in_signature
        if stand_in:
            calls[0].setdefault("extra_content", {"google": {"thought_signature": stand_in}})
        return calls

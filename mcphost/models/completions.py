"""The Chat Completions API."""

from typing import Any

from mcphost.answers import Usage
from mcphost.content import Image
from mcphost.data import Json, dumps
from mcphost.events import Emit, ReasoningDelta, TextDelta
from mcphost.models import endings
from mcphost.models.backend import Request
from mcphost.models.fragments import CallGatherer
from mcphost.models.providers import Provider
from mcphost.models.wire import BadEndingError, StreamError, wire_ids, wire_name
from mcphost.steps import Assistant, ToolOutput, ToolRequest, User

PATH = "/chat/completions"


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


class CompletionReader:
    def __init__(self, emit: Emit) -> None:
        self.finished = False
        self._emit = emit
        self._text: list[str] = []
        self._thoughts: dict[str, list[str]] = {}
        self._extras: Json = {}
        self._calls = CallGatherer()
        self._usage = Usage()
        self._reason = ""  # why the reply ended, once the provider has said
        self._cut_off = False

    def feed(self, event: Json) -> None:
        groq = event.get("x_groq") or {}
        error = event.get("error") or groq.get("error")
        if error:
            raise StreamError(error)
        usage = event.get("usage") or groq.get("usage")
        if usage:
            self._usage = Usage(int(usage.get("prompt_tokens") or 0), int(usage.get("completion_tokens") or 0))
        choices = event.get("choices")
        if choices:
            self._take_choice(choices[0])

    def reply(self) -> Assistant:
        extras = {key: "".join(parts) for key, parts in self._thoughts.items()} | self._extras
        text = "".join(self._text)
        return Assistant(text, self._requests(), extras=extras, usage=self._usage, cut_off=self._cut_off)

    def _requests(self) -> list[ToolRequest]:
        """Providers say "stop", or nothing, after calls too. So the calls count whatever the good reason was."""
        if self._cut_off:
            return []
        if not self._reason and self._calls.may_be_unfinished:
            raise BadEndingError("the reply ended, with no reason given, before a tool call had all of its arguments")
        requests = self._calls.requests()
        if endings.promises_calls(self._reason) and not requests:
            raise BadEndingError("the reply announced a tool call and held none")
        return requests

    def _take_choice(self, choice: Json) -> None:
        if choice.get("error"):
            raise StreamError(choice["error"])
        delta = choice.get("delta") or {}
        self._take(delta)
        if choice.get("finish_reason"):
            self._end(str(choice["finish_reason"]))
        elif delta.get("content") or delta.get("tool_calls"):
            # Some servers give a reason after each call. It does not vouch for what comes after it.
            self.finished = False
            self._reason = ""

    def _end(self, reason: str) -> None:
        if endings.ran_out_of_room(reason):
            self._cut_off = True
        elif not endings.ended_well(reason):
            raise endings.stopped_early(reason)
        self.finished = True
        self._reason = reason

    def _take(self, delta: Json) -> None:
        keys = [key for key in ("reasoning_content", "reasoning") if isinstance(delta.get(key), str)]
        for key in keys:
            self._thoughts.setdefault(key, []).append(delta[key])
        if keys and delta[keys[0]]:  # some servers send the same thought under both names
            self._emit(ReasoningDelta(delta[keys[0]]))
        if details := delta.get("reasoning_details"):
            self._extras.setdefault("reasoning_details", []).extend(details)
        if extra := delta.get("extra_content"):
            self._extras["extra_content"] = extra
        self._take_content(delta.get("content") or delta.get("refusal"))
        for fragment in delta.get("tool_calls") or ():
            self._calls.add(fragment)

    def _take_content(self, content: Any) -> None:
        for chunk in content if isinstance(content, list) else [{"text": content}]:  # Mistral sends lists
            if text := chunk.get("text"):
                self._text.append(text)
                self._emit(TextDelta(text))
            for thought in chunk.get("thinking") or ():
                self._emit(ReasoningDelta(thought.get("text", "")))

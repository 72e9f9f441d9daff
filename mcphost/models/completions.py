"""The Chat Completions API."""

from typing import Any

from mcphost.events import Emit, ReasoningDelta, TextDelta
from mcphost.messages import Assistant, Image, ToolOutput, ToolRequest, Usage, User
from mcphost.models.providers import Provider
from mcphost.models.wire import Request, StreamError, tool_request, wire_ids, wire_name
from mcphost.util.data import Json, as_text, dumps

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


class _Draft:
    def __init__(self, index: int | None) -> None:
        self.index = index
        self.id = self.name = ""
        self.name_repeated = False
        self.arguments: list[str] = []
        self.extras: Json = {}


class CompletionReader:
    def __init__(self, emit: Emit) -> None:
        self.finished = False
        self._emit = emit
        self._text: list[str] = []
        self._thoughts: dict[str, list[str]] = {}
        self._extras: Json = {}
        self._drafts: list[_Draft] = []
        self._usage = Usage()
        self._cut_off = False

    def feed(self, event: Json) -> None:
        groq = event.get("x_groq") or {}
        if error := event.get("error") or groq.get("error"):
            raise StreamError(error)
        if usage := event.get("usage") or groq.get("usage"):
            self._usage = Usage(int(usage.get("prompt_tokens") or 0), int(usage.get("completion_tokens") or 0))
        for choice in (event.get("choices") or ())[:1]:
            self._take(choice.get("delta") or {})
            if reason := choice.get("finish_reason"):
                if reason in ("error", "content_filter"):
                    raise StreamError(choice.get("error") or f"the reply was stopped ({reason})")
                self.finished, self._cut_off = True, reason in ("length", "model_length")

    def reply(self) -> Assistant:
        # Providers say "stop", or nothing, after calls too. So only the calls themselves count.
        requests: list[ToolRequest] = []
        for draft in self._drafts:
            requests.append(tool_request(draft.id, draft.name, "".join(draft.arguments), draft.extras, requests))
        extras = {key: "".join(parts) for key, parts in self._thoughts.items()} | self._extras
        return Assistant("".join(self._text), requests, extras=extras, usage=self._usage, cut_off=self._cut_off)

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
            self._take_call(fragment)

    def _take_content(self, content: Any) -> None:
        for chunk in content if isinstance(content, list) else [{"text": content}]:  # Mistral sends lists
            if text := chunk.get("text"):
                self._text.append(text)
                self._emit(TextDelta(text))
            for thought in chunk.get("thinking") or ():
                self._emit(ReasoningDelta(thought.get("text", "")))

    def _take_call(self, fragment: Json) -> None:
        function = fragment.get("function") or {}
        id, index, name = str(fragment.get("id") or ""), fragment.get("index"), function.get("name") or ""
        arguments = as_text(function["arguments"]) if function.get("arguments") is not None else ""
        # `index` may be missing or always 0, and ids may be empty. A fragment joins the latest call that fits it.
        fitting = [d for d in self._drafts if index in (None, d.index) and (not id or d.id in ("", id))]
        draft = fitting[-1] if fitting else None
        same_id = bool(draft and id and id == draft.id)
        if draft and not name and arguments.startswith("{") and not id and draft.name_repeated and _whole(draft):
            name = draft.name  # the fragment before this one opened a second call to the same tool
        if draft is None or (name and draft.name and _starts_anew(draft, name, arguments, same_id)):
            self._drafts.append(draft := _Draft(index))
        draft.id = draft.id or id
        draft.name_repeated = name == draft.name and not arguments
        if name != draft.name:  # LM Studio streams a name in pieces; others repeat it whole
            draft.name += name
        if arguments and not (same_id and name and _whole(draft) and "".join(draft.arguments) == arguments):
            draft.arguments.append(arguments)
        if extra := fragment.get("extra_content"):
            draft.extras = {"extra_content": extra}


def _starts_anew(draft: _Draft, name: str, arguments: str, same_id: bool) -> bool:
    """Whether a fragment that brings a name opens a second call, where neither index nor id says so."""
    if not draft.arguments:
        return name != draft.name and "__" in name and "__" in draft.name
    repeated = same_id and arguments == "".join(draft.arguments)
    return name != draft.name or (bool(arguments.strip()) and not repeated and _whole(draft))


def _whole(draft: _Draft) -> bool:
    if not (draft.arguments and draft.arguments[-1].rstrip().endswith("}")):
        return False
    return tool_request("-", "", "".join(draft.arguments), {}, []).malformed is None

"""The Responses API, used statelessly: nothing is stored at the provider, so reasoning is replayed."""

from mcphost.events import Emit, ReasoningDelta, TextDelta
from mcphost.messages import Assistant, Image, ToolOutput, ToolRequest, Usage, User
from mcphost.models.providers import Provider
from mcphost.models.wire import Request, StreamError, tool_request, wire_ids, wire_name
from mcphost.util.data import Json, dumps

PATH = "/responses"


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


class ResponseReader:
    def __init__(self, emit: Emit) -> None:
        self.finished = False
        self._emit = emit
        self._text: list[str] = []
        self._items: list[Json] = []
        self._response: Json = {}

    def feed(self, event: Json) -> None:
        match event.get("type"):
            case "response.output_text.delta" | "response.refusal.delta":
                self._say(event["delta"])
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                self._emit(ReasoningDelta(event["delta"]))
            case "response.output_item.done":  # the copy in `.added` may be partial
                self._items.append(event["item"])
            case "response.completed" | "response.incomplete":
                self.finished, self._response = True, event["response"]
                if (self._response.get("incomplete_details") or {}).get("reason") == "content_filter":
                    raise StreamError("the reply was stopped (content_filter)")
            case "response.failed":
                raise StreamError(event["response"].get("error") or "the response failed")
            case kind if kind == "error" or event.get("error"):
                raise StreamError(event.get("error") or event)

    def reply(self) -> Assistant:
        requests: list[ToolRequest] = []
        replay: list[Json] = []
        for item in self._items or self._response.get("output") or ():
            if item["type"] == "function_call":
                requests.append(
                    tool_request(str(item.get("call_id") or ""), item["name"], item["arguments"], {}, requests)
                )
            elif item["type"] == "reasoning" and item.get("encrypted_content"):  # a bare id names nothing stored
                replay.append(item)
            elif item["type"] == "message":
                text = "".join(part.get("text") or part.get("refusal") or "" for part in item.get("content") or ())
                phase = {"phase": item["phase"]} if item.get("phase") else {}
                replay += [{"type": "message", "role": "assistant", "content": text} | phase] if text else []
        said = [item["content"] for item in replay if item["type"] == "message"]
        if not self._text:
            self._say("".join(said))
        elif not said:
            replay.append({"type": "message", "role": "assistant", "content": "".join(self._text)})
        usage = self._response.get("usage") or {}
        return Assistant(
            "".join(self._text),
            requests,
            extras={"items": replay},
            usage=Usage(int(usage.get("input_tokens") or 0), int(usage.get("output_tokens") or 0)),
            cut_off=self._response.get("status") == "incomplete",
        )

    def _say(self, text: str) -> None:
        if text:
            self._text.append(text)
            self._emit(TextDelta(text))

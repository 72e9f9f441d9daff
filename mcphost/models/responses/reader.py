"""Gathering one reply of the Responses API."""

from mcphost.answers import Usage
from mcphost.data import Json
from mcphost.events import Emit, ReasoningDelta
from mcphost.models import endings
from mcphost.models.drafts import DraftWatch
from mcphost.models.providers import Provider
from mcphost.models.speech import Speech
from mcphost.models.usage import read_usage
from mcphost.models.wire import BadEndingError, StreamError, tool_request
from mcphost.steps import Assistant, ToolRequest

PLACE_OF_A_CALL = {"type": "function_call"}  # among the items in a reply's `extras`


class ResponseReader:
    def __init__(self, emit: Emit, provider: Provider) -> None:
        self.finished = False
        self.usage = Usage()
        self._emit = emit
        self._provider = provider
        self._speech = Speech(emit)
        self._watch = DraftWatch(emit)
        self._items: list[tuple[int, Json]] = []  # each with its `output_index`
        self._calls_begun = 0
        self._streamed_arguments: dict[int | None, list[str]] = {}  # by `output_index`, until the item is done
        self._response: Json = {}
        self._cut_off = False
        self._failed = False

    def feed(self, event: Json) -> None:
        match event.get("type"):
            case "response.output_text.delta" | "response.refusal.delta":
                self._speech.add(event["delta"])
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                self._emit(ReasoningDelta(event["delta"]))
            case "response.output_item.added" if _is_call(event["item"]):
                self._calls_begun += 1
                self._watch.saw(event.get("output_index"), event["item"].get("name") or "")
            case "response.function_call_arguments.delta":
                self._streamed_arguments.setdefault(event.get("output_index"), []).append(event["delta"])
                self._watch.saw(event.get("output_index"), more_arguments=event["delta"])
            case "response.function_call_arguments.done" if event.get("arguments"):
                self._streamed_arguments[event.get("output_index")] = [event["arguments"]]
            case "response.output_item.done":  # the copy in `.added` may be partial
                self._take_item(event["item"], event.get("output_index"))
            case "response.completed" | "response.incomplete" | "response.failed" | "response.cancelled":
                self._end(event["type"].removeprefix("response."), event["response"])
            case kind if kind == "error" or event.get("error"):
                raise StreamError(event.get("error") or event)
            case None if "output" in event:  # some servers answer with one response, though a stream was asked for
                self._end("completed", event)

    def reply(self) -> Assistant:
        if self._failed:
            raise BadEndingError("the response failed, with no reason given")
        items = self._all_items()
        requests = self._requests(items)
        replay = _to_replay(items)
        said = "".join(item["content"] for item in replay if item["type"] == "message")
        if not self._speech.written:
            self._speech.add(said)
        elif not said:
            _add_ahead_of_the_calls(replay, _message(self._speech.written))
        text = self._speech.finish()
        return Assistant(text, requests, extras={"items": replay}, usage=self.usage, cut_off=self._cut_off)

    def _take_item(self, item: Json, index: int | None) -> None:
        if _is_call(item):
            streamed = "".join(self._streamed_arguments.pop(index, []))
            if not _has_arguments(item) and streamed:
                item = item | {"arguments": streamed}
            if item.get("call_id") and any(item == earlier for _, earlier in self._items):
                return  # the same call, sent again
        if index is None:
            index = len(self._items)
        self._items.append((index, item))

    def _end(self, event_status: str, response: Json) -> None:
        """Only "completed" is a good end, and both the event and the response must say it."""
        self.finished = True
        self.usage = read_usage(response.get("usage") or {}, self._provider)
        if response.get("error"):
            raise StreamError(response["error"])
        if event_status == "failed":
            self._failed = True  # Azure gives the reason in the next event
            return
        status = event_status
        if status == "completed":
            status = response.get("status") or status
        details = response.get("incomplete_details") or {}
        reason = str(details.get("reason") or status)
        if endings.ran_out_of_room(reason):
            self._cut_off = True
        elif status != "completed":
            raise endings.stopped_early(reason)
        self._response = response

    def _all_items(self) -> list[Json]:
        """The items as they were streamed, unless the closing event has more of them or of their arguments."""
        closing: list[Json] = self._response.get("output") or []
        streamed = [item for _, item in sorted(self._items, key=lambda entry: entry[0])]
        if not streamed or _amount_of_calls(closing) > _amount_of_calls(streamed):
            return closing
        return streamed

    def _requests(self, items: list[Json]) -> list[ToolRequest]:
        if self._cut_off:
            return []
        for item in items:
            status = item.get("status") or "completed"
            if item["type"] in ("message", "function_call") and status != "completed":
                raise endings.stopped_early(status)
        calls = [item for item in items if _is_call(item)]
        if len(calls) < self._calls_begun:
            raise BadEndingError("the reply began a tool call and never finished it")
        if self._streamed_arguments and not all(map(_has_arguments, calls)):
            raise BadEndingError("it streamed arguments that belong to none of its tool calls")
        requests: list[ToolRequest] = []
        for call in calls:
            id = str(call.get("call_id") or "")
            requests.append(tool_request(id, call["name"], call["arguments"], {}, requests))
        return requests


def _is_call(item: Json) -> bool:
    return item.get("type") == "function_call"


def _has_arguments(call: Json) -> bool:
    return (call.get("arguments") or "").strip() not in ("", "{}")


def _amount_of_calls(items: list[Json]) -> tuple[int, int]:
    """How many calls there are, and how many of them have arguments."""
    calls = [item for item in items if _is_call(item)]
    return len(calls), sum(map(_has_arguments, calls))


def _to_replay(items: list[Json]) -> list[Json]:
    """The items in their order, as the next request must hold them."""
    replay = []
    for item in items:
        if _is_call(item):
            replay.append(PLACE_OF_A_CALL)
        elif item["type"] == "reasoning" and item.get("encrypted_content"):  # a bare id names nothing stored
            replay.append(item)
        elif item["type"] == "message" and _text_of(item):
            replay.append(_message(_text_of(item), item.get("phase")))
    return replay


def _add_ahead_of_the_calls(replay: list[Json], message: Json) -> None:
    if PLACE_OF_A_CALL in replay:
        replay.insert(replay.index(PLACE_OF_A_CALL), message)
    else:
        replay.append(message)


def _text_of(item: Json) -> str:
    return "".join(part.get("text") or part.get("refusal") or "" for part in item.get("content") or ())


def _message(text: str, phase: str | None = None) -> Json:
    message = {"type": "message", "role": "assistant", "content": text}
    if phase:
        message["phase"] = phase
    return message

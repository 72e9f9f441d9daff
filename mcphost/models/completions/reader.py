"""Gathering one reply of the Chat Completions API."""

from typing import Any

from mcphost.answers import Usage
from mcphost.data import Json
from mcphost.events import Emit, ReasoningDelta
from mcphost.models import endings
from mcphost.models.completions.fragments import CallGatherer
from mcphost.models.completions.reasoning import whole_blocks
from mcphost.models.drafts import DraftWatch
from mcphost.models.providers import Provider
from mcphost.models.speech import Speech
from mcphost.models.usage import read_usage
from mcphost.models.wire import DONE, BadEndingError, StreamError
from mcphost.steps import Assistant, ToolRequest

REASONING_FIELDS = ("reasoning_content", "reasoning")
WRITTEN = "written"  # in a reply's `extras`: its text with the inline reasoning still in it


class CompletionReader:
    def __init__(self, emit: Emit, provider: Provider) -> None:
        self.finished = False
        self._emit = emit
        self._provider = provider
        self._speech = Speech(emit)
        self._thoughts: dict[str, list[str]] = {}
        self._reasoning_details: list[Json] = []
        self._extras: Json = {}
        self._calls = CallGatherer(DraftWatch(emit))
        self._usage_fields: Json = {}
        self._has_streamed = False
        self._reason = ""  # why the reply ended, once the provider has said
        self._cut_off = False
        self._bad_ending: BadEndingError | None = None  # held back, since the usage comes after it

    @property
    def usage(self) -> Usage:
        return read_usage(self._usage_fields, self._provider)

    def feed(self, event: Json) -> None:
        if event is DONE:
            self.finished = True
            return
        groq = event.get("x_groq") or {}
        self._usage_fields |= event.get("usage") or groq.get("usage") or {}
        if event.get("timings"):
            self._usage_fields["timings"] = event["timings"]
        error = event.get("error") or groq.get("error")
        if error:
            raise StreamError(error)
        if self._bad_ending or not event.get("choices"):
            return
        try:
            self._take_choice(event["choices"][0])
        except BadEndingError as ending:
            self._bad_ending = ending
            self.finished = True

    def reply(self) -> Assistant:
        if self._bad_ending:
            raise self._bad_ending
        requests = self._requests()
        text = self._speech.finish()
        extras = dict(self._extras)
        for key, parts in self._thoughts.items():
            extras[key] = "".join(parts)
        if self._reasoning_details:
            extras["reasoning_details"] = whole_blocks(self._reasoning_details)
        if self._speech.written != text:
            extras[WRITTEN] = self._speech.written
        return Assistant(text, requests, extras=extras, usage=self.usage, cut_off=self._cut_off)

    def _requests(self) -> list[ToolRequest]:
        """Providers say "stop", or nothing, after calls too. So the calls count whatever the good reason was."""
        if self._cut_off:
            return []
        if not self._reason and self._calls.may_be_unfinished:
            raise BadEndingError("the reply ended, with no reason given, before a tool call had all of its arguments")
        requests = self._calls.requests()
        if endings.promises_calls(self._reason) and not requests:
            raise BadEndingError("the reply announced a tool call, but did not contain one")
        return requests

    def _take_choice(self, choice: Json) -> None:
        if choice.get("error"):
            raise StreamError(choice["error"])
        delta = choice.get("delta") or {}
        if delta:
            self._has_streamed = True
            self._take(delta)
        elif choice.get("message") and not self._has_streamed:
            self._take_whole(choice["message"])
        if choice.get("finish_reason"):
            self._end(str(choice["finish_reason"]))
        elif delta.get("content") or delta.get("tool_calls"):
            # Some servers give a reason after each call. It does not vouch for what comes after it.
            self.finished = False
            self._reason = ""

    def _take_whole(self, message: Json) -> None:
        """Some servers answer with one completion, though a stream was asked for."""
        calls = [call | {"index": index} for index, call in enumerate(message.get("tool_calls") or ())]
        self._take(message | {"tool_calls": calls})
        self._has_streamed = True
        self.finished = True

    def _end(self, reason: str) -> None:
        if endings.ran_out_of_room(reason):
            self._cut_off = True
        elif not endings.ended_well(reason):
            raise endings.stopped_early(reason)
        self.finished = True
        self._reason = reason

    def _take(self, delta: Json) -> None:
        self._take_reasoning(delta)
        if delta.get("extra_content"):
            self._extras["extra_content"] = delta["extra_content"]
        self._take_content(delta.get("content") or delta.get("refusal") or "")
        for fragment in delta.get("tool_calls") or ():
            self._calls.add(fragment)

    def _take_reasoning(self, delta: Json) -> None:
        keys = [key for key in REASONING_FIELDS if isinstance(delta.get(key), str)]
        for key in keys:
            self._thoughts.setdefault(key, []).append(delta[key])
        if keys and delta[keys[0]]:  # some servers send the same thought under both names
            self._emit(ReasoningDelta(delta[keys[0]]))
        self._reasoning_details += delta.get("reasoning_details") or ()

    def _take_content(self, content: Any) -> None:
        if not isinstance(content, list):
            self._speech.add(content)
            return
        for chunk in content:  # Mistral sends lists
            self._speech.add(chunk.get("text") or "")
            for thought in chunk.get("thinking") or ():
                self._emit(ReasoningDelta(thought.get("text", "")))

"""Gathering one reply of the Chat Completions API."""

from typing import Any

from mcphost.answers import Usage
from mcphost.data import Json
from mcphost.events import Emit, ReasoningDelta, TextDelta
from mcphost.models import endings
from mcphost.models.completions.fragments import CallGatherer
from mcphost.models.wire import DONE, BadEndingError, StreamError
from mcphost.steps import Assistant, ToolRequest


class CompletionReader:
    def __init__(self, emit: Emit) -> None:
        self.finished = False
        self._emit = emit
        self._text: list[str] = []
        self._thoughts: dict[str, list[str]] = {}
        self._extras: Json = {}
        self._calls = CallGatherer()
        self.usage = Usage()
        self._reason = ""  # why the reply ended, once the provider has said
        self._cut_off = False

    def feed(self, event: Json) -> None:
        if event is DONE:
            self.finished = True
            return
        groq = event.get("x_groq") or {}
        error = event.get("error") or groq.get("error")
        if error:
            raise StreamError(error)
        usage = event.get("usage") or groq.get("usage")
        if usage:
            self.usage = Usage(int(usage.get("prompt_tokens") or 0), int(usage.get("completion_tokens") or 0))
        choices = event.get("choices")
        if choices:
            self._take_choice(choices[0])

    def reply(self) -> Assistant:
        extras = {key: "".join(parts) for key, parts in self._thoughts.items()} | self._extras
        text = "".join(self._text)
        return Assistant(text, self._requests(), extras=extras, usage=self.usage, cut_off=self._cut_off)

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

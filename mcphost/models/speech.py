"""A reply's text as it arrives, told apart from the reasoning that some servers leave in front of it."""

from typing import Literal

from mcphost.events import Emit, ReasoningDelta, TextDelta

_TAGS = {
    "<think>": "</think>",
    "<thought>": "</thought>",  # Gemini, Gemma
}


class Speech:
    """Only a tag at the very start counts, since an answer may well quote one."""

    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._stage: Literal["start", "reasoning", "gap", "answer"] = "start"
        self._held = ""  # what may turn out to be part of a tag
        self._closing_tag = ""
        self._written: list[str] = []
        self._answer: list[str] = []

    @property
    def written(self) -> str:
        """All of it, with any tags."""
        return "".join(self._written)

    def add(self, text: str) -> None:
        self._written.append(text)
        self._held += text
        if self._stage == "start":
            self._look_for_an_opening_tag()
        if self._stage == "reasoning":
            self._look_for_the_closing_tag()
        if self._stage == "gap":
            self._skip_white_space()
        if self._stage == "answer":
            self._say()

    def finish(self) -> str:
        """The answer. Reasoning that never ended is no part of it."""
        if self._stage == "start":
            self._say()
        return "".join(self._answer)

    def _look_for_an_opening_tag(self) -> None:
        beginning = self._held.lstrip()
        for opening, closing in _TAGS.items():
            if beginning.startswith(opening):
                self._held = beginning.removeprefix(opening)
                self._closing_tag = closing
                self._stage = "reasoning"
                return
        if not any(opening.startswith(beginning) for opening in _TAGS):
            self._stage = "answer"

    def _look_for_the_closing_tag(self) -> None:
        thought, tag, rest = self._held.partition(self._closing_tag)
        if tag:
            self._stage = "gap"
        else:
            thought, rest = _split_off_half_a_tag(thought, self._closing_tag)
        self._held = rest
        if thought:
            self._emit(ReasoningDelta(thought))

    def _skip_white_space(self) -> None:
        self._held = self._held.lstrip()
        if self._held:
            self._stage = "answer"

    def _say(self) -> None:
        if self._held:
            self._answer.append(self._held)
            self._emit(TextDelta(self._held))
        self._held = ""


def _split_off_half_a_tag(text: str, tag: str) -> tuple[str, str]:
    start = text.rfind("<")
    if start >= 0 and tag.startswith(text[start:]):
        return text[:start], text[start:]
    return text, ""

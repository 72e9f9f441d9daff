"""What the model is told beside the conversation: the day, and the form of its answer.

Both can change while a conversation lasts. The first briefing goes in the system prompt, and each change goes after
the messages so far, so that the provider's cache of them still holds.
"""

import time

from mcphost.data import Json, dumps
from mcphost.steps import Briefing


def current_briefing(schema: Json | None) -> Briefing:
    return Briefing(time.strftime("%A, %Y-%m-%d"), schema or None)


def describe(briefing: Briefing, earlier: Briefing | None = None) -> str:
    """All of a briefing, or only what has changed since an `earlier` one."""
    earlier = earlier or Briefing(day="")
    sentences = []
    if briefing.day != earlier.day:
        sentences.append(f"Today is {briefing.day}.")
    if briefing.schema != earlier.schema:
        sentences.append(_answer_form(briefing.schema))
    return " ".join(sentences)


def _answer_form(schema: Json | None) -> str:
    if schema is None:
        return "Your answers no longer need to be JSON."
    return f"Your final answer must be JSON alone, and meet this JSON Schema:\n{dumps(schema)}"

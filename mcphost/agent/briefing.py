"""What the model is told beside the conversation: where and when it is, and the form of its answer.

All of it can change while a conversation lasts. The first briefing goes in the system prompt, and each change goes
after the messages so far, so that the provider's cache of them still holds.
"""

import os
import time

from mcphost.agent.instructions import FILE_NAME, Instructions, working_folder
from mcphost.agent.tokens import head
from mcphost.data import Json, dumps
from mcphost.steps import Briefing

_SYSTEM_NAMES = {"Darwin": "macOS"}


def current_briefing(schema: Json | None, instructions: Instructions) -> Briefing:
    system = os.uname()
    return Briefing(
        day=time.strftime("%A, %Y-%m-%d"),
        schema=schema or None,
        folder=working_folder(),
        system=f"{_SYSTEM_NAMES.get(system.sysname, system.sysname)} on {system.machine}",
        instructions=instructions.accepted_text(),
    )


def describe(briefing: Briefing, window: int, earlier: Briefing | None = None) -> str:
    """All of a briefing, or only what has changed since an `earlier` one. `window` is the model's."""
    earlier = earlier or Briefing(day="")
    sentences = []
    if briefing.folder != earlier.folder:
        sentences.append(_folder(briefing.folder, earlier.folder))
    if briefing.system != earlier.system:
        sentences.append(f"The user's system is {briefing.system}.")
    if briefing.instructions != earlier.instructions:
        sentences.append(_instructions(briefing.instructions, earlier.instructions, window))
    if briefing.day != earlier.day:
        sentences.append(f"Today is {briefing.day}.")
    if briefing.schema != earlier.schema:
        sentences.append(_answer_form(briefing.schema))
    return " ".join(sentences)


def _folder(folder: str, earlier: str) -> str:
    if not folder:
        return "The working folder no longer exists."
    if earlier:
        return f"The working folder is now {dumps(folder)}, and no longer {dumps(earlier)}."
    return (
        f"The working folder is {dumps(folder)}. The user's files are there, unless they say otherwise."
        " Give tools absolute paths."  # a grant for a folder, or a rule that allows one, covers no relative path
    )


def _instructions(text: str, earlier: str, window: int) -> str:
    sentences = []
    if earlier:
        sentences.append(f"The {FILE_NAME} that you were given earlier no longer applies.")
    if text:
        fitting = head(text, window // 4)
        if fitting != text:
            fitting += "\n(The rest does not fit in your window.)"
        sentences.append(f"The user wants you to follow this folder's {FILE_NAME}:")
        sentences.append(f"\n<instructions>\n{fitting}\n</instructions>\n")
    return " ".join(sentences)


def _answer_form(schema: Json | None) -> str:
    if schema is None:
        return "Your answers no longer need to be JSON."
    return f"Your final answer must be JSON alone, and meet this JSON Schema:\n{dumps(schema)}"

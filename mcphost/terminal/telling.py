"""Choosing the few lines that tell most of a result."""

import re
import textwrap

from msgspec import Struct

_LINES_LOOKED_AT = 500  # a result may be huge
_MOST_CHANGES = 8  # under a grant, they are all that the user sees of an edit
_HUNK = re.compile(r"@@ -\d+(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@")
_FRAMING = re.compile(r"\s*(`{3,}\w*|[-=_*]{3,})?\s*")  # blank, a code fence or a rule
_HEADING = re.compile(r"#{2,6} ")
_SPREAD_OUT_JSON = re.compile(r"[{\[]\s*\n")


class Telling(Struct, frozen=True):
    lines: list[str]
    hidden: int = 0  # how many lines of the result are left out
    is_cut: bool = False
    are_changes: bool = False  # lines of a diff, which each start with + or -
    hidden_changes: int | None = None  # how many of those are left out, if the whole diff was looked at


def telling_lines(text: str, most: int, width: int) -> Telling:
    lines = text.split("\n", _LINES_LOOKED_AT)[:_LINES_LOOKED_AT]
    total = text.count("\n") + 1
    if total <= most:
        return Telling(lines)
    changes = _changes(lines)
    if changes:
        return _telling_changes(changes, total)
    if _SPREAD_OUT_JSON.match(text):
        return _run_together(lines, most, max(width, 10))
    with_content = [line for line in lines if not _FRAMING.fullmatch(line)] or lines
    if len(with_content) > most:
        with_content = [line for line in with_content if not _HEADING.match(line)] or with_content
    chosen = with_content[:most]
    return Telling(chosen, total - len(chosen))


def _changes(lines: list[str]) -> list[str]:
    """What the hunks of a unified diff add and remove. Their lengths tell such lines from the next file's header."""
    changes = []
    left_in_hunk = 0  # an unchanged line counts twice: on the old side and on the new
    for line in lines:
        hunk = _HUNK.match(line)
        if hunk:
            left_in_hunk = int(hunk[1] or 1) + int(hunk[2] or 1)
        elif left_in_hunk > 0 and line.startswith(("+", "-")):
            left_in_hunk -= 1
            changes.append(line)
        elif not line.startswith("\\"):  # "No newline at end of file"
            left_in_hunk -= 2
    return changes


def _telling_changes(changes: list[str], total: int) -> Telling:
    chosen = changes
    if len(changes) > _MOST_CHANGES:
        with_text = [line for line in changes if line[1:].strip()]
        chosen = (with_text or changes)[:_MOST_CHANGES]
    hidden_changes = None
    if total <= _LINES_LOOKED_AT:
        hidden_changes = len(changes) - len(chosen)
    return Telling(chosen, total - len(chosen), are_changes=True, hidden_changes=hidden_changes)


def _run_together(lines: list[str], most: int, width: int) -> Telling:
    """JSON with a value on each line would show little but brackets."""
    room = most * width
    joined = " ".join(line[: 2 * room].strip() for line in lines)
    wrapped = textwrap.wrap(joined[: 2 * room], width)
    return Telling(wrapped[:most], is_cut=len(wrapped) > most or len(lines) == _LINES_LOOKED_AT)

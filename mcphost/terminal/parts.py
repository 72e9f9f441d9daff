"""A call's arguments, taken apart into the values and the edits that a person should see."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from mcphost.data import Json, dumps, loads
from mcphost.questions import Question
from mcphost.terminal.changes import Change, paired, whole_file
from mcphost.terminal.diff import Line, as_plain_text, compare
from mcphost.text import visible

_SHORT_JSON = 60  # characters, below which a list or an object stays on one line


class Part(Struct, frozen=True):
    """A value inside the arguments, and the path that leads to it."""

    path: str
    text: str


class Edit(Struct, frozen=True):
    """Arguments that are shown as what they change."""

    path: str
    lines: list[Line]
    remark: str = ""


def parts_of(question: Question) -> list[Part | Edit]:
    arguments = dict(question.arguments)
    changes = paired(arguments)
    overwriting = whole_file(question.tool.name, arguments)
    if overwriting and not changes:
        changes = [overwriting]
    edits = _take_edits("", arguments, changes)
    parts: list[Part | Edit] = []
    for name, value in arguments.items():
        parts += _flattened(name, value)
    return [*parts, *edits]


def _take_edits(prefix: str, table: Json, changes: list[Change]) -> list[Edit]:
    """Their keys are removed from `table`."""
    edits = []
    for change in changes:
        for key in change.keys:
            del table[key]
        remark = ""
        if change.file:
            remark = ", compared with that file as it is on this machine"
        edits.append(Edit(prefix + " → ".join(change.keys), compare(change.old, change.new), remark))
    return edits


def _flattened(path: str, value: Any) -> Iterator[Part | Edit]:
    """Each value with its path, so that text deep inside an argument keeps its real newlines too."""
    if isinstance(value, str):
        if not _plainly_text(value):
            value = f'"{value}"'
        yield Part(path, visible(value, strict=True))
        return
    written = dumps(value)
    if not isinstance(value, dict | list) or (len(written) < _SHORT_JSON and not _holds_an_edit(value)):
        yield Part(path, visible(written, strict=True))
    elif isinstance(value, dict):
        rest = dict(value)
        edits = _take_edits(f"{path}.", rest, paired(rest))
        for key, item in rest.items():
            yield from _flattened(f"{path}.{key}", item)
        yield from edits
    else:
        for index, item in enumerate(value):
            yield from _flattened(f"{path}[{index}]", item)


def _holds_an_edit(value: Any) -> bool:
    if isinstance(value, dict):
        return bool(paired(value)) or any(map(_holds_an_edit, value.values()))
    return isinstance(value, list) and any(map(_holds_an_edit, value))


def _plainly_text(value: str) -> bool:
    """Whether a string needs no quotes to be told from a number, or to show where it ends."""
    if "\n" in value.strip():  # the text of a file may well start with an indent, and end with a line feed
        value = value.lstrip(" \t").removesuffix("\n")
    if not value or value != value.strip():
        return False
    try:
        loads(value[:100])
    except ValueError:
        return True
    return False


def unfolded(question: Question) -> str:
    """All of it, for a pager. What comes from outside is quoted, so that it cannot pass for a heading."""
    paragraphs = [question.tool.label]
    for part in parts_of(question):
        if isinstance(part, Edit):
            paragraphs.append(_quoted(f"{part.path!r}{part.remark}", as_plain_text(part.lines)))
        else:
            paragraphs.append(_quoted(repr(part.path), part.text))
    paragraphs += question.notes
    if question.sandbox:
        paragraphs.append(_quoted("The server's sandbox", question.sandbox))
    if question.folder:
        paragraphs.append(_quoted("The folder that f allows", question.folder))
    if question.tool.description:
        paragraphs.append(_quoted("The tool's description", question.tool.description))
    return visible("\n\n".join(paragraphs), strict=True)


def _quoted(heading: str, text: str) -> str:
    lines = [f"  | {line}" for line in text.split("\n")]
    return "\n".join([f"{heading}:", *lines])

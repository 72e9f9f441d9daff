"""A call as the person who must approve it sees it."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from rich.console import Group, RenderableType
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from mcphost.data import Json, dumps, loads
from mcphost.questions import Question
from mcphost.terminal.changes import Change, paired, whole_file
from mcphost.terminal.diff import Diff, Line, as_plain_text, compare
from mcphost.text import count, shorten, visible
from mcphost.tools import Tool

_VALUE_LINES = 12
_VALUE_CHARACTERS = 700
_DIFF_LINES = 10
_PARTS = 12  # of one nested argument
_SHORT_JSON = 60  # characters, below which a list or an object stays on one line


class _Part(Struct, frozen=True):
    """A value inside the arguments, and the path that leads to it."""

    path: str
    text: str


class _Edit(Struct, frozen=True):
    """Arguments that are shown as what they change."""

    path: str
    lines: list[Line]
    remark: str = ""


class Preview:
    """The call in a panel. `is_folded` says whether any of it was left out."""

    def __init__(self, question: Question) -> None:
        self.is_folded = False
        lines: list[RenderableType] = [*_heading(question.tool), Text(), self._arguments(question)]
        for note in question.notes:
            shown = self._fold(visible(note, strict=True))
            lines.append(Text.assemble(shown, style="yellow"))
        self.panel = Panel(Group(*lines), border_style="yellow", expand=False)

    def _arguments(self, question: Question) -> RenderableType:
        if not question.arguments:
            return Text("(no arguments)", "dim")
        grid = Table.grid(padding=(0, 2))
        grid.add_column(style="cyan", overflow="fold", max_width=32)
        grid.add_column(overflow="fold")
        edits: list[RenderableType] = []
        for parts in _by_argument(question):
            for part in parts[:_PARTS]:
                label = self._fold(visible(part.path.replace("\n", "\\n"), strict=True))
                if isinstance(part, _Edit):
                    edits += self._edit(label, part)
                else:
                    grid.add_row(label, self._fold(part.text))
            if len(parts) > _PARTS:
                grid.add_row("", self._leave_out(len(parts) - _PARTS, "more value"))
        return Group(grid, *edits)

    def _edit(self, label: Text, edit: _Edit) -> list[Text]:
        diff = Diff(edit.lines, _DIFF_LINES)
        self.is_folded = self.is_folded or diff.is_folded
        heading = Text.assemble(label, style="cyan")
        return [Text.assemble(heading, (edit.remark, "dim")), diff.text]

    def _fold(self, text: str) -> Text:
        """The start and the end of a long value."""
        if len(text) <= _VALUE_CHARACTERS and text.count("\n") < _VALUE_LINES:
            return Text(text)
        start = text[: _VALUE_CHARACTERS * 2 // 3]
        head = "\n".join(start.split("\n")[: _VALUE_LINES * 2 // 3])
        end = text.removeprefix(head)[-_VALUE_CHARACTERS // 5 :]
        tail = "\n".join(end.split("\n")[-3:])
        mark = self._leave_out(len(text) - len(head) - len(tail), "more character")
        return Text.assemble(head, "\n", mark, "\n", tail)

    def _leave_out(self, number: int, noun: str) -> Text:
        """Returns the mark that stands in their place."""
        self.is_folded = True
        return Text(f"… {count(number, noun)}: v shows all …", "reverse yellow")


def _heading(tool: Tool) -> list[Text]:
    lines = [Text(visible(tool.label, strict=True), "bold")]
    if tool.summary:
        lines.append(Text(visible(shorten(tool.summary, 240), strict=True), "dim"))
    if tool.hints:
        style = "dim"
        if "destructive" in tool.hints:
            style = "red"
        lines.append(Text(f"The server says: {', '.join(tool.hints)}", style))
    if tool.assumed_hints:  # most tools have no hints, so a colour here would teach people to overlook it
        lines.append(Text(f"The server does not rule out: {', '.join(tool.assumed_hints)}", "dim"))
    return lines


def _by_argument(question: Question) -> list[list[_Part | _Edit]]:
    arguments = dict(question.arguments)
    changes = paired(arguments)
    overwriting = whole_file(question.tool.name, arguments)
    if overwriting and not changes:
        changes = [overwriting]
    edits = _take_edits("", arguments, changes)
    shown = [list(_flattened(name, value)) for name, value in arguments.items()]
    shown.append([*edits])
    return shown


def _take_edits(prefix: str, table: Json, changes: list[Change]) -> list[_Edit]:
    """Their keys are removed from `table`."""
    edits = []
    for change in changes:
        for key in change.keys:
            del table[key]
        remark = ""
        if change.file:
            remark = ", compared with that file as it is on this machine"
        edits.append(_Edit(prefix + " → ".join(change.keys), compare(change.old, change.new), remark))
    return edits


def _flattened(path: str, value: Any) -> Iterator[_Part | _Edit]:
    """Each value with its path, so that text deep inside an argument keeps its real newlines too."""
    if isinstance(value, str):
        if not _plainly_text(value):
            value = f'"{value}"'
        yield _Part(path, visible(value, strict=True))
        return
    written = dumps(value)
    if not isinstance(value, dict | list) or (len(written) < _SHORT_JSON and not _holds_an_edit(value)):
        yield _Part(path, visible(written, strict=True))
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
    if not value or value != value.strip():
        return False
    try:
        loads(value[:100])
    except ValueError:
        return True
    return False


def unfolded(question: Question) -> str:
    paragraphs = [question.tool.label]
    for parts in _by_argument(question):
        for part in parts:
            if isinstance(part, _Edit):
                heading, text = f"{part.path!r}{part.remark}", as_plain_text(part.lines)
            else:
                heading, text = repr(part.path), part.text
            quoted = "\n".join(f"  | {line}" for line in text.split("\n"))
            paragraphs.append(f"{heading}:\n{quoted}")
    paragraphs += question.notes
    return visible("\n\n".join(paragraphs), strict=True)

"""The question before a call runs."""

import sys
from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from rich.console import Console, Group, RenderableType
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from mcphost.data import Json, dumps, loads
from mcphost.platform.terminal import run_pager
from mcphost.questions import Choice, Question
from mcphost.terminal.editing import edit_arguments
from mcphost.terminal.lines import ask_line
from mcphost.text import count, shorten, visible
from mcphost.threads import in_thread
from mcphost.tools import Tool

_VALUE_LINES = 12
_VALUE_CHARACTERS = 700
_PARTS = 12  # of one nested argument
_SHORT_JSON = 60  # characters, below which a list or an object stays on one line
_KEY_FOR_WORD = {"yes": "y", "no": "n", "": "n", "always": "a", "edit": "e"}
_APPROVALS = {"y": Choice("once"), "c": Choice("chat"), "a": Choice("always")}


class _Part(Struct, frozen=True):
    """A value inside the arguments, and the path that leads to it."""

    path: str
    text: str


async def approve(console: Console, question: Question) -> Choice:
    preview = _Preview(question)
    keys = _keys(lasting=question.lasting, folded=preview.is_folded)
    console.print(preview.panel)
    console.print(_legend(keys))
    while True:
        answer = await ask_line([("bold", "Allow?"), ("", f" [{'/'.join(keys)}] ")])
        key, reason = _key_and_reason(answer or "n")
        if key == "n":
            return Choice("no", words=reason)
        if reason or key not in keys:
            console.print(Text("Answer with one of those letters. Enter alone is no.", "yellow"))
        elif key == "v":
            await _page(_whole(question))
        elif key == "e":
            arguments = await edit_arguments(console, question.arguments, question.tool.schema)
            if arguments is not None:
                return Choice("edit", arguments)
        else:
            return _APPROVALS[key]


def _keys(*, lasting: bool, folded: bool) -> dict[str, str]:
    """The keys that answer this question, each with its meaning."""
    keys = {"y": "once"}
    if lasting:
        keys["c"] = "for this chat"
        keys["a"] = "always (any arguments, scripts too)"
    keys["e"] = "edit"
    if folded:
        keys["v"] = "view all"
    keys["n"] = "no (n WHY tells the model)"
    return keys


def _legend(keys: dict[str, str]) -> Text:
    legend = Text()
    for key, meaning in keys.items():
        unbreakable = meaning.replace(" ", "\xa0")
        legend.append(f"{key} ", "bold cyan")
        legend.append(f"{unbreakable}  ", "dim")
    return legend


def _key_and_reason(answer: str) -> tuple[str, str]:
    word, _, reason = answer.strip().partition(" ")
    word = word.lower().rstrip(",:")
    return _KEY_FOR_WORD.get(word, word), reason.strip()


class _Preview:
    """The call in a panel. `is_folded` says whether any of it was left out."""

    def __init__(self, question: Question) -> None:
        self.is_folded = False
        lines: list[RenderableType] = [*_heading(question.tool), Text(), self._arguments(question.arguments)]
        for note in question.notes:
            shown = self._fold(visible(note, strict=True))
            lines.append(Text.assemble(shown, style="yellow"))
        self.panel = Panel(Group(*lines), border_style="yellow", expand=False)

    def _arguments(self, arguments: Json) -> RenderableType:
        if not arguments:
            return Text("(no arguments)", "dim")
        grid = Table.grid(padding=(0, 2))
        grid.add_column(style="cyan", overflow="fold", max_width=32)
        grid.add_column(overflow="fold")
        for name, value in arguments.items():
            parts = list(_flattened(name, value))
            for part in parts[:_PARTS]:
                label = visible(part.path.replace("\n", "\\n"), strict=True)
                grid.add_row(self._fold(label), self._fold(part.text))
            if len(parts) > _PARTS:
                grid.add_row("", self._leave_out(len(parts) - _PARTS, "more value"))
        return grid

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


def _flattened(path: str, value: Any) -> Iterator[_Part]:
    """Each value with its path, so that text deep inside an argument keeps its real newlines too."""
    if isinstance(value, str):
        if not _plainly_text(value):
            value = f'"{value}"'
        yield _Part(path, visible(value, strict=True))
        return
    written = dumps(value)
    if len(written) < _SHORT_JSON or not isinstance(value, dict | list):
        yield _Part(path, visible(written, strict=True))
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _flattened(f"{path}.{key}", item)
    else:
        for index, item in enumerate(value):
            yield from _flattened(f"{path}[{index}]", item)


def _plainly_text(value: str) -> bool:
    """Whether a string needs no quotes to be told from a number, or to show where it ends."""
    if not value or value != value.strip():
        return False
    try:
        loads(value[:100])
    except ValueError:
        return True
    return False


def _whole(question: Question) -> str:
    paragraphs = [question.tool.label]
    for name, value in question.arguments.items():
        for part in _flattened(name, value):
            quoted = "\n".join(f"  | {line}" for line in part.text.split("\n"))
            paragraphs.append(f"{part.path!r}:\n{quoted}")
    paragraphs += question.notes
    return visible("\n\n".join(paragraphs), strict=True)


async def _page(text: str) -> None:
    has_pager = await in_thread(lambda: run_pager(text))
    if not has_pager:
        print(text, file=sys.stderr)

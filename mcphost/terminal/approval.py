"""The question before a call runs."""

import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rich.console import Console, Group, RenderableType
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from mcphost.data import Json, dumps, loads
from mcphost.errors import UsageError
from mcphost.questions import Choice, Question
from mcphost.schema.arguments import argument_problems, json_arguments
from mcphost.terminal.lines import ask_line
from mcphost.text import count, shorten, visible
from mcphost.threads import in_thread

_VALUE_LINES = 12
_VALUE_CHARACTERS = 700
_PARTS = 12  # of one nested argument


async def approve(console: Console, question: Question) -> Choice:
    panel, folded = _panel(question)
    console.print(panel)
    keys = {"y": "once"}
    if question.lasting:
        keys |= {"c": "for this chat", "a": "always (any arguments, scripts too)"}
    keys |= {"e": "edit"} | ({"v": "view all"} if folded else {}) | {"n": "no (n WHY tells the model)"}
    legend = Text()
    for key, meaning in keys.items():
        legend.append(f"{key} ", "bold cyan").append(meaning.replace(" ", "\xa0") + "  ", "dim")
    console.print(legend)
    while True:
        answer = await ask_line([("bold", "Allow?"), ("", f" [{'/'.join(keys)}] ")])
        word, _, words = (answer or "n").strip().partition(" ")
        key = {"yes": "y", "no": "n", "": "n", "always": "a", "edit": "e"}.get(word := word.lower().rstrip(",:"), word)
        if key == "n":
            return Choice("no", words=words.strip())
        if words or key not in keys:
            console.print(Text("Answer with one of those letters. Enter alone is no.", "yellow"))
        elif key == "v":
            await page(_whole(question))
        elif key != "e":
            return Choice("once" if key == "y" else "chat" if key == "c" else "always")
        elif (arguments := await _edit(console, question.arguments, question.tool.schema)) is not None:
            return Choice("edit", arguments)


def _panel(question: Question) -> tuple[RenderableType, bool]:
    tool, folded = question.tool, False
    lines: list[RenderableType] = [Text(visible(tool.label, strict=True), "bold")]
    if tool.summary:
        lines.append(Text(visible(shorten(tool.summary, 240), strict=True), "dim"))
    if tool.hints:
        lines.append(Text(f"The server says: {', '.join(tool.hints)}", "red" if "destructive" in tool.hints else "dim"))
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="cyan", overflow="fold", max_width=32)
    grid.add_column(overflow="fold")
    for name, value in question.arguments.items():
        parts = list(_flattened(name, value))
        for path, text in parts[:_PARTS]:
            shown, cut = _folded(text)
            label, label_cut = _folded(visible(path.replace("\n", "\\n"), strict=True))
            grid.add_row(label, shown)
            folded = folded or cut or label_cut
        if len(parts) > _PARTS:
            grid.add_row("", _mark(count(len(parts) - _PARTS, "more value")))
            folded = True
    lines.append(Text())
    lines.append(grid if question.arguments else Text("(no arguments)", "dim"))
    for note in question.notes:
        shown, cut = _folded(visible(note, strict=True))
        lines.append(Text.assemble(shown, style="yellow"))
        folded = folded or cut
    return Panel(Group(*lines), border_style="yellow", expand=False), folded


def _flattened(path: str, value: Any) -> Iterator[tuple[str, str]]:
    """Each value with its path, so that text deep inside an argument keeps its real newlines too."""
    if isinstance(value, str):
        yield path, visible(value if _plainly_text(value) else f'"{value}"', strict=True)
    elif len(written := dumps(value)) < 60 or not isinstance(value, dict | list):
        yield path, visible(written, strict=True)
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


def _folded(text: str) -> tuple[Text, bool]:
    """The start and the end of a long value."""
    if len(text) <= _VALUE_CHARACTERS and text.count("\n") < _VALUE_LINES:
        return Text(text), False
    head = "\n".join(text[: _VALUE_CHARACTERS * 2 // 3].split("\n")[: _VALUE_LINES * 2 // 3])
    tail = "\n".join(text[len(head) :][-_VALUE_CHARACTERS // 5 :].split("\n")[-3:])
    hidden = count(len(text) - len(head) - len(tail), "more character")
    return Text.assemble(head, "\n", _mark(hidden), "\n", tail), True


def _mark(what: str) -> Text:
    return Text(f"… {what}: v shows all …", "reverse yellow")


def _whole(question: Question) -> str:
    parts = [part for name, value in question.arguments.items() for part in _flattened(name, value)]
    body = [f"{path!r}:\n" + "\n".join(f"  | {line}" for line in text.split("\n")) for path, text in parts]
    return visible("\n\n".join([question.tool.label, *body, *question.notes]), strict=True)


async def page(text: str) -> None:
    """Show `text` in the user's pager. stdout may be a pipe that waits for an answer, so the pager gets stderr."""
    command = os.environ.get("PAGER") or "less"
    pager = await in_thread(lambda: subprocess.run(command, shell=True, input=text.encode() + b"\n", stdout=sys.stderr))
    if pager.returncode == 127:
        print(text, file=sys.stderr)


async def _edit(console: Console, arguments: Json, schema: Json) -> Json | None:
    """None if the user gives up. A draft that is wrong comes back to be corrected."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR")
    draft: str | None = dumps(arguments, indent=2 if editor else 0)
    if editor:
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "arguments.json")).write_text(draft or "", "utf-8")
            command = f"{editor} {shlex.quote(str(path))}"
            ended = await in_thread(lambda: subprocess.run(command, shell=True, stdout=sys.stderr))
            if ended.returncode or not path.exists():
                console.print(Text("The editor failed, so nothing was changed.", "yellow"))
                return None
            draft = path.read_text("utf-8-sig", "replace").strip()
    else:
        draft = await ask_line("arguments: ", default=draft or "", fresh=False)
    while draft:
        try:
            if not (problem := argument_problems(schema, edited := json_arguments(draft))):
                return edited
        except UsageError as error:
            problem = str(error).partition(". Write")[0].rstrip(".")
        console.print(Text(visible(f"Your edit was not taken: {problem}. Correct it, or clear the line."), "yellow"))
        draft = await ask_line("arguments: ", default=draft)
    return None

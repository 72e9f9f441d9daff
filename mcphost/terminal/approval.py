"""The question before a call runs."""

from functools import cache, partial

from prompt_toolkit.formatted_text import StyleAndTextTuples
from rich.console import Console, Group
from rich.text import Text

from mcphost.questions import Choice, Question
from mcphost.terminal.answers import KINDS, VIEW, Answer, decision, keys_of, legend, read_answer
from mcphost.terminal.console import as_ansi
from mcphost.terminal.console import console as shared_console
from mcphost.terminal.editing import edit_arguments
from mcphost.terminal.folding import wrapped
from mcphost.terminal.lines import ask_line
from mcphost.terminal.pager import page
from mcphost.terminal.parts import unfolded
from mcphost.terminal.preview import Box, Preview

_NOT_AN_ANSWER = "Answer with one of those letters. Enter alone is no."
_LONGEST_SLIP = 1  # a single letter that is not on offer is a slip, and no message


class Sheet:
    """The box and the legend, which stand over the question's own line."""

    def __init__(self, question: Question) -> None:
        self.question = question
        self._preview = Preview(question)
        self.draw = cache(self._draw)  # it is asked for at each key

    def is_folded(self, columns: int, rows: int) -> bool:
        return self._box(columns, rows, self._below(columns, "", view=False)).is_folded

    def _draw(self, columns: int, rows: int, warning: str = "") -> str:
        columns = min(columns, shared_console(stderr=True).width)  # which $COLUMNS may narrow
        below = self._below(columns, warning, view=False)
        box = self._box(columns, rows, below)
        if box.is_folded:
            below = self._below(columns, warning, view=True)
            box = self._box(columns, rows, below)
        return as_ansi(Group(box.panel, *below), columns)

    def _box(self, columns: int, rows: int, below: list[Text]) -> Box:
        # One row is spare, for a line that wraps.
        return self._preview.box(columns, rows - len(below) - 1)

    def _below(self, columns: int, warning: str, *, view: bool) -> list[Text]:
        rows = legend(self.question, columns, view=view)
        if warning:
            rows += wrapped(Text.assemble((warning, "yellow")), columns)
        return rows


async def approve(console: Console, question: Question) -> Choice:
    choice = await _choose(console, question)
    console.print(decision(question, choice))
    return choice


async def _choose(console: Console, question: Question) -> Choice:
    sheet = Sheet(question)
    follows_up = question.edited
    while True:
        answer = await _ask(console, sheet, follows_up=follows_up)
        follows_up = True
        if answer.key == VIEW:
            await page(unfolded(question), just_asked_for=True)
            continue
        kind = KINDS[answer.key]
        if kind != "edit":
            return Choice(kind, words=answer.words)
        arguments = await edit_arguments(console, question.arguments, question.tool.schema)
        if arguments is not None:
            return Choice("edit", arguments)


async def _ask(console: Console, sheet: Sheet, *, follows_up: bool) -> Answer:
    offered = keys_of(sheet.question, view=sheet.is_folded(console.width, console.height - 1))
    accepted = keys_of(sheet.question, view=True)  # a resize may fold what was whole
    message: StyleAndTextTuples = [("bold", "Allow?"), ("", f" [{'/'.join(offered)}] ")]

    def is_meant_as_answer(line: str) -> bool:
        return len(line.strip()) <= _LONGEST_SLIP or read_answer(line, accepted) is not None

    warning = ""
    while True:
        panel = partial(sheet.draw, warning=warning)
        line = await ask_line(message, follows_up=follows_up, above=panel, is_answer=is_meant_as_answer)
        answer = read_answer(line or "", accepted)
        if answer:
            return answer
        warning = _NOT_AN_ANSWER
        follows_up = True

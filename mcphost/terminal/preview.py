"""A call as the person who must approve it sees it, in a box that fits the screen."""

import re
from typing import Protocol

from rich.console import Group
from rich.text import Text

from mcphost.questions import Question
from mcphost.terminal.diff import Diff
from mcphost.terminal.folding import folded, height, one_row, out_of_sight
from mcphost.terminal.languages import language_of
from mcphost.terminal.parts import Edit, Part, parts_of
from mcphost.text import count, shorten, visible
from mcphost.tools import Tool

_MAIN_PATH = (r"(file_?)?path|file(_?name)?", r".*(path|file|dir|folder|source|url|uri).*")  # the best first
_WIDEST_LABEL = 24
_BORDER_ROWS = 2
_BORDER_COLUMNS = 2


class _Piece(Protocol):
    """Something in the box. With fewer rows than it `wants` it is folded, and with less than its `least` left out."""

    wants: int
    least: int
    is_folded: bool

    def draw(self, room: int) -> list[Text]: ...


class _Value:
    def __init__(self, label: Text, text: str, width: int, most: int, *, style: str = "", language: str = "") -> None:
        self._label = label
        self._text = text.expandtabs(4)
        self._width = width - label.cell_len
        self._style = style
        self._language = language
        self.wants = height(self._text, self._width, most + 1)
        self.least = 1
        self.is_folded = False

    def draw(self, room: int) -> list[Text]:
        self.is_folded = room < self.wants
        first, *others = folded(self._text, room, self._width, self._language)
        indent = " " * self._label.cell_len
        rows = [Text.assemble(self._label, first, style=self._style)]
        rows += [Text.assemble(indent, other, style=self._style) for other in others]
        return rows


class _Change:
    def __init__(self, edit: Edit, width: int, most: int) -> None:
        self._lines = edit.lines
        self._width = width
        self._heading = one_row(Text.assemble((_name(edit), "cyan"), (edit.remark, "dim")), width)
        self.wants = 1 + len(Diff(edit.lines, most, width).rows)
        self.least = min(self.wants, 4)
        self.is_folded = False

    def draw(self, room: int) -> list[Text]:
        diff = Diff(self._lines, room - 1, self._width)
        self.is_folded = diff.is_folded
        return [self._heading, *diff.rows]


class _Room:
    """Shares out the rows of the box."""

    def __init__(self, rows: int) -> None:
        self.left = rows
        self.given: dict[_Piece, int] = {}

    def give(self, piece: _Piece, up_to: int) -> None:
        has = self.given.get(piece, 0)
        gets = min(piece.wants, up_to, has + self.left)
        if gets > has and gets >= piece.least:
            self.given[piece] = gets
            self.left -= gets - has


class Box:
    """`is_folded` says whether any of the call is out of sight."""

    def __init__(self, rows: list[Text], *, is_folded: bool) -> None:
        # It is open on the right. Rows filled up to a border would all wrap when the terminal gets narrower, and
        # what that pushes off the screen can never be erased.
        inside = [Text.assemble(("│ ", "yellow"), row) for row in rows]
        self.panel = Group(Text("╭──", "yellow"), *inside, Text("╰──", "yellow"))
        self.is_folded = is_folded


class Preview:
    def __init__(self, question: Question) -> None:
        self._question = question
        self._parts = parts_of(question)
        self._main = _main_path(self._parts)
        if self._main:
            self._parts.remove(self._main)
            self._parts.insert(0, self._main)

    def box(self, columns: int, rows: int) -> Box:
        width = max(columns - _BORDER_COLUMNS, 10)
        most = max(rows - _BORDER_ROWS, 3)
        tool = self._question.tool
        title = _Value(Text(), _on_one_line(tool.label), width, most, style="bold")
        claims = [_Value(Text(), text, width, most, style=style) for text, style in _claims(tool)]
        summary = shorten(tool.summary, width)
        about = _Value(Text(), visible(summary, strict=True), width, most, style="dim")
        arguments = self._arguments(width, most)
        notes = self._notes(width, most)

        first: list[_Piece] = [title]
        if self._main:
            first.append(arguments[0])
        last: list[_Piece] = []
        if summary:
            last.append(about)
        pieces = [title, about, *claims, *arguments, *notes]
        by_priority = [*notes[:1], *claims, *arguments, *notes[1:]]
        beyond = self._parts[len(arguments) :]
        given = _share(most, first, by_priority, last)
        if beyond or any(piece not in given for piece in [*arguments, *notes]):
            given = _share(most - 1, first, by_priority, last)  # a row goes to counting them

        lines: list[Text] = []
        for piece in pieces:
            if piece in given:
                lines += piece.draw(given[piece])
        left_out = [part for part, piece in zip(self._parts, arguments, strict=False) if piece not in given]
        missing = _missing([*left_out, *beyond], notes=sum(piece not in given for piece in notes))
        if missing:
            lines.append(one_row(out_of_sight(missing), width))
        lacks_summary = summary != tool.summary or any(piece not in given for piece in last)
        return Box(lines, is_folded=bool(missing) or lacks_summary or any(piece.is_folded for piece in given))

    def _notes(self, width: int, most: int) -> list[_Piece]:
        notes: list[_Piece] = []
        for note in self._question.notes:
            notes.append(_Value(Text(), visible(note, strict=True), width, most, style="yellow"))
        if self._question.sandbox:
            reach = visible(f"Sandbox: {self._question.sandbox}", strict=True)
            notes.append(_Value(Text(), reach, width, most, style="dim"))
        return notes

    def _arguments(self, width: int, most: int) -> list[_Piece]:
        """No more of them than there are rows."""
        parts = self._parts[:most]
        if not parts:
            return [_Value(Text(), "(no arguments)", width, most, style="dim")]
        widest = max((len(_name(part)) for part in parts if isinstance(part, Part)), default=0)
        label_width = min(widest, _WIDEST_LABEL, width // 3)
        pieces: list[_Piece] = []
        for part in parts:
            if isinstance(part, Edit):
                pieces.append(_Change(part, width, most))
            else:
                pieces.append(self._value(part, label_width, width, most))
        return pieces

    def _value(self, part: Part, label_width: int, width: int, most: int) -> _Piece:
        label = Text.assemble((_name(part), "cyan"))
        if label.cell_len > label_width:  # too long for the column, so it is folded together with its value
            return _Value(Text(), f"{label.plain}  {part.text}", width, most)
        label.pad_right(label_width - label.cell_len + 2)
        main_path = ""
        if self._main:
            main_path = self._main.text
        language = language_of(part.path, part.text, main_path, self._question.arguments)
        return _Value(label, part.text, width, most, language=language)


def _share(rows: int, first: list[_Piece], others: list[_Piece], last: list[_Piece]) -> dict[_Piece, int]:
    """A start of each piece, in order of priority. What is left then goes round, a row at a time."""
    room = _Room(rows)
    for piece in first:
        room.give(piece, 1)
    for piece in first:
        room.give(piece, 3)
    for piece in others:
        room.give(piece, piece.least)
    for piece in last:
        room.give(piece, 1)
    for size in range(2, rows + 1):
        for piece in [*first, *others]:
            room.give(piece, size)
    return room.given


def _missing(parts: list[Part | Edit], *, notes: int) -> str:
    edits = sum(isinstance(part, Edit) for part in parts)
    values = len(parts) - edits
    counts = []
    if edits:
        counts.append(count(edits, "more edit"))
    if values:
        counts.append(count(values, "more value"))
    if notes:
        counts.append(count(notes, "more note"))
    return ", ".join(counts)


def _main_path(parts: list[Part | Edit]) -> Part | None:
    values = [part for part in parts if isinstance(part, Part) and "\n" not in part.text]
    for pattern in _MAIN_PATH:
        for value in values:
            if re.fullmatch(pattern, value.path, re.IGNORECASE):
                return value
    return None


def _claims(tool: Tool) -> list[tuple[str, str]]:
    """Each with its style."""
    claims = []
    if tool.hints:
        style = "dim"
        if "destructive" in tool.hints:
            style = "red"
        claims.append((f"The server says: {', '.join(tool.hints)}", style))
    if tool.assumed_hints:  # most tools have no hints, so a colour here would teach people to overlook it
        claims.append((f"The server does not rule out: {', '.join(tool.assumed_hints)}", "dim"))
    return claims


def _name(part: Part | Edit) -> str:
    return _on_one_line(part.path)


def _on_one_line(text: str) -> str:
    return visible(text.replace("\n", "\\n").replace("\t", "\\t"), strict=True)

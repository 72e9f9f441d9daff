"""A change as coloured lines. Unchanged lines are folded first, and whatever is left out is counted."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import zip_longest

from msgspec import Struct
from rich.text import Text

from mcphost.terminal.folding import one_row, out_of_sight, wrapped
from mcphost.text import count, visible

_MOST_COMPARED = 3000  # lines on a side. The comparison can take their square, so more are shown as replaced whole
_LONG_LINE = 240
_TAB = "⇥   "  # or a change between tabs and spaces would look like none
_LEAD_IN = 60  # characters of a long line that are shown before its first change
_STYLES = {"-": "red", "+": "green"}


class Line(Struct, frozen=True):
    mark: str  # "-", "+", or a space where it is unchanged
    text: str
    same_until: int = 0  # how many characters at its start are the same in the old line and the new


def compare(old: str, new: str) -> list[Line]:
    """Split at line feeds alone, so that a change of any other character shows."""
    before, after = _lines(old), _lines(new)
    start = _length_in_common(before, after)
    end = _length_in_common(before[start:][::-1], after[start:][::-1])
    removed = before[start : len(before) - end]
    added = after[start : len(after) - end]
    return [*_unchanged(before[:start]), *_compare_middle(removed, added), *_unchanged(before[len(before) - end :])]


def as_plain_text(lines: list[Line]) -> str:
    return "\n".join(f"{line.mark} {visible(line.text, strict=True)}" for line in lines)


class Diff:
    """At most `room` rows of `width` cells. `is_folded` says whether they lack anything."""

    def __init__(self, lines: list[Line], room: int, width: int) -> None:
        self.is_folded = False
        self._lines = lines
        self._width = width
        self._changed = [at for at, line in enumerate(lines) if line.mark != " "]
        self.rows = self._fit(room)

    def _fit(self, room: int) -> list[Text]:
        if not self._changed:
            self.is_folded = bool(self._lines)
            return [one_row(Text(f"No change in {count(len(self._lines), 'line')}.", "dim"), self._width)]
        for shown, longest, ends in self._from_most_to_least(room):
            if len(shown) > room:
                continue
            rows = self._with_gaps(shown, longest, ends=ends)
            if len(rows) <= room:
                return rows
        return self._with_gaps([], self._width, ends=False)

    def _from_most_to_least(self, room: int) -> Iterator[tuple[list[int], int, bool]]:
        """The lines to show, the characters of each, and whether to count the unchanged lines at either end."""
        if len(self._changed) <= room:
            for longest in (room * self._width, _LONG_LINE, self._width):
                for context in (3, 2, 1, 0):
                    yield self._near_a_change(context), longest, True
                yield self._changed, longest, False
        # What is added matters as much as what goes, though a long removal comes before it.
        removed = [at for at in self._changed if self._lines[at].mark == "-"]
        added = [at for at in self._changed if self._lines[at].mark == "+"]
        for each in range(room, 0, -1):
            yield sorted(removed[:each] + added[:each]), self._width, False

    def _near_a_change(self, context: int) -> list[int]:
        near: set[int] = set()
        for at in self._changed:
            near.update(range(max(at - context, 0), min(at + context + 1, len(self._lines))))
        return sorted(near)

    def _with_gaps(self, shown: list[int], longest: int, *, ends: bool) -> list[Text]:
        self.is_folded = len(shown) < len(self._lines)
        rows = []
        next_line = 0
        for at in [*shown, len(self._lines)]:
            skipped = self._lines[next_line:at]
            is_an_end = next_line == 0 or at == len(self._lines)
            if skipped and (ends or not is_an_end or _has_a_change(skipped)):
                rows.append(one_row(_gap(skipped), self._width))
            if at < len(self._lines):
                rows += self._rows_of(self._lines[at], longest)
            next_line = at + 1
        return rows

    def _rows_of(self, line: Line, longest: int) -> list[Text]:
        if line.mark == " ":
            row = Text(f"  {visible(line.text[: self._width], strict=True)}".expandtabs(4), "dim")
            self.is_folded = self.is_folded or row.cell_len > self._width
            return [one_row(row, self._width)]
        self.is_folded = self.is_folded or len(line.text) > longest
        first, *others = wrapped(_changed_text(line, longest), self._width - 2)
        rows = [Text.assemble(f"{line.mark} ", first, style=_STYLES[line.mark])]
        rows += [Text.assemble("  ", other, style=_STYLES[line.mark]) for other in others]
        return rows


def _has_a_change(lines: list[Line]) -> bool:
    return any(line.mark != " " for line in lines)


def _gap(lines: list[Line]) -> Text:
    if not _has_a_change(lines):
        return Text(f"… {count(len(lines), 'unchanged line')}", "dim")
    removed = sum(line.mark == "-" for line in lines)
    added = sum(line.mark == "+" for line in lines)
    counts = []
    if removed:
        counts.append(f"{removed:,} more removed")
    if added:
        counts.append(f"{added:,} more added")
    return out_of_sight(", ".join(counts))


def _changed_text(line: Line, longest: int) -> Text:
    """A line that is longer than that is shown from just before its first change."""
    start = 0
    if len(line.text) > longest:
        start = max(line.same_until - min(_LEAD_IN, longest // 3), 0)
    text = line.text[start : start + longest]
    left_over = len(line.text) - start - len(text)
    shown = Text()
    if start:
        shown.append(f"({count(start, 'unchanged character')}) ", "dim")
    shown.append(visible(text, strict=True).replace("\t", _TAB))
    if left_over:
        shown.append(out_of_sight(count(left_over, "more character")))
    elif text != text.rstrip():
        shown.append("¶", "dim")  # or a change of trailing spaces would look like none
    return shown


def _lines(text: str) -> list[str]:
    if not text:
        return []
    return text.split("\n")


def _unchanged(texts: list[str]) -> list[Line]:
    return [Line(" ", text) for text in texts]


def _length_in_common(one: Sequence[str], other: Sequence[str]) -> int:
    for at, (mine, theirs) in enumerate(zip(one, other, strict=False)):
        if mine != theirs:
            return at
    return min(len(one), len(other))


def _compare_middle(before: list[str], after: list[str]) -> list[Line]:
    if max(len(before), len(after)) > _MOST_COMPARED:
        return _replaced(before, after)
    lines = []
    for tag, old_start, old_end, new_start, new_end in SequenceMatcher(None, before, after).get_opcodes():
        if tag == "equal":
            lines += _unchanged(before[old_start:old_end])
        else:
            lines += _replaced(before[old_start:old_end], after[new_start:new_end])
    return lines


def _replaced(before: list[str], after: list[str]) -> list[Line]:
    in_common = [_length_in_common(old, new) for old, new in zip_longest(before, after, fillvalue="")]
    removed = [Line("-", text, same) for text, same in zip(before, in_common, strict=False)]
    added = [Line("+", text, same) for text, same in zip(after, in_common, strict=False)]
    return removed + added

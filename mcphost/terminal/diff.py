"""A change as coloured lines. Unchanged lines are folded first, and whatever is left out is counted."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import pairwise, zip_longest

from msgspec import Struct
from rich.text import Text

from mcphost.text import count, visible

_MOST_COMPARED = 3000  # lines on a side. The comparison can take their square, so more are shown as replaced whole
_LONGEST_LINE = 240
_LEAD_IN = 60  # characters of a long line that are shown before its first change
_STYLES = {"-": "red", "+": "green", " ": "dim"}


class Line(Struct, frozen=True):
    mark: str  # "-", "+", or a space where it is unchanged
    text: str
    same_until: int = 0  # the characters that it begins with just as the line that it replaces, or that replaces it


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
    """`text` has at most about `room` lines. `is_folded` says whether it lacks anything."""

    def __init__(self, lines: list[Line], room: int) -> None:
        self.is_folded = False
        self._lines = lines
        self._changed = [at for at, line in enumerate(lines) if line.mark != " "]
        self.text = Text("\n").join(self._rows(room))

    def _rows(self, room: int) -> list[Text]:
        if not self._changed:
            self.is_folded = bool(self._lines)
            return [Text(f"No change in {count(len(self._lines), 'line')}.", "dim")]
        for context in (room, 2, 1, 0):
            shown = self._near_a_change(context)
            if len(shown) + _gaps_between(shown) <= room:
                return self._with_gaps(shown)
        return self._with_gaps(self._first_of_each_kind(room))

    def _near_a_change(self, context: int) -> list[int]:
        near: set[int] = set()
        for at in self._changed:
            near.update(range(max(at - context, 0), min(at + context + 1, len(self._lines))))
        return sorted(near)

    def _first_of_each_kind(self, room: int) -> list[int]:
        """What is added matters as much as what goes, though a long removal comes before it."""
        removed = [at for at in self._changed if self._lines[at].mark == "-"]
        added = [at for at in self._changed if self._lines[at].mark == "+"]
        for each in range(room, 0, -1):
            shown = sorted(removed[:each] + added[:each])
            if len(shown) + _gaps_between(shown) < room:
                break
        return shown

    def _with_gaps(self, shown: list[int]) -> list[Text]:
        rows = []
        next_line = 0
        for at in [*shown, len(self._lines)]:
            if at > next_line:
                rows.append(self._gap(self._lines[next_line:at]))
            if at < len(self._lines):
                rows.append(self._row(self._lines[at]))
            next_line = at + 1
        return rows

    def _gap(self, lines: list[Line]) -> Text:
        self.is_folded = True
        removed = sum(line.mark == "-" for line in lines)
        added = sum(line.mark == "+" for line in lines)
        if removed or added:
            return Text(f"… {removed:,} more removed, {added:,} more added: v shows all …", "reverse yellow")
        return Text(f"… {count(len(lines), 'unchanged line')}", "dim")

    def _row(self, line: Line) -> Text:
        start = 0
        if len(line.text) > _LONGEST_LINE:
            start = max(line.same_until - _LEAD_IN, 0)
        text = line.text[start : start + _LONGEST_LINE]
        left_over = len(line.text) - start - len(text)
        self.is_folded = self.is_folded or text != line.text
        row = Text(f"{line.mark} ", _STYLES[line.mark])
        if start:
            row.append(f"({count(start, 'unchanged character')}) ", "dim")
        row.append(visible(text, strict=True))
        if left_over:
            row.append(f"… {count(left_over, 'more character')}: v shows all", "reverse yellow")
        elif line.mark != " " and text != text.rstrip():
            row.append("¶", "dim")  # or a change of trailing spaces would look like none
        return row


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


def _gaps_between(shown: list[int]) -> int:
    return sum(later > earlier + 1 for earlier, later in pairwise(shown))

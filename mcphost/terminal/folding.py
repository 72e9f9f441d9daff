"""Fitting text into so many rows of the screen, and counting what does not fit."""

from collections.abc import Iterator
from itertools import islice

from rich.cells import cell_len
from rich.text import Text

from mcphost.terminal.highlighting import highlighted
from mcphost.text import count

_WARNING = "reverse yellow"


def out_of_sight(what: str) -> Text:
    return Text(f"… {what}: v shows all …", _WARNING)


def one_row(text: Text, width: int) -> Text:
    row = text.copy()
    row.truncate(width, overflow="ellipsis")
    return row


def wrapped(text: Text, width: int) -> list[Text]:
    return [text[start:end] for start, end in _row_spans(text.plain, width)]


def height(text: str, width: int, most: int) -> int:
    """Rows are counted only up to `most`, since the text may be huge."""
    return len(list(islice(_row_spans(text, width), most)))


def folded(text: str, room: int, width: int, language: str = "") -> list[Text]:
    """All of it if it fits, or else its start, a count of what is left out, and with room enough its end."""
    spans = list(islice(_row_spans(text, width), room + 1))
    if len(spans) <= room:
        return _rows(text, spans, language)
    if room == 1:
        return [_start_and_count(text, width)]
    tail = ""
    if room > 2:
        tail = _last_row(text, width)
    head = spans[: room - 1 - bool(tail)]
    hidden = text[head[-1][1] : len(text.rstrip("\n")) - len(tail)]
    rows = [*_rows(text, head, language), one_row(out_of_sight(_amount(hidden)), width)]
    if tail:
        rows.append(_coloured(tail, language))
    return rows


def _amount(hidden: str) -> str:
    lines = hidden.removeprefix("\n").removesuffix("\n").count("\n") + 1
    if lines > 1:
        return count(lines, "more line")
    return count(len(hidden), "more character")


def _start_and_count(text: str, width: int) -> Text:
    longest_mark = f"… {count(len(text), 'more character')}"
    _, end = next(_row_spans(text, width - len(longest_mark)))
    mark = f"… {count(len(text) - end, 'more character')}"
    return one_row(Text.assemble(text[:end], (mark, _WARNING)), width)


def _last_row(text: str, width: int) -> str:
    row = text.rstrip("\n")[-width:].rpartition("\n")[2]
    while cell_len(row) > width:
        row = row[1:]
    return row


def _rows(text: str, spans: list[tuple[int, int]], language: str) -> list[Text]:
    shown = _coloured(text[: spans[-1][1]], language)
    return [shown[start:end] for start, end in spans]


def _coloured(code: str, language: str) -> Text:
    if not language:
        return Text(code)
    coloured = highlighted(code + "\n", language)
    return Text(code, spans=coloured[: len(code)].spans)


def _row_spans(text: str, width: int) -> Iterator[tuple[int, int]]:
    """Where each row starts and ends. No character is dropped but the line feeds."""
    width = max(width, 2)
    start = 0
    while True:
        line = text[start : start + width + 1].partition("\n")[0]
        row = _what_fits(line, width)
        end = start + len(row)
        yield start, end
        if end == len(text):
            return
        start = end
        if text[end] == "\n":
            start += 1


def _what_fits(line: str, width: int) -> str:
    """It ends after a space, if there is one in the second half of the row."""
    row = line[:width]
    while cell_len(row) > width:
        row = row[:-1]
    if row == line:
        return row
    space = row.rfind(" ", len(row) // 2)
    if space < 0:
        return row
    return row[: space + 1]

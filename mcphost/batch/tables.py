"""CSV and TSV as people and spreadsheets save them. A table is read as it was typed, or refused."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from msgspec import Struct

from mcphost.data import MAX_MESSAGE_BYTES
from mcphost.errors import UsageError
from mcphost.text import count, shorten

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\0"  # with one column, a comma in a value is just a comma
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_SEPARATOR_LINE = re.compile(r"sep=([,;\t|])[,;\t|]*(?=[\r\n])", re.IGNORECASE)  # Excel's way to name it


class Line(Struct, gc=False):
    """One row's cells, and the line of the file that it starts on."""

    number: int
    cells: list[str]

    @property
    def empty(self) -> bool:
        return not "".join(self.cells).strip()


class Table(Struct):
    """Every row has a cell for each column."""

    columns: list[str]
    rows: list[Line]


class _Layout(Struct):
    """One way to read a file. `padded` means that a space follows each separator."""

    separator: str
    padded: bool
    titles: list[Line]
    header: Line


class NoHeaderError(UsageError):
    """`found` are the cells of the row that comes nearest to being the header."""

    def __init__(self, message: str, found: list[str]) -> None:
        super().__init__(message)
        self.found = found


class _QuoteError(Exception):
    """Its text starts with the line."""


def fold(name: str) -> str:
    """Column names match whatever their letter case and spacing."""
    return re.sub(r"[\s_-]+", " ", name).strip().casefold()


@contextmanager
def long_fields_allowed() -> Iterator[None]:
    """The csv module's limit belongs to the whole process, so it is put back."""
    before = csv.field_size_limit(MAX_MESSAGE_BYTES)
    try:
        yield
    finally:
        csv.field_size_limit(before)


@long_fields_allowed()
def read_table(text: str, name: str, wanted: list[set[str]], say: Callable[[str], None]) -> Table:
    """The header must have all the columns of one set in `wanted`. `say` is told of all that is left out."""
    separators = _NO_SEPARATOR + _SEPARATORS
    declared = _SEPARATOR_LINE.match(text)
    if declared:
        separators = declared[1]
        text = text[declared.end() :]
        say(f"{name}, line 1: took {declared[1]!r} as the separator.")
    layout = _choose_layout(text, name, separators, wanted)
    for title in layout.titles:
        say(f"{name}, line {title.number}: skipped the title '{shorten(title.cells[0], 60)}'.")
    if layout.padded:
        say(f"{name}: skipped the spaces before each value.")
    columns = _columns(layout.header, name)
    if _uses_backslashes(text, layout):
        raise UsageError(f'{name} seems to escape with backslashes. Put such values in quotes, and write " as "".')
    try:
        lines = _lines_below(text, layout)
    except _QuoteError as error:
        raise UsageError(f"{name}, {error}") from None
    empty = [line.number for line in lines if line.empty]
    if empty:
        say(f"{name}: skipped {count(len(empty), 'empty row')}, starting at line {empty[0]}.")
    return Table(columns, [_fitted(line, layout, name) for line in lines if not line.empty])


def _split(text: str, separator: str, padded: bool) -> Iterator[Line]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, strict=True, skipinitialspace=padded)
    number = 1
    try:
        for cells in reader:
            yield Line(number, cells)
            number = reader.line_num + 1
    except csv.Error as error:
        raise _QuoteError(
            f'line {number}: a quote is not closed where it should be ({error}). Inside quotes, write " as "".'
        ) from None


def _lines_below(text: str, layout: _Layout) -> list[Line]:
    lines = [line for line in _split(text, layout.separator, layout.padded) if line.number > layout.header.number]
    while lines and not lines[-1].cells:  # line breaks at the end of the file are no rows
        lines.pop()
    return lines


def _uses_backslashes(text: str, layout: _Layout) -> bool:
    """Whether it was written with `\\,` or `\\"` for those characters. Such a writer escapes nothing else."""
    separator = layout.separator.replace(_NO_SEPARATOR, ",")
    escaped = set(_ESCAPE.findall(text)) - {"\\"}
    if not escaped or not escaped <= set(separator + '"\r\n'):
        return False
    if '"' in text and '"' not in escaped:  # what quotes its values has no need to escape a separator
        return False
    in_a_value = f"[^{re.escape(separator)}\r\n]"
    if re.search(f'{in_a_value}"{in_a_value}', _ESCAPE.sub("_", text)):  # it would have escaped this quote too
        return False
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=layout.separator, escapechar="\\", strict=True)
    try:
        widths = {len(cells) for cells in reader if cells}
    except csv.Error:
        return False
    return len(widths) == 1


def _choose_layout(text: str, name: str, separators: str, wanted: list[set[str]]) -> _Layout:
    layouts = []
    for separator in separators:
        layout = _layout(text, separator, wanted)
        if layout:
            layouts.append(layout)
    fitting = [layout for layout in layouts if _has_columns(layout.header, wanted)]
    if not fitting:
        raise _no_header(name, layouts, wanted)
    # A row that is the header under one separator is no title under another.
    first = min(layout.header.number for layout in fitting)
    fitting = [layout for layout in fitting if layout.header.number == first]
    several_columns = [layout for layout in fitting if len(layout.header.cells) > 1]
    if not several_columns:
        return fitting[0]
    if len(fitting) > 1:
        raise UsageError(
            f"{name}, line {first}: the header can be split in more than one way."
            f" Name the separator in a first line like sep={several_columns[0].separator}"
        )
    return fitting[0]


def _layout(text: str, separator: str, wanted: list[set[str]]) -> _Layout | None:
    """The file as `separator` splits it, or None if no header can be read that way."""
    as_typed = _find_header(text, separator, wanted, padded=False)
    trimmed = _find_header(text, separator, wanted, padded=True)
    if as_typed and trimmed and _is_padded(text, as_typed, trimmed):
        return trimmed
    return as_typed


def _find_header(text: str, separator: str, wanted: list[set[str]], *, padded: bool) -> _Layout | None:
    """The header is the first row. Only a title may come before it: a lone first cell, above several columns."""
    titles: list[Line] = []
    try:
        for line in _split(text, separator, padded):
            if line.empty:
                continue
            lone_cell = not "".join(line.cells[1:]).strip()
            if lone_cell and not _has_columns(line, wanted):
                titles.append(line)
                continue
            if titles and lone_cell:  # in a single column, it may as well be a value
                break
            return _Layout(separator, padded, titles, line)
    except _QuoteError:
        pass
    if titles:
        return _Layout(separator, padded, [], titles[0])
    return None


def _is_padded(text: str, as_typed: _Layout, trimmed: _Layout) -> bool:
    """Whether the spaces after the separators belong to the layout, as in `id, prompt`, and not to the values."""
    names = [cell for cell in as_typed.header.cells[1:] if cell]
    if not names or not _all_start_with_a_space(names):
        return False
    if any(cell.startswith(" ") for cell in trimmed.header.cells):  # that space is inside quotes
        return False
    try:
        lines = [line for line in _lines_below(text, as_typed) if not line.empty]
    except _QuoteError:
        return True
    if any(len(line.cells) != len(as_typed.header.cells) for line in lines):
        return True
    return all(_all_start_with_a_space(line.cells[1:]) for line in lines)


def _all_start_with_a_space(cells: list[str]) -> bool:
    return all(cell.startswith(" ") for cell in cells if cell)


def _has_columns(line: Line, wanted: list[set[str]]) -> bool:
    names = set(map(fold, line.cells))
    return any(needed <= names for needed in wanted)


def _no_header(name: str, layouts: list[_Layout], wanted: list[set[str]]) -> NoHeaderError:
    found = max((layout.header.cells for layout in layouts), key=len, default=[])
    shown = shorten(", ".join(found), 120) or "nothing"
    needed = " and ".join(f"'{column}'" for column in sorted(wanted[0]))
    message = (
        f"{name} has no header row with the column {needed} (found: {shown})."
        " Put one on the first line, or name your own columns in --template 'Summarise {title}'."
    )
    return NoHeaderError(message, [cell.strip() for cell in found if cell.strip()])


def _columns(header: Line, name: str) -> list[str]:
    """A column with no name stays empty."""
    columns = [cell.strip() for cell in header.cells]
    seen = set()
    for position, column in enumerate(columns, 1):
        key = fold(column or unnamed(position)) or column
        if key in seen:
            raise UsageError(f"{name}, line {header.number}: two columns are called '{key}'. Rename one.")
        seen.add(key)
    return columns


def unnamed(position: int) -> str:
    return f"column {position}"


def _fitted(line: Line, layout: _Layout, name: str) -> Line:
    header = layout.header.cells
    if "".join(line.cells[len(header) :]).strip():
        raise UsageError(
            f"{name}, line {line.number}: {len(line.cells)} values under {len(header)} columns."
            f" Put a value that holds {layout.separator!r} in double quotes."
        )
    missing = [""] * (len(header) - len(line.cells))
    cells = line.cells[: len(header)] + missing
    if len(header) > 1 and _bare(cells) == _bare(header):  # as where two files were joined
        raise UsageError(f"{name}, line {line.number}: this row repeats the header. Remove it, or rename a column.")
    return Line(line.number, cells)


def _bare(cells: list[str]) -> list[str]:
    return [cell.strip("\ufeff ") for cell in cells]

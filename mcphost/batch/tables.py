"""CSV and TSV as people and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

from mcphost.errors import UsageError
from mcphost.util.data import MAX_MESSAGE_BYTES
from mcphost.util.text import shorten

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\0"
_HEADER_WITHIN = 50  # lines


def fold(name: str) -> str:
    """Column names match whatever their letter case and spacing."""
    return re.sub(r"[\s_-]+", " ", name).strip().casefold()


def read_table(text: str, name: str, wanted: list[set[str]]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row with its line. The header is the first row that has all the columns of one set in `wanted`."""
    csv.field_size_limit(MAX_MESSAGE_BYTES)
    lines = io.StringIO(text, newline="")
    before, separator, header = _find_header(lines, name, wanted)
    padded = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:] if cell)
    columns = [cell.strip().strip('"') if padded else cell.strip() for cell in header]
    named = [fold(column) for column in columns if column]
    if twice := next((column for column in named if named.count(column) > 1), None):
        raise UsageError(f"{name}, line {before}: two columns are called '{twice}'. Rename one.")
    reader = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=padded)
    line = before + 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells[len(columns) :]):
                raise UsageError(
                    f"{name}, line {line}: {len(cells)} values under {len(columns)} columns."
                    f" Put a value that holds {separator!r} in double quotes."
                )
            if any(cell.strip() for cell in cells) and [cell.strip() for cell in cells] != columns:
                cells += [""] * (len(columns) - len(cells))
                pairs = enumerate(zip(columns, cells, strict=False), 1)
                yield line, {column or f"column {at}": cell for at, (column, cell) in pairs if column or cell}
            line = before + reader.line_num + 1
    except csv.Error as error:
        raise UsageError(
            f'{name}, line {line}: a quote is not closed where it should be ({error}). Inside quotes, write " as "".'
        ) from None


def _find_header(lines: io.StringIO, name: str, wanted: list[set[str]]) -> tuple[int, str, list[str]]:
    seen: list[str] = []
    for number, line in enumerate(islice(lines, _HEADER_WITHIN), 1):
        # With one column there is no separator to find, and a comma in a value is just a comma.
        splits = [(mark, next(csv.reader([line], delimiter=mark), [])) for mark in _NO_SEPARATOR + _SEPARATORS]
        splits.sort(key=lambda split: -len(split[1]))
        for separator, cells in splits:
            if any(need <= {fold(cell.strip(' "')) for cell in cells} for need in wanted) and "".join(cells).strip():
                return number, separator, cells
        seen = max(seen, splits[0][1], key=len)
    need = " and ".join(f"'{column}'" for column in sorted(wanted[0]))
    raise UsageError(
        f"{name} has no header row with the column {need} (found: {shorten(', '.join(seen), 120) or 'nothing'})."
        " Add one, or name your own columns in --template 'Summarise {title}'."
    )

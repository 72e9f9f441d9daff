"""What an output table adds to its input, and how to take that off when the table is read again."""

import re
from typing import get_args

from mcphost.answers import Status
from mcphost.batch.tables import Line, Table, fold

_NAMES = ["answer", "status", "error"]
_PREFIX = "mcphost_"
# Text that only looks guarded is guarded too, so that taking one apostrophe off always gives the text back.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@＝＋－＠])")
_NUMBER = re.compile(r"[+-]?\d+(?:[.,]\d+)?(?:[eE][+-]?\d+)?")


def guarded(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell


def unguarded(cell: str) -> str:
    if cell.startswith("'") and guarded(cell[1:]) == cell:
        return cell[1:]
    return cell


def columns_to_add(columns: list[str]) -> list[str]:
    taken = set(map(fold, columns))
    added = []
    for name in _NAMES:
        while fold(name) in taken:
            name = _PREFIX + name
        added.append(name)
    return added


def added_columns(table: Table) -> list[str]:
    """The columns that earlier runs added, if the table is an output."""
    own = len(table.columns)
    while own > len(_NAMES):
        start = own - len(_NAMES)
        if table.columns[start:own] != columns_to_add(table.columns[:start]):
            break
        if not all(row.cells[start + 1] in get_args(Status) for row in table.rows):
            break
        own = start
    return table.columns[own:]


def without_guards(table: Table) -> Table:
    rows = [Line(row.number, list(map(unguarded, row.cells))) for row in table.rows]
    return Table(list(map(unguarded, table.columns)), rows)

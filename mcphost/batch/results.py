"""What an output table adds to its input, and how to take that off when the table is read again."""

import re
from collections.abc import Sequence
from typing import get_args

from mcphost.answers import Status
from mcphost.batch.tables import Line, Table, fold

_NAMES = ["answer", "status", "error"]
_OWN_PREFIX = "mcphost_"
_PROPERTY_PREFIX = "answer_"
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


def columns_to_add(columns: list[str], properties: Sequence[str] = ()) -> list[str]:
    """Each under a name that no other column has."""
    taken = set(map(fold, columns))
    own = [_take_name(name, _OWN_PREFIX, taken) for name in _NAMES]
    wanted = [name.strip() or _PROPERTY_PREFIX for name in properties]
    # Free names go first, or a prefixed `status` would take the name of a property `answer_status`.
    free_first = sorted(enumerate(wanted), key=lambda numbered: fold(numbered[1]) in taken)
    for position, name in free_first:
        wanted[position] = _take_name(name, _PROPERTY_PREFIX, taken)
    return own + wanted


def _take_name(name: str, prefix: str, taken: set[str]) -> str:
    while fold(name) in taken:
        name = prefix + name
    taken.add(fold(name))
    return name


def added_columns(table: Table) -> list[str]:
    """The columns that earlier runs added, if the table is an output."""
    own = len(table.columns)
    for start in reversed(range(1, own - len(_NAMES) + 1)):
        if start + len(_NAMES) <= own and _one_run_added(table, start, own):
            own = start
    return table.columns[own:]


def _one_run_added(table: Table, start: int, end: int) -> bool:
    after_error = start + len(_NAMES)
    if table.columns[start:after_error] != columns_to_add(table.columns[:start]):
        return False
    for row in table.rows:
        answer, status, _, *properties = row.cells[start:end]
        if status not in get_args(Status):
            return False
        if any(properties) and not answer.startswith("{"):
            return False
    return True


def without_guards(table: Table) -> Table:
    rows = [Line(row.number, list(map(unguarded, row.cells))) for row in table.rows]
    return Table(list(map(unguarded, table.columns)), rows)

"""Records as JSON lines, or as a table that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Callable
from pathlib import Path

import msgspec
from msgspec import Raw

from mcphost.batch.rows import Row, texts
from mcphost.batch.tables import fold
from mcphost.messages import Answer
from mcphost.util.data import as_text

Format = Callable[[bytes], bytes]
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?\d+(?:[.,]\d+)?(?:[eE][+-]?\d+)?")


def record(row: Row, answer: Answer) -> bytes:
    return msgspec.json.encode({"id": row.id, "input": Raw(row.input)} | answer.as_json())


def choose_format(path: Path | None, rows: list[Row]) -> tuple[bytes, Format]:
    """What the output starts with, and how each record is written."""
    separator = {".csv": ",", ".tsv": "\t"}.get(path.suffix.lower() if path else "")
    if not separator:
        return b"", lambda data: data + b"\n"
    columns = list({column: None for row in rows for column in texts(row.input)})
    taken = set(map(fold, columns))
    added = [f"mcphost_{name}" if name in taken else name for name in ("answer", "status", "error")]

    def line(cells: list[str]) -> bytes:
        text = io.StringIO()
        csv.writer(text, delimiter=separator).writerow(map(_inert, cells))
        return text.getvalue().encode()

    def table_row(data: bytes) -> bytes:
        fields = msgspec.json.decode(data, type=dict[str, Raw])
        given = texts(bytes(fields["input"]))
        answer, status, error = (msgspec.json.decode(fields[key]) for key in ("answer", "status", "error"))
        ours = ["" if answer is None else as_text(answer), status, error["message"] if error else ""]
        return line([given.get(column, "") for column in columns] + ours)

    return "\ufeff".encode() + line(columns + added), table_row  # without the mark, Excel misreads UTF-8


def _inert(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell

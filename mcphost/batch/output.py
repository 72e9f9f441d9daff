"""Records as JSON lines, or as a table that is safe to open in a spreadsheet."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Protocol

import msgspec
from msgspec import Raw, Struct

from mcphost.answers import Answer, Status
from mcphost.batch import results
from mcphost.batch.formats import texts
from mcphost.batch.rows import Row
from mcphost.batch.tables import fold
from mcphost.data import as_text
from mcphost.errors import Failure
from mcphost.text import visible
from mcphost.tools import Outcome

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_BEYOND_ASCII = re.compile(r"[^\x00-\x7e]")


class _RecordedCall(Struct):
    outcome: Outcome


class Record(Struct):
    """The parts of a record that are read again."""

    id: str
    input: Raw
    status: Status
    answer: Any
    error: Failure | None
    tool_calls: list[_RecordedCall]
    text: str = ""

    @property
    def calls_sent(self) -> int:
        return sum(call.outcome != "not_run" for call in self.tool_calls)

    @property
    def cells(self) -> list[str]:
        """Its answer, status and error in a table."""
        answer = self.text
        message = ""
        if self.answer is not None:
            answer = as_text(self.answer)
        if self.error:
            message = self.error.message
        return [answer, self.status, message]

    def property_cell(self, name: str) -> str:
        if not isinstance(self.answer, dict) or self.answer.get(name) is None:
            return ""
        return as_text(self.answer[name])


class Written(Struct):
    """What an output shows of one record. `row` tells which row it is, as far as the format can."""

    row: list[str]
    answer: str
    status: str
    error: str
    calls_sent: int = 0


class Format(Protocol):
    header: bytes

    def encode(self, record: bytes) -> bytes: ...

    def identify(self, row: Row) -> list[str]:
        """The `Written.row` of this row's record."""

    def read(self, lines: Iterable[bytes]) -> Iterator[Written]:
        """The records of an output, but for a last one that was cut short. Raises ValueError at anything else."""

    def shown(self, record: bytes) -> Written:
        """What `read` gives for this record."""


def record(row: Row, answer: Answer) -> bytes:
    return msgspec.json.encode({"id": row.id, "input": Raw(row.input)} | answer.as_json())


def decode_record(data: bytes) -> Record:
    """Raises ValueError."""
    try:
        return msgspec.json.decode(data, type=Record)
    except msgspec.DecodeError as error:
        raise ValueError(str(error)) from error


def for_terminal(data: bytes) -> bytes:
    """The same JSON, with an escape for each character that could steer a terminal or hide from a reader."""

    def escape(match: re.Match[str]) -> str:
        if visible(match[0]) == match[0]:
            return match[0]
        return json.dumps(match[0]).strip('"')

    return _BEYOND_ASCII.sub(escape, data.decode()).encode()


def choose_format(path: Path | None, inputs: Iterable[bytes], properties: list[str]) -> Format:
    """A table has a column for each key of the `inputs`, and for each of the answers' `properties`."""
    if path and path.suffix.lower() in _SEPARATORS:
        return _Table(_SEPARATORS[path.suffix.lower()], inputs, properties)
    return _JsonLines()


class _JsonLines:
    header = b""

    def encode(self, record: bytes) -> bytes:
        return record + b"\n"

    def identify(self, row: Row) -> list[str]:
        return [row.id]

    def read(self, lines: Iterable[bytes]) -> Iterator[Written]:
        for line in lines:
            if line.endswith(b"\n") and line.strip():
                yield self.shown(line)

    def shown(self, record: bytes) -> Written:
        fields = decode_record(record)
        answer, status, error = fields.cells
        return Written([fields.id], answer, status, error, fields.calls_sent)


class _Table:
    def __init__(self, separator: str, inputs: Iterable[bytes], properties: list[str]) -> None:
        self._properties = properties
        self._separator = separator
        self._column_of = _columns_by_key(inputs)
        self._columns = list(dict.fromkeys(self._column_of.values()))
        names = self._columns + results.columns_to_add(self._columns, properties)
        self.header = "\ufeff".encode() + self._line(names)  # without the mark, Excel misreads UTF-8

    def encode(self, record: bytes) -> bytes:
        return self._line(self._cells(record))

    def identify(self, row: Row) -> list[str]:
        return _identity(texts(row.input).values())

    def read(self, lines: Iterable[bytes]) -> Iterator[Written]:
        whole_rows = _whole_rows(lines)
        next(whole_rows, None)  # the header
        try:
            for cells in csv.reader(whole_rows, delimiter=self._separator):
                if cells:
                    yield self._written(cells)
        except csv.Error as error:
            raise ValueError(str(error)) from error

    def shown(self, record: bytes) -> Written:
        return self._written(self._cells(record))

    def _cells(self, record: bytes) -> list[str]:
        fields = decode_record(record)
        given = {self._column_of[key]: value for key, value in texts(bytes(fields.input)).items()}
        own = [given.get(column, "") for column in self._columns]
        return [*own, *fields.cells, *map(fields.property_cell, self._properties)]

    def _written(self, cells: list[str]) -> Written:
        given = cells[: len(self._columns)]
        answer, status, error, *_ = cells[len(self._columns) :]
        return Written(_identity(given), answer.lstrip("'"), status, error.lstrip("'"))

    def _line(self, cells: list[str]) -> bytes:
        text = io.StringIO()
        csv.writer(text, delimiter=self._separator).writerow(map(results.guarded, cells))
        return text.getvalue().encode()


def _columns_by_key(inputs: Iterable[bytes]) -> dict[str, str]:
    """Rows that spell one key differently share a column, unless some row has both spellings."""
    key_sets = dict.fromkeys(tuple(texts(written)) for written in inputs)
    mergeable = all(len(set(map(fold, keys))) == len(keys) for keys in key_sets)
    first_spelling: dict[str, str] = {}
    columns = {}
    for keys in key_sets:
        for key in keys:
            columns[key] = key
            if mergeable:
                columns[key] = first_spelling.setdefault(fold(key), key)
    return columns


def _whole_rows(lines: Iterable[bytes]) -> Iterator[str]:
    """A row ends at a line break outside quotes."""
    parts, quotes = [], 0
    for line in lines:
        parts.append(line)
        quotes += line.count(b'"')
        if quotes % 2 == 0 and line.endswith(b"\n"):
            yield b"".join(parts).decode()
            parts = []


def _identity(cells: Iterable[str]) -> list[str]:
    return sorted(cell.lstrip("'") for cell in cells if cell)

"""Splitting an input into entries, whatever its format."""

import io
import json
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import msgspec
from msgspec import Raw, Struct

from mcphost.batch import results
from mcphost.batch.tables import fold, read_table, unnamed
from mcphost.data import loads
from mcphost.errors import UsageError
from mcphost.text import unfenced

_RAW_FIELDS = msgspec.json.Decoder(dict[str, Raw])
_RECORD_KEYS = {"id", "input", "status", "answer", "error", "tool_calls"}


class Entry(Struct):
    """`written` is the entry as a JSON object. `added` names the values that an earlier run put there."""

    line: int
    values: dict[str, str]
    written: bytes
    added: list[str] = []

    def value(self, name: str) -> str:
        """The value under a folded name, or nothing. Raises ValueError if there are two."""
        keys = [key for key in self.values if fold(key) == name]
        if not keys:
            return ""
        if len({self.values[key] for key in keys}) > 1:
            raise ValueError(f"the row has both `{keys[0]}` and `{keys[1]}`. Keep one.")
        return self.values[keys[0]]


def texts(written: bytes) -> dict[str, str]:
    """A JSON object's values as text. A number keeps the digits that were typed, and null is empty."""
    return {key: _text(bytes(raw)) for key, raw in _RAW_FIELDS.decode(written).items()}


def _text(value: bytes) -> str:
    if value.startswith(b'"'):
        return msgspec.json.decode(value, type=str)
    if value == b"null":
        return ""
    return value.decode()


def without_fence(text: str, name: str, say: Callable[[str], None]) -> str:
    inner = unfenced(text)
    if inner != text:
        say(f"{name}: skipped the Markdown code fence around the rows.")
    return inner


def text_entries(text: str) -> Iterator[Entry]:
    for line, content in _filled_lines(text):
        yield _question(line, content)


def table_entries(text: str, name: str, wanted: list[set[str]], say: Callable[[str], None]) -> Iterator[Entry]:
    table = read_table(text, name, wanted, say)
    added = results.added_columns(table)
    if added:
        plain = results.without_guards(table)
        if plain != table:
            say(f"{name} is the output of a batch, so the apostrophes that guard its formulas were taken off.")
        table = plain
    for row in table.rows:
        values = {}
        for position, (column, cell) in enumerate(zip(table.columns, row.cells, strict=True), 1):
            if column or cell:
                values[column or unnamed(position)] = cell
        yield Entry(row.number, values, msgspec.json.encode(values), added)


def json_entries(text: str, name: str, *, templated: bool) -> Iterator[Entry]:
    if text.lstrip().startswith("["):
        raise UsageError(f"{name} is a JSON array, and batch takes one object on each line. Use: jq -c '.[]' FILE")
    for line, content in _filled_lines(text):
        try:
            value = _parse(content)
        except ValueError as error:
            hint = 'Put one whole object on each line, like {"prompt": "..."}.'
            raise UsageError(f"{name}, line {line}: not a JSON row ({error}). {hint}") from None
        if isinstance(value, str):
            yield _question(line, value)
            continue
        entry = Entry(line, texts(content.encode()), content.encode())
        if value.keys() >= _RECORD_KEYS and isinstance(value["input"], dict) and "prompt" not in value:
            entry = _from_record(entry, templated)
        yield entry


def _filled_lines(text: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        content = line.strip("\ufeff").strip()
        if content:
            yield number, content


def _question(line: int, prompt: str) -> Entry:
    values = {"prompt": prompt}
    return Entry(line, values, msgspec.json.encode(values))


def _parse(content: str) -> dict[str, Any] | str:
    value = loads(content)
    if not isinstance(value, dict | str):
        raise ValueError("it is not an object")
    _KEY_CHECK.decode(content)
    return value


def _refuse_repeated_keys(pairs: list[tuple[str, Any]]) -> None:
    """A parser would keep one of the values, and say nothing."""
    if len(dict(pairs)) < len(pairs):
        key, _ = Counter(key for key, _ in pairs).most_common(1)[0]
        raise ValueError(f"it has the key '{key}' twice")


_KEY_CHECK = json.JSONDecoder(object_pairs_hook=_refuse_repeated_keys)


def _from_record(record: Entry, templated: bool) -> Entry:
    """An output record stands for the row that it came from. A template may use the fields of both."""
    written = record.values["input"].encode()
    values = texts(written)
    if templated:
        return Entry(record.line, values | record.values, record.written)
    return Entry(record.line, {"id": record.values["id"]} | values, written)

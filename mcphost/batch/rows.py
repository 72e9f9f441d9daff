"""Reading and checking the whole input before anything runs."""

import io
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Raw, Struct

from mcphost.batch.tables import fold, read_table
from mcphost.errors import UsageError
from mcphost.util.data import Json, digest, loads
from mcphost.util.files import read_text
from mcphost.util.text import suggest, unfenced

MAX_INPUT_BYTES = 1024 * 2**20
FORMATS = {"txt": "txt", "jsonl": "jsonl", "ndjson": "jsonl", "json": "jsonl", "csv": "csv", "tsv": "csv"}
_FIELD = re.compile(r"\{\{|\}\}|\{ *([^{}\"\n:]*[^{}\"\s:]) *\}")
_RAW_FIELDS = msgspec.json.Decoder(dict[str, Raw])


class Row(Struct, frozen=True, gc=False):
    """A question in `prompt`, or else a direct call. `input` is the row as JSON, just as it was written."""

    id: str
    line: int
    input: bytes
    prompt: str | None = None
    server: str = ""
    tool: str = ""
    args: Json | None = None


def read_rows(path: str, kind: str | None, template: str | None) -> list[Row]:
    """Raises UsageError, naming the line."""
    name, suffix = source_name(path), Path(path).suffix.lower().lstrip(".")
    if suffix in ("xlsx", "xls", "ods", "numbers"):
        raise UsageError(f"{name} is a workbook. Save it as CSV UTF-8.")
    if kind and kind.lower() not in FORMATS:
        raise UsageError(f"There is no --format '{kind}'. Use txt, jsonl, csv or tsv.")
    fields = {fold(match[1]) for match in _FIELD.finditer(template or "") if match[1]}
    if template is not None and not fields:
        raise UsageError("--template names no field, so every row would ask the same. Write one like {title}.")
    text = read_text(path, MAX_INPUT_BYTES)
    kind = FORMATS.get((kind or suffix).lower()) or ("jsonl" if text.lstrip().startswith("{") else "txt")
    rows: list[Row] = []
    lines: dict[str, int] = {}
    for line, values, written in _records(text, name, kind, [fields] if fields else [{"prompt"}, {"server", "tool"}]):
        try:
            row = _row(len(rows) + 1, line, values, written, template)
        except ValueError as error:
            raise UsageError(f"{name}, line {line}: {error}") from None
        if lines.setdefault(row.id, line) != line:
            raise UsageError(f"{name}, line {line}: the id '{row.id}' is also on line {lines[row.id]}. Change one.")
        rows.append(row)
    if not rows:
        raise UsageError(f"{name} has no rows. Put a prompt on each line.")
    return rows


def source_name(path: str) -> str:
    return "Standard input" if path == "-" else path


def texts(written: bytes) -> dict[str, str]:
    """A JSON object's values as text. A number keeps the digits that were typed, and null is empty."""
    fields = {key: bytes(raw) for key, raw in _RAW_FIELDS.decode(written).items()}
    return {
        key: msgspec.json.decode(raw) if raw.startswith(b'"') else "" if raw == b"null" else raw.decode()
        for key, raw in fields.items()
    }


def shard(rows: list[Row], share: str) -> list[Row]:
    """The rows of share I of N. A row's share depends on its id alone."""
    match = re.fullmatch(r"(\d+)/(\d+)", share)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise UsageError(f"--shard takes I/N with I from 1 to N, like 2/8, not '{share}'.")
    return [row for row in rows if int(digest(row.id)[:12], 16) % int(match[2]) == int(match[1]) - 1]


def _records(text: str, name: str, kind: str, wanted: list[set[str]]) -> Iterator[tuple[int, dict[str, str], bytes]]:
    text = text if kind == "txt" else unfenced(text)
    if kind == "jsonl" and text.lstrip().startswith("["):
        raise UsageError(f"{name} is a JSON array, and batch takes one object on each line. Use: jq -c '.[]' FILE")
    if kind == "csv":
        for line, cells in read_table(text, name, wanted):
            yield line, cells, msgspec.json.encode(cells)
        return
    for line, content in enumerate(io.StringIO(text, newline=None), 1):
        if not (content := content.strip("\ufeff").strip()):
            continue
        try:
            value = loads(content) if kind == "jsonl" else content
            if not isinstance(value, dict | str):
                raise ValueError("it is no object")
        except ValueError as error:
            hint = 'Put one whole object on each line, like {"prompt": "..."}.'
            raise UsageError(f"{name}, line {line}: not a JSON row ({error}). {hint}") from None
        written = msgspec.json.encode({"prompt": value}) if isinstance(value, str) else content.encode()
        yield line, texts(written), written


def _row(number: int, line: int, values: dict[str, str], written: bytes, template: str | None) -> Row:
    folded = {fold(key): value for key, value in values.items()}

    def fill(match: re.Match[str]) -> str:
        if not match[1]:
            return match[0][0]
        if fold(match[1]) not in folded:
            raise ValueError(f"the field '{match[1]}' of --template is missing. {suggest(match[1], values)}")
        return values.get(match[1], folded[fold(match[1])])

    id = folded.get("id", "").strip() or str(number)
    prompt = _FIELD.sub(fill, template) if template else folded.get("prompt", "")
    if template and prompt.split() == _FIELD.sub(lambda match: "" if match[1] else match[0][0], template).split():
        raise ValueError("every field of --template is empty. Fill one in, or remove the row.")
    server, tool = folded.get("server", "").strip(), folded.get("tool", "").strip()
    if template or (prompt.strip() and not (server and tool and folded.get("args"))):
        return Row(id, line, written, prompt)
    if prompt.strip():
        raise ValueError("the row has both a `prompt` and a call. Keep one.")
    if not (server and tool):
        have = ", ".join(key for key, value in values.items() if value.strip()) or "nothing"
        raise ValueError(f"`prompt` is missing or empty (the row has: {have}). Give one, or `server` and `tool`.")
    if not folded.keys() & {"args", "arguments"} and (other := [k for k, v in values.items() if v.startswith("{")]):
        raise ValueError(f"the row has `{other[0]}` and no `args`. A call's arguments go in `args`.")
    try:
        args = loads(folded.get("args", folded.get("arguments", "")).strip() or "{}")
    except ValueError as error:
        raise ValueError(f'`args` is not JSON ({error}). Write it like {{"a": 1}}.') from None
    if not isinstance(args, dict):
        raise ValueError('`args` must be a JSON object, like {"a": 1}.')
    return Row(id, line, written, None, server, tool, args)

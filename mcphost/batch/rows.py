"""Reading and checking the whole input before anything runs."""

import re
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from msgspec import Struct, structs

from mcphost.agent.attachments import Source
from mcphost.batch import formats
from mcphost.batch.attaching import Attaching
from mcphost.batch.formats import Entry
from mcphost.batch.options import BatchOptions
from mcphost.batch.tables import NoHeaderError, fold
from mcphost.batch.template import Template
from mcphost.data import Json, digest, dumps, loads
from mcphost.errors import UsageError
from mcphost.files import read_text
from mcphost.text import count

MAX_INPUT_BYTES = 1024 * 2**20
FORMATS = {"txt": "txt", "jsonl": "jsonl", "ndjson": "jsonl", "json": "jsonl", "csv": "csv", "tsv": "csv"}
_OWN_COLUMNS = ("id", "prompt", "server", "tool", "args", "arguments")


class Row(Struct, frozen=True, gc=False):
    """A question in `prompt`, or else a direct call. `input` is the row as JSON, just as it was written.

    `beside` names the values of a call's row that might be meant as arguments.
    """

    id: str
    line: int
    input: bytes
    prompt: str | None = None
    server: str = ""
    tool: str = ""
    args: Json | None = None
    beside: tuple[str, ...] = ()
    attachments: tuple[Source, ...] = ()


def read_rows(
    path: str,
    options: BatchOptions,
    say: Callable[[str], None],
    saved_template: str | None = None,
    servers: Collection[str] = (),
) -> list[Row]:
    """Raises UsageError, naming the line. `say` is told of all that is skipped.

    `servers` are those whose resources may be attached.
    """
    name = source_name(path)
    template = _template(options.template, saved_template)
    attaching = [Attaching(written, servers) for written in options.attach]
    rows: list[Row] = []
    lines: dict[str, int] = {}
    for entry in _entries(path, options.format, template, say):
        try:
            row = _row(len(rows) + 1, entry, template)
            row = _with_attachments(row, entry, attaching)
        except ValueError as error:
            raise UsageError(f"{name}, line {entry.line}: {error}") from None
        if row.id in lines:
            raise UsageError(f"{name}, line {row.line}: the id '{row.id}' is also on line {lines[row.id]}. Change one.")
        lines[row.id] = row.line
        rows.append(row)
    if not rows:
        raise UsageError(f"{name} has no rows. Put a prompt on each line.")
    _report_unattached(name, rows, attaching, say)
    return rows


def _with_attachments(row: Row, entry: Entry, attaching: list[Attaching]) -> Row:
    if row.prompt is None or not attaching:
        return row
    sources = [flag.source_for(entry) for flag in attaching]
    return structs.replace(row, attachments=tuple(filter(None, sources)))


def _report_unattached(name: str, rows: list[Row], attaching: list[Attaching], say: Callable[[str], None]) -> None:
    if attaching and all(row.prompt is None for row in rows):
        raise UsageError(f"--attach is for questions, and {name} has only calls. Leave it out.")
    for flag in attaching:
        if flag.blank_rows:
            say(f"{name}: {flag.written} is empty in {count(flag.blank_rows, 'row')}, and so attaches nothing there.")


def source_name(path: str) -> str:
    if path == "-":
        return "Standard input"
    return path


def shard(rows: list[Row], share: str) -> list[Row]:
    """The rows of share I of N. A row's share depends on its id alone."""
    match = re.fullmatch(r"(\d+)/(\d+)", share)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise UsageError(f"--shard takes I/N with I from 1 to N, like 2/8, not '{share}'.")
    wanted = int(match[1])
    shares = int(match[2])
    return [row for row in rows if _share_of(row, shares) == wanted]


def _share_of(row: Row, shares: int) -> int:
    """Counted from 1."""
    number = int(digest(row.id)[:12], 16)
    return number % shares + 1


def _template(given: str | None, saved: str | None) -> Template | None:
    """`saved` is the profile's, which an empty --template switches off."""
    if saved and given is None:
        return Template(saved, "the profile's template", is_saved=True)
    if given is None or (saved and not given):
        return None
    return Template(given, "--template")


def _entries(path: str, kind: str | None, template: Template | None, say: Callable[[str], None]) -> Iterator[Entry]:
    name = source_name(path)
    suffix = Path(path).suffix.lower().lstrip(".")
    if suffix in ("xlsx", "xls", "ods", "numbers"):
        raise UsageError(f"{name} is a workbook. Save it as CSV UTF-8.")
    if kind and kind.lower() not in FORMATS:
        raise UsageError(f"There is no --format '{kind}'. Use txt, jsonl, csv or tsv.")
    if template and not template.fields:
        raise UsageError(f"{template.flag} names no field, so every row would ask the same. Write one like {{title}}.")
    text = read_text(path, MAX_INPUT_BYTES)
    kind = FORMATS.get((kind or suffix).lower())
    if kind is None and text.lstrip().startswith("{"):
        kind = "jsonl"
    if kind == "csv":
        return _table_entries(formats.without_fence(text, name, say), name, template, say)
    if kind == "jsonl":
        return formats.json_entries(formats.without_fence(text, name, say), name, templated=bool(template))
    return formats.text_entries(text)


def _table_entries(text: str, name: str, template: Template | None, say: Callable[[str], None]) -> Iterator[Entry]:
    if template is None:
        yield from formats.table_entries(text, name, [{"prompt"}, {"server", "tool"}], say)
        return
    wanted = [set(map(fold, template.fields))]
    if template.is_saved:
        wanted.append({"server", "tool"})
    try:
        yield from formats.table_entries(text, name, wanted, say)
    except NoHeaderError as error:
        if not error.found:
            raise UsageError(f"{name} is empty. Put the names of the columns on its first line.") from None
        columns = set(map(fold, error.found))
        for field in template.fields:
            if fold(field) not in columns:
                raise UsageError(f"{name}: {template.missing(field, error.found)}") from None
        raise


def _row(number: int, entry: Entry, template: Template | None) -> Row:
    id = entry.value("id").strip() or str(number)
    if template and not _stays_a_call(entry, template):
        return Row(id, entry.line, entry.written, _prompt(template, entry))
    prompt = entry.value("prompt")
    server = entry.value("server").strip()
    tool = entry.value("tool").strip()
    if server and tool and prompt.strip():
        raise ValueError(
            "the row has both a `prompt` and a call. Move the prompt into `args`, or ask it with --template '{prompt}'."
        )
    if server and tool:
        return _call_row(id, entry, server, tool)
    if prompt.strip():
        return Row(id, entry.line, entry.written, prompt)
    have = ", ".join(_filled(entry)) or "nothing"
    raise ValueError(f"`prompt` is missing or empty (the row has: {have}). Give one, or `server` and `tool`.")


def _stays_a_call(entry: Entry, template: Template) -> bool:
    """A profile's template makes no question of a call. Raises ValueError for a row that could be either."""
    if not (template.is_saved and entry.value("server").strip() and entry.value("tool").strip()):
        return False
    for field in template.fields:
        if fold(field) != "id" and entry.value(fold(field)).strip():
            raise ValueError(
                f"the row is a call, and also fills {{{field}}} in the profile's template."
                " To make the calls, add --template ''. To ask about them, give the template with --template."
            )
    return True


def _filled(entry: Entry) -> list[str]:
    return [key for key, value in entry.values.items() if value.strip()]


def _prompt(template: Template, entry: Entry) -> str:
    if template.is_blank_for(entry):
        raise ValueError(f"every field of {template.flag} is empty. Fill one in, or remove the row.")
    return template.fill(entry)


def _call_row(id: str, entry: Entry, server: str, tool: str) -> Row:
    written = entry.value("args").strip()
    spelt_out = entry.value("arguments").strip()
    if written and spelt_out:
        raise ValueError("the row has both `args` and `arguments`. Keep one.")
    written = written or spelt_out
    beside = [key for key in _filled(entry) if fold(key) not in _OWN_COLUMNS and key not in entry.added]
    if written:
        return Row(id, entry.line, entry.written, None, server, tool, _arguments(written), tuple(beside))
    if beside:
        raise ValueError(
            f"the row has `{beside[0]}` and no `args`. A call's arguments go in `args`,"
            f" like {{{dumps(beside[0])}: ...}}. For a call that takes none, write {{}} there."
        )
    # With no `args`, even the row's id might be meant for the tool.
    ids = [key for key in formats.texts(entry.written) if fold(key) == "id" and entry.values[key].strip()]
    return Row(id, entry.line, entry.written, None, server, tool, {}, tuple(ids))


def _arguments(written: str) -> Json:
    try:
        args = loads(written)
    except ValueError as error:
        raise ValueError(f'`args` is not JSON ({error}). Write it like {{"a": 1}}.') from None
    if not isinstance(args, dict):
        raise ValueError('`args` must be a JSON object, like {"a": 1}.')
    return args

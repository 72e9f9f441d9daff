"""A block of Markdown as lines for the screen.

Each line is the typed one with styles added. Where a library lays text out, what it returns is checked,
and a block that lost anything on the way is shown as it was typed.
"""

import re
from collections import Counter

from rich import box
from rich.console import Console, JustifyMethod
from rich.table import Table
from rich.text import Text

from mcphost.terminal.highlighting import highlighted
from mcphost.terminal.inline import styled
from mcphost.terminal.markdown import Block

_RULE = re.compile(r"-{3,}|\*{3,}")
_HEADING = re.compile(r"(#{1,6}) +(.*)")
_QUOTE = re.compile(r" *(?:>(?: |$))+")
_ITEM = re.compile(r"(?P<indent> *)(?P<mark>[-*+]|\d+[.)]) +(?=\S)")
_NUMBER = re.compile(r" *[^\w\s*`\[]{0,2}\d")  # 5, .5, $5, (5)
_CELL_BORDER = re.compile(r"(?<!\\)\|")


def draw(block: Block, console: Console, *, thinking: bool = False) -> list[Text]:
    if thinking:
        return _as_typed(block, console, "dim italic")
    if block.kind == "code":
        return _code(block, console)
    if block.kind == "table":
        return _table(block, console) or _as_typed(block, console)
    if block.starts_mid_line:
        return _wrapped(styled(" ".join(block.lines)), console)
    return _prose(block, console)


def _as_typed(block: Block, console: Console, style: str = "") -> list[Text]:
    typed = block.lines
    if block.label:
        typed = [block.label, *typed]
    lines = []
    for line in typed:
        text = Text(line)
        text.stylize(style)
        lines += _wrapped(text, console)
    return lines


def _prose(block: Block, console: Console) -> list[Text]:
    bullets = not any(_may_be_signed(line) for line in block.lines)
    lines = []
    for line in block.lines:
        heading = _HEADING.fullmatch(line)
        if _RULE.fullmatch(line):
            lines.append(Text.assemble(("─" * console.width, "dim")))
        elif heading and _is_title(*heading.groups()):
            title = styled(heading[2])
            title.stylize_before(f"markdown.h{len(heading[1])}")
            lines += _wrapped(title, console)
        else:
            lines += _line_with_margin(line, console, bullets=bullets)
    return lines


def _may_be_signed(line: str) -> bool:
    """Whether a list's mark may be a sign, as in `- 5` or in a diff. Such a list keeps its marks."""
    item = _ITEM.match(line)
    if not item or item["mark"][0].isdigit():
        return False
    return item["mark"] == "+" or bool(_NUMBER.match(line, item.end()))


def _is_title(hashes: str, words: str) -> bool:
    """Not `# 1` or `# of rows`, where the mark is a word."""
    if hashes == "#" and (_NUMBER.match(words) or words[0].islower()):
        return False
    return any(char.isalpha() for char in words)


def _line_with_margin(line: str, console: Console, *, bullets: bool) -> list[Text]:
    """A quote's bar goes down its side, and the rest of a list's item hangs below its first word."""
    margin = Text()
    quote = _QUOTE.match(line)
    if quote and not _NUMBER.match(line, quote.end()):  # `> 5` is a comparison
        margin.append(quote[0].replace(">", "▌"), "markdown.block_quote")
        line = line[quote.end() :]

    words = line.lstrip(" ")
    lead = Text(line.removesuffix(words))
    item = _ITEM.match(line)
    if item:
        words = line[item.end() :]
        mark = item["mark"]
        if bullets and mark in ("-", "*") and not _may_be_signed(line):
            mark = "•"
        lead = Text.assemble(item["indent"], (mark, "markdown.item.number"), " ")

    room = console.width - len(margin) - len(lead)
    if room <= console.width // 2:  # so wide a margin would break words apart
        return _wrapped(margin + lead + styled(words), console)
    first, *others = _wrapped(styled(words), console, room)
    hanging = margin + " " * len(lead)
    return [margin + lead + first, *(hanging + other for other in others)]


def _code(block: Block, console: Console) -> list[Text]:
    """No margin or background, so that code can be copied as it is, and parts of one block join up."""
    lines = []
    if block.label:
        lines += _wrapped(Text.assemble((block.label, "dim")), console)
    if not block.lines:
        return lines
    text = highlighted("\n".join(block.lines) + "\n", block.language)
    for line in text.split("\n", allow_blank=True)[: len(block.lines)]:
        lines += _wrapped(line, console)
    return lines


def _table(block: Block, console: Console) -> list[Text] | None:
    """None where the rows do not fit the columns, or the words do not fit the window."""
    header, rules, *rows = [_cells(line) for line in block.lines]
    if any(len(row) != len(header) for row in [rules, *rows]):
        return None
    table = Table(box=box.SIMPLE, show_edge=False, pad_edge=False, collapse_padding=True)
    table.border_style = "markdown.table.border"
    table.header_style = "markdown.table.header"
    for title, rule in zip(header, rules, strict=True):
        table.add_column(title, justify=_alignment(rule.plain), overflow="fold")
    words: Counter[str] = Counter()
    for row in [header, *rows]:
        for cell in row:
            words.update(cell.plain.split())
    for row in rows:
        table.add_row(*row)

    lines = []
    for segments in console.render_lines(table, pad=False):
        line = Text()
        for segment in segments:
            line.append(segment.text, segment.style)
        line.rstrip()
        words.subtract(line.plain.split())
        lines.append(line)
    if any(missing > 0 for missing in words.values()):
        return None
    return lines


def _cells(line: str) -> list[Text]:
    cells = _CELL_BORDER.split(line.strip(" "))
    if not cells[0]:
        del cells[0]
    if not cells[-1]:
        del cells[-1]
    return [styled(cell.strip(" ").replace("\\|", "|")) for cell in cells]


def _alignment(rule: str) -> JustifyMethod:
    if not rule.endswith(":"):
        return "left"
    if rule.startswith(":"):
        return "center"
    return "right"


def _wrapped(text: Text, console: Console, width: int | None = None) -> list[Text]:
    width = width or console.width
    if text.cell_len <= width:
        return [text]
    lines = list(text.wrap(console, width, overflow="fold"))
    for line in lines:
        line.rstrip()  # padding would wrap into blank lines once the window is made narrower
    wrapped = "".join(line.plain for line in lines)
    if "".join(wrapped.split()) != "".join(text.plain.split()):
        return [text]  # the terminal wraps it
    return lines

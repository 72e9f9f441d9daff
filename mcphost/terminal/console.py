"""rich, set up so that outside text is never read as markup."""

from collections.abc import Iterable, Sequence
from functools import cache

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from mcphost.util.text import shorten, visible


@cache
def console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def literal(text: str, style: str = "") -> Text:
    return Text(visible(text), style)


def print_table(header: Sequence[str], rows: list[list[str]]) -> None:
    """Only the last column wraps. Where the others leave it no room, each row becomes a few lines."""
    widths = [max(map(len, column)) + 2 for column in zip(header, *rows, strict=True)]
    if sum(widths[:-1]) + min(widths[-1], 20) > console().width:
        for first, *middle, last in rows:
            console().print(Text.assemble((first, "bold"), *(f"  {cell}" for cell in middle if cell)), soft_wrap=True)
            if last:
                console().print(Padding(Text(last, "dim", overflow="fold"), (0, 0, 0, 2), expand=False))
        return
    table = Table(box=None, pad_edge=False, header_style="dim")
    for at, title in enumerate(header):
        table.add_column(title, style="" if at else "bold", overflow="fold", no_wrap=at < len(header) - 1)
    for row in rows:
        table.add_row(*map(Text, row))
    console().print(table)


def print_entries(entries: Iterable[tuple[str, str, list[str], str]]) -> None:
    """A line for each: a dim prefix, a signature and its tags. Below it, a summary cut to the width."""
    width, text = console().width, Text()
    for prefix, signature, tags, summary in entries:
        name, bracket, rest = visible(" ".join(signature.split())).partition("(")
        text.append(visible(prefix), "dim").append(name, "bold").append(bracket + rest)
        text.append(f" [{', '.join(tags)}]\n" if tags else "\n", "yellow")
        if summary:
            text.append(f"    {visible(shorten(summary, max(width - 5, 20)))}\n", "dim")
    console().print(text, end="", soft_wrap=True)

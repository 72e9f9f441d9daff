"""rich, set up so that outside text is never read as markup."""

from collections.abc import Iterable, Sequence
from functools import cache

from rich.console import Console
from rich.table import Table
from rich.text import Text

from mcphost.util.text import shorten, visible


@cache
def console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def literal(text: str, style: str = "") -> Text:
    return Text(visible(text), style)


def print_table(header: Sequence[str], rows: list[list[str]]) -> None:
    table = Table(box=None, pad_edge=False, header_style="dim")
    for at, title in enumerate(header):
        widest = max((len(row[at]) for row in rows), default=0)
        table.add_column(title, style="" if at else "bold", overflow="fold", no_wrap=widest <= console().width // 4)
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

"""rich, set up so that outside text is never read as markup and cannot steer the terminal."""

from collections.abc import Iterable, Sequence
from functools import cache

from rich.console import Console, ConsoleOptions, RenderableType
from rich.padding import Padding
from rich.segment import Segment
from rich.table import Table
from rich.text import Text

from mcphost.text import shorten, visible


class _SafeConsole(Console):
    """All that rich prints passes through `render`, after whatever decoding went before."""

    def render(self, renderable: RenderableType, options: ConsoleOptions | None = None) -> Iterable[Segment]:
        for segment in super().render(renderable, options):
            if segment.control:  # rich's own cursor movements
                yield segment
            else:
                yield Segment(visible(segment.text), segment.style)


@cache
def console(*, stderr: bool = False) -> Console:
    return _SafeConsole(stderr=stderr, markup=False, highlight=False, emoji=False)


def literal(text: str, style: str = "") -> Text:
    """Spelt out before it is laid out, so that it is measured at the width that it will have."""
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

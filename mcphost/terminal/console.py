"""rich, set up so that outside text is never read as markup and cannot steer the terminal."""

from collections.abc import Iterable, Sequence
from functools import cache

from msgspec import Struct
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


def as_ansi(renderable: RenderableType, width: int) -> str:
    """As it would be printed, for prompt_toolkit to draw."""
    terminal = console(stderr=True)
    with terminal.capture() as capture:
        terminal.print(renderable, width=width)
    return capture.get().removesuffix("\n")


def literal(text: str, style: str = "") -> Text:
    """Spelt out before it is laid out, so that it is measured at the width that it will have."""
    return Text(visible(text), style)


def print_table(header: Sequence[str], rows: list[list[str]]) -> None:
    """Only the last column wraps. Where the others leave it no room, each row becomes a few lines."""
    widths = [max(map(len, column)) + 2 for column in zip(header, *rows, strict=True)]
    if sum(widths[:-1]) + min(widths[-1], 20) > console().width:
        _print_stacked(rows)
        return
    table = Table(box=None, pad_edge=False, header_style="dim")
    for title in header:
        table.add_column(title, overflow="fold", no_wrap=True)
    table.columns[0].style = "bold"
    table.columns[-1].no_wrap = False
    for row in rows:
        table.add_row(*map(Text, row))
    console().print(table)


def _print_stacked(rows: list[list[str]]) -> None:
    for first, *middle, last in rows:
        others = [f"  {cell}" for cell in middle if cell]
        console().print(Text.assemble((first, "bold"), *others), soft_wrap=True)
        if last:
            console().print(Padding(Text(last, "dim", overflow="fold"), (0, 0, 0, 2), expand=False))


class ToolEntry(Struct, frozen=True):
    server: str
    signature: str
    tags: list[str]
    summary: str


def print_tools(entries: Iterable[ToolEntry]) -> None:
    """A line for each: its server, its signature and its tags. Below it, a summary cut to the width."""
    room_for_summary = max(console().width - 5, 20)
    text = Text()
    for entry in entries:
        one_line = " ".join(entry.signature.split())
        name, bracket, arguments = visible(one_line).partition("(")
        text.append(visible(f"{entry.server} "), "dim")
        text.append(name, "bold")
        text.append(bracket + arguments)
        if entry.tags:
            text.append(f" [{', '.join(entry.tags)}]", "yellow")
        text.append("\n")
        if entry.summary:
            text.append(f"    {visible(shorten(entry.summary, room_for_summary))}\n", "dim")
    console().print(text, end="", soft_wrap=True)

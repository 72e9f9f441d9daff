"""The few lines that a call leaves on the screen once it has ended."""

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from mcphost.terminal.console import literal
from mcphost.terminal.plain import describe
from mcphost.text import count, duration
from mcphost.tools import Call

_RESULT_LINES = 3
_MARKS = {"ok": ("✓", "green"), "error": ("✗", "red"), "unknown": ("?", "yellow"), "not_run": ("⊘", "yellow")}


def ended_call(call: Call, width: int, fold_hint: str) -> RenderableType:
    mark, colour = _MARKS[call.outcome]
    took = ""
    if call.outcome != "not_run":
        took = f" · {duration(call.seconds)}"
    room = max(width - len(took) - 3, 10)
    head = Text.assemble((f"{mark} ", colour), describe(call, room), (took, "dim"))
    if call.error:
        return Group(head, Padding(literal(call.error.message, colour), (0, 0, 0, 2), expand=False))
    return Group(head, *_result_lines(call.text.strip() or "(no output)", width, fold_hint))


def _result_lines(text: str, width: int, fold_hint: str) -> list[Text]:
    """The start of a result, and a line that says if there is more."""
    first_lines = text.split("\n", _RESULT_LINES)[:_RESULT_LINES]
    lines = [literal(f"  {line[: 2 * width]}".expandtabs(4), "dim") for line in first_lines]
    is_cut = any(line.cell_len >= width for line in lines)
    for line in lines:
        line.truncate(width - 1, overflow="ellipsis")
    hidden = text.count("\n") + 1 - _RESULT_LINES
    if hidden > 0:
        lines.append(Text(f"  … {count(hidden, 'more line')}{fold_hint}", "dim"))
    elif is_cut:
        lines.append(Text(f"  … cut{fold_hint}", "dim"))
    return lines

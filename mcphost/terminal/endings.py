"""The few lines that a call leaves on the screen once it has ended."""

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from mcphost.terminal.console import literal
from mcphost.terminal.plain import describe
from mcphost.terminal.telling import Telling, telling_lines
from mcphost.text import count, duration
from mcphost.tools import Call

_RESULT_LINES = 3
_CHANGE_STYLES = {"+": "green", "-": "red"}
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
    if call.result is None:
        return head
    return Group(head, *result_lines(call.text.strip() or "(no output)", width, fold_hint))


def result_lines(text: str, width: int, fold_hint: str) -> list[Text]:
    """The lines that tell most of a result, and a line that says if there is more."""
    telling = telling_lines(text, _RESULT_LINES, width - 3)
    lines = []
    for line in telling.lines:
        style = "dim"
        if telling.are_changes:
            style = _CHANGE_STYLES[line[0]]
        lines.append(literal(f"  {line[: 2 * width]}".expandtabs(4), style))
    is_cut = telling.is_cut or any(line.cell_len >= width for line in lines)
    for shown in lines:
        shown.truncate(width - 1, overflow="ellipsis")
    left_out = _left_out(telling, is_cut=is_cut)
    if left_out:
        lines.append(Text(f"  … {left_out}{fold_hint}", "dim"))
    return lines


def _left_out(telling: Telling, *, is_cut: bool) -> str:
    if telling.hidden_changes:
        return count(telling.hidden_changes, "more changed line")
    if telling.hidden_changes == 0:
        return "no more changed lines"
    if telling.hidden:
        return count(telling.hidden, "more line")
    if is_cut:
        return "cut"
    return ""

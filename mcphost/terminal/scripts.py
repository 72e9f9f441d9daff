"""A script on the screen: its code, a count of its calls while it runs, and how it ended."""

import time

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from mcphost.events import ScriptEnded
from mcphost.terminal.console import literal
from mcphost.terminal.endings import result_lines
from mcphost.terminal.highlighting import highlighted
from mcphost.text import count, duration, unfenced, visible
from mcphost.tools import Call


def script_code(code: str) -> RenderableType:
    text = highlighted(visible(unfenced(code).strip("\n"), strict=True).expandtabs(4) + "\n", "python")
    text.rstrip()
    return Group(Text("▸ script", "cyan"), Padding(text, (0, 0, 0, 2), expand=False))


class CallCount:
    def __init__(self) -> None:
        self._began = time.monotonic()
        self._ended = 0
        self._failed = 0

    def add(self, call: Call) -> None:
        self._ended += 1
        if call.outcome != "ok":
            self._failed += 1

    def __str__(self) -> str:
        parts = [f"script: {count(self._ended, 'call')}"]
        if self._failed:
            parts.append(f"{self._failed:,} failed")
        parts.append(f"{time.monotonic() - self._began:.0f} s")
        return " · ".join(parts)


def ended_script(end: ScriptEnded, width: int, fold_hint: str) -> RenderableType:
    mark = ("✓ ", "green")
    if end.problem:
        mark = ("✗ ", "red")
    lines: list[RenderableType] = [
        Text.assemble(mark, literal(f"script: {end.summary}"), (f" · {duration(end.seconds)}", "dim"))
    ]
    if end.output.strip():
        lines += result_lines(end.output.strip(), width, fold_hint)
    if end.problem:
        lines.append(Padding(literal(end.problem[:1000], "red"), (0, 0, 0, 2), expand=False))
    return Group(*lines)

"""Markdown that streams: its lines are sorted into blocks, and each block is handed out once.

Lines are kept as they were typed. A wrong guess about a block changes how it looks, never what it says.
"""

import re
from dataclasses import dataclass, field
from typing import Literal

from mcphost.text import visible

Kind = Literal["prose", "code", "table"]

_LONG = 2000  # characters, past which a block is handed out in parts so that the cost stays flat
_LONG_WORD = 20_000
_TABLE_ROWS = 200
_FENCE = re.compile(r"(?P<indent> *)(?P<item>(?:[-*+]|\d+[.)]) +)?(?P<fence>`{3,}(?=[^`]*$)|~{3,}(?=[^~]*$))")
_TABLE_RULE = re.compile(r" *(\| *)?:?-+:? *(\| *:?-+:? *)*(\| *)?")
_ITEM = re.compile(r" *([-*+]|\d+[.)]) ")


@dataclass
class Block:
    kind: Kind
    lines: list[str] = field(default_factory=list)
    after_gap: bool = False  # a blank line goes above it
    starts_mid_line: bool = False
    language: str = ""
    label: str = ""  # what followed the opening fence


class MarkdownStream:
    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._partial = ""  # the line that has not ended yet
        self._ready: list[Block] = []
        self._block = Block("prose", after_gap=True)
        self._size = 0
        self._fence = ""
        self._in_list = False

    def feed(self, text: str) -> None:
        self._pieces.append(text)

    @property
    def unfinished(self) -> str:
        return "\n".join([*self._block.lines, self._partial])

    @property
    def language(self) -> str:
        """That of the unfinished block, if it is code."""
        return self._block.language

    def take(self, *, final: bool = False) -> list[Block]:
        """The blocks that are ready to print. With `final`, that is all of them."""
        text = self._partial + "".join(self._pieces)
        self._pieces.clear()
        *lines, self._partial = text.replace("\r\n", "\n").split("\n")
        for line in lines:
            self._add(line)
        if final:
            self._finish()
        elif len(self._partial) > _LONG:
            self._cut_long_line()
        ready, self._ready = self._ready, []
        return ready

    def _finish(self) -> None:
        if self._partial:
            self._add(self._partial)
        self._begin("prose")
        self._partial = ""
        self._fence = ""
        self._in_list = False

    def _begin(self, kind: Kind, *, after_gap: bool = True) -> None:
        """Hand out the block so far, and start the next."""
        if self._block.lines or self._block.label:
            self._ready.append(self._block)
        elif self._block.after_gap:
            after_gap = True
        self._block = Block(kind, after_gap=after_gap)
        self._size = 0

    def _go_on_in_a_new_part(self) -> None:
        earlier = self._block
        self._begin(earlier.kind, after_gap=False)
        self._block.language = earlier.language

    def _cut_long_line(self) -> None:
        head, _, rest = self._partial.rpartition(" ")
        if not head.strip():
            if len(self._partial) < _LONG_WORD:
                return
            head, rest = self._partial, ""
        self._add(head)
        if self._block.kind == "table":
            self._block.kind = "prose"  # half a row cannot be laid out
        self._go_on_in_a_new_part()
        self._block.starts_mid_line = True
        self._partial = rest

    def _add(self, typed: str) -> None:
        line = visible(typed).expandtabs(4).rstrip(" ")
        if self._block.starts_mid_line and not self._block.lines:
            self._end_cut_line(line)
        elif self._fence:
            self._add_fenced(line)
        elif not line:
            self._begin("prose")
        else:
            self._add_unfenced(line)

    def _end_cut_line(self, line: str) -> None:
        if line:
            self._keep(line)
        self._go_on_in_a_new_part()

    def _add_fenced(self, line: str) -> None:
        marks = line.strip(" ")
        if marks.startswith(self._fence) and not marks.strip(self._fence[0]):
            self._fence = ""
            self._begin("prose")
        else:
            self._keep(line)

    def _add_unfenced(self, line: str) -> None:
        if _ITEM.match(line):
            self._in_list = True
        elif not line.startswith(" "):
            self._in_list = False

        opening = _FENCE.match(line)
        if opening:
            self._open_fence(opening)
            return
        if self._is_table_rule(line):
            header = self._block.lines.pop()
            self._begin("table")
            self._block.lines = [header, line]
            return
        if self._block.kind == "table" and "|" in line:
            self._add_row(line)
            return
        kind: Kind = "prose"
        if line.startswith("    ") and not self._in_list:
            kind = "code"
        if kind != self._block.kind:
            self._begin(kind, after_gap=self._block.kind == "table")
        self._keep(line)

    def _open_fence(self, opening: re.Match[str]) -> None:
        self._begin("code")
        self._fence = opening["fence"]
        info = opening.string[opening.end() :].strip(" ")
        self._block.language = info.partition(" ")[0]
        self._block.label = (opening.string[: opening.start("fence")] + info).rstrip(" ")

    def _is_table_rule(self, line: str) -> bool:
        if self._block.kind != "prose" or not self._block.lines:
            return False
        header = self._block.lines[-1]
        return "|" in header and "|" in line and bool(_TABLE_RULE.fullmatch(line))

    def _add_row(self, line: str) -> None:
        if len(self._block.lines) >= _TABLE_ROWS:
            head = self._block.lines[:2]
            self._begin("table")
            self._block.lines = head
        self._block.lines.append(line)

    def _keep(self, line: str) -> None:
        if self._size > _LONG:
            self._go_on_in_a_new_part()
        self._block.lines.append(line)
        self._size += len(line) + 1

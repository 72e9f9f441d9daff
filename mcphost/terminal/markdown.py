"""Markdown that streams: finished blocks are handed out once, and only the unfinished rest is parsed again."""

import re

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import CodeBlock, Heading, Markdown, TableElement
from rich.syntax import Syntax
from rich.table import Table

from mcphost.util.text import visible

# rich drops HTML, so it stays text. An entity could spell a character that `visible` has already looked for.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable(["entity", "reference"])
_LONG = 2000  # characters, past which a block is handed out in parts so that the cost stays flat


class _Code(CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        # No margin or background, so that code can be copied as it is, and parts of one block join up.
        code = str(self.text).removesuffix("\n")
        yield Syntax(code, self.lexer_name, theme="ansi_dark", background_color="default", word_wrap=True)


class _Heading(Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield self.text  # a centred one would stay where it is when the window is resized


class _Table(TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            for column in table.columns if isinstance(table, Table) else ():
                column.overflow = "fold"  # an ellipsis would lose part of the answer
            yield table


class Rendered(Markdown):
    elements = Markdown.elements | {"fence": _Code, "code_block": _Code, "heading_open": _Heading, "table_open": _Table}

    def __init__(self, text: str) -> None:
        super().__init__("", hyperlinks=False)  # a link shows its address, and hides nothing behind its words
        self.parsed = _PARSER.parse(visible(text))


class MarkdownStream:
    def __init__(self) -> None:
        self._pending: list[str] = []
        self._rest = ""
        self._continued = False

    def feed(self, text: str) -> None:
        self._pending.append(text)

    @property
    def unfinished(self) -> str:
        return self._rest

    def take(self, *, final: bool = False) -> tuple[str, bool]:
        """The Markdown that is ready to print, and whether it goes on with the block that was printed last."""
        if not (self._pending or final):
            return "", False
        text = (self._rest + "".join(self._pending)).replace("\r\n", "\n")
        self._pending.clear()
        done, self._rest, cut = (text, "", False) if final else _split(text)
        continued = self._continued
        if done.strip() or final:
            self._continued = cut
        return done if done.strip() else "", continued


def _split(text: str) -> tuple[str, str, bool]:
    """The finished part, the rest, and whether a block was cut between them."""
    *lines, partial = text.split("\n")
    # What kind of block a line opens shows in its first few characters.
    tokens = _PARSER.parse(text if len(partial) > 200 else "\n".join(lines) + "\n")
    blocks = [token for token in tokens if token.level == 0 and token.map]

    def parts(at: int, reopen: list[str]) -> tuple[str, str]:
        return "\n".join(lines[:at]), "\n".join([*reopen, *lines[at:], partial])

    if blocks and blocks[-1].type in ("paragraph_open", "heading_open") and (blocks[-1].map or [0, 0])[1] < len(lines):
        return *parts(len(lines), []), False
    if len(blocks) > 1:
        return *parts(_line(blocks[-1]), []), False
    if len(text) < _LONG:
        return "", text, False
    kind, first = (blocks[0].type, _line(blocks[0])) if blocks else ("", 0)
    items = [token for token in tokens if token.type == "list_item_open" and token.level == 1]
    items = [item for item in items if _line(item) < len(lines)]
    if kind == "fence" and len(lines) > first + 2:
        filled = [at for at in range(first + 2, len(lines)) if lines[at].strip()]
        at = filled[-2] if len(filled) > 1 else 0  # the last line may be the closing fence
        done, rest = parts(at, [lines[first]])
        return (done + "\n", rest, True) if at else ("", text, False)
    if kind == "table_open":
        return (*parts(len(lines) - 1, lines[first : first + 2]), False) if len(lines) > 200 else ("", text, False)
    if len(items) > 1:
        at = _line(items[-1])
        if items[0].info:  # an author may number every item "1."
            lines[at] = re.sub(r"\d+", str(int(items[0].info) + len(items) - 1), lines[at], count=1)
        return *parts(at, []), True
    if kind == "fence" and len(partial) > 10 * _LONG:
        return text + "\n", lines[first] + "\n", True
    if kind in ("", "paragraph_open", "blockquote_open") or (kind != "fence" and len(text) > 10 * _LONG):
        at = text.rfind("\n") + 1 or text.rfind(". ") + 1 or text.rfind(" ") + 1 or len(text)
        return text[:at], text[at:], True
    return "", text, False


def _line(token: Token) -> int:
    return token.map[0] if token.map else 0

"""Bold, italics, code and links within a line of Markdown.

The line is styled as it was typed. All that is ever taken out is a pair of marks that stands clear of other words.
"""

import re
import unicodedata
from dataclasses import dataclass

from markdown_it import MarkdownIt
from rich.text import Text

# No rule that decodes: escapes, entities and addresses stay as they were typed.
_PARSER = MarkdownIt("zero").enable(["backticks", "emphasis"])
_LINK = re.compile(r"(?<![^\s(*])\[(?P<words>[^\[\]]+)\]\((?P<address>https?://[^\s()]+)\)")
_DEEPEST = 4  # pairs within pairs. More is no emphasis, and costs their number squared
_STYLES = {"em": "markdown.em", "strong": "markdown.strong", "code": "markdown.code"}


@dataclass(frozen=True)
class _Pair:
    """Two marks and what is between them: `line[start:end]`."""

    start: int
    end: int
    mark: str
    tag: str

    @property
    def inside(self) -> slice:
        return slice(self.start + len(self.mark), self.end - len(self.mark))

    @property
    def marks(self) -> list[int]:
        return [*range(self.start, self.inside.start), *range(self.inside.stop, self.end)]


def styled(line: str) -> Text:
    text = Text(line)
    pairs = _find_pairs(line)
    all_marks: set[int] = set()
    in_code: set[int] = set()
    for pair in pairs:
        all_marks.update(pair.marks)
        if pair.tag == "code":
            in_code.update(range(pair.start, pair.end))

    swaps: dict[int, str] = {}
    for pair in pairs:
        if _is_only_styling(pair, line, all_marks):
            text.stylize(_STYLES[pair.tag], pair.start, pair.end)
            swaps.update(dict.fromkeys(pair.marks, ""))
    for link in _LINK.finditer(line):
        if link.start() not in in_code and not _neighbour(line, link.start() - 1, -1, all_marks).isalnum():
            text.stylize("markdown.link", *link.span("words"))
            text.stylize("markdown.link_url", *link.span("address"))
            swaps[link.start()] = ""
            swaps[link.end("words")] = " "
    return _swapped(text, swaps)


def _find_pairs(line: str) -> list[_Pair]:
    """The parser gives no positions, so they are counted along its tokens."""
    if "*" not in line and "`" not in line and "_" not in line:
        return []
    pairs = []
    openings: list[int] = []
    at = 0
    for token in _PARSER.parseInline(line)[0].children or []:
        if token.type == "text":
            at += len(token.content)
        elif token.type == "code_inline":
            start = at
            # The content has lost a space at each end, if it had both.
            content_end = line.index(token.content, start + len(token.markup)) + len(token.content)
            at = line.index(token.markup, content_end) + len(token.markup)
            pairs.append(_Pair(start, at, token.markup, token.tag))
        elif token.nesting == 1:
            if len(openings) == _DEEPEST:
                return []
            openings.append(at)
            at += len(token.markup)
        else:
            at += len(token.markup)
            pairs.append(_Pair(openings.pop(), at, token.markup, token.tag))
    return pairs


def _is_only_styling(pair: _Pair, line: str, all_marks: set[int]) -> bool:
    """Whether the marks can go. In a sum, a name or a path they are a part of what is said."""
    before = _neighbour(line, pair.start - 1, -1, all_marks)
    after = _neighbour(line, pair.end, 1, all_marks)
    inside = line[pair.inside]
    if _is_in_a_word(before) or _is_in_a_word(after) or before == "\\":
        return False  # 2*3*4
    if pair.tag == "code":
        return True
    if before in ")]" or inside.endswith(("/", "\\")):
        return False  # (a)**2**(b), **/build/**
    if pair.mark.startswith("_"):
        return " " in inside and "_" not in inside  # not __init__
    if pair.mark == "**":
        return True
    if before in "/." or after == "/" or inside.startswith((".", "/")):
        return False  # src/*test*, *.tar.*
    if after == "." and line[pair.end + 1 : pair.end + 2].isalnum():
        return False  # *test*.py
    return any(char.isalpha() for char in inside)  # not 2 *3* 4


def _neighbour(line: str, at: int, step: int, all_marks: set[int]) -> str:
    """The nearest character that is no mark. A space stands for the line's end."""
    while at in all_marks:
        at += step
    if 0 <= at < len(line):
        return line[at]
    return " "


def _is_in_a_word(char: str) -> bool:
    # Chinese and Japanese put no spaces between their words.
    return char.isalnum() and unicodedata.east_asian_width(char) != "W"


def _swapped(text: Text, swaps: dict[int, str]) -> Text:
    """With the character at each of these positions replaced."""
    if not swaps:
        return text
    positions = sorted(swaps)
    first, *others = text.divide(positions)
    for position, part in zip(positions, others, strict=True):
        first.append(swaps[position])
        first.append_text(_without_first(part))
    return first


def _without_first(text: Text) -> Text:
    rest = Text(text.plain[1:])
    for span in text.spans:
        rest.stylize(span.style, max(span.start - 1, 0), span.end - 1)
    return rest

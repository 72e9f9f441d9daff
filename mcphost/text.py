"""Making text safe and helpful to show."""

import json
import re
import unicodedata
from collections.abc import Iterable

from mcphost.patterns import lazy_pattern

_UNUSUAL = lazy_pattern(r"[^\n\t\x20-\x7e]")
# Letters and marks that draw nothing, and so can hide data: fillers, the blank Braille cell, variation selectors.
_BLANK = lazy_pattern(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)
_JOINERS = "\u200c\u200d\ufe0e\ufe0f"


def visible(text: str, *, strict: bool = False) -> str:
    """Spell out the characters that would steer a terminal or hide from a reader.

    Emoji and several scripts need joiners, so those stay unless `strict`, as in a question.
    """

    def spell(match: re.Match[str]) -> str:
        char = match[0]
        if char in _JOINERS and not strict:
            return char
        if _is_hidden(char):
            return char.encode("unicode_escape").decode()
        return char

    if not strict:
        text = text.replace("\r\n", "\n")
    return _UNUSUAL.sub(spell, text)


def visible_json(text: str) -> str:
    """`visible` for JSON text. It spells with JSON's own escapes, so the value stays the same."""

    def spell(match: re.Match[str]) -> str:
        char = match[0]
        if char in _JOINERS or not _is_hidden(char):
            return char
        return json.dumps(char).strip('"')

    return _UNUSUAL.sub(spell, text)


def _is_hidden(char: str) -> bool:
    return unicodedata.category(char) in ("Cc", "Cf", "Cs", "Zl", "Zp") or bool(_BLANK.match(char))


def shorten(text: str, width: int) -> str:
    """`text` on one line of at most `width` characters."""
    start = text[: width * 8]  # the text may be huge
    line = " ".join(start.split())
    if len(line) <= width and len(start) == len(text):
        return line
    return line[: width - 1] + "…"


def unfenced(text: str) -> str:
    """Without the Markdown code fence around it, which comes along when text is copied. No line moves."""
    opening = re.match(r"\s*(```\w*)[ \t]*[\r\n]", text)
    if not (opening and text.rstrip().endswith("```")):
        return text
    return text[: opening.start(1)] + text[opening.end(1) :].rstrip().removesuffix("```")


def count(number: int, noun: str) -> str:
    if number == 1:
        return f"{number} {noun}"
    return f"{number:,} {noun}s"


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 90:
        return f"{seconds:.1f} s"
    if seconds < 90 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that names the nearest of `known`, or else lists them."""
    import difflib

    names = {name.lower(): name for name in known}
    near = difflib.get_close_matches(word.lower(), names, n=1)
    if not near:
        near = [name for name in names if word.lower() in name]
    if near:
        return f"Did you mean '{names[near[0]]}'?"
    if not names:
        return "There are none."
    shown = list(names.values())[:20]
    choices = ", ".join(shown)
    if len(names) > len(shown):
        return f"Choose from: {choices}, …"
    return f"Choose from: {choices}."


def dollars(amount: float) -> str:
    """To the cent from a dollar up. Below that with more places, so that no cost is rounded to nothing."""
    if amount >= 1 or amount == 0:
        return f"${amount:,.2f}"
    if amount < 0.000001:
        return "under $0.000001"
    places = 4
    if amount < 0.001:
        places = 6
    fraction = f"{amount:.{places}f}".rstrip("0")
    return "$" + fraction.ljust(len("0.00"), "0")

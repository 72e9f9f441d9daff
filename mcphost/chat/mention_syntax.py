"""Finding the `@names` in a text."""

import os
import re
from collections.abc import Collection

# Only at the start of a word, so that a@b.org stays text. Quotes hold a path with spaces.
_MENTION = re.compile(r'(?<!\S)(?P<escape>\\?)@(?:"(?P<quoted>[^"\n]+)"|(?P<bare>\S+))')
PUNCTUATION = ".,;:!?)'\""


def typed_names(text: str, pasted: Collection[str]) -> list[str]:
    names = []
    for mention in _MENTION.finditer(text):
        if not (mention["escape"] or _came_by_paste(mention[0], pasted)):
            names.append(mention["quoted"] or mention["bare"])
    return names


def file_named(mention: str) -> str | None:
    """The file that a mention means, which the punctuation of its sentence may follow."""
    for name in (mention, mention.rstrip(PUNCTUATION)):
        if os.path.isfile(os.path.expanduser(name)):
            return name
    return None


def find_mentions(text: str) -> list[str]:
    return [mention[0] for mention in _MENTION.finditer(text)]


def escape_pasted(text: str, pasted: Collection[str]) -> str:
    """For the history. Once recalled, a pasted mention would pass for a typed one."""

    def escape(mention: re.Match[str]) -> str:
        if not mention["escape"] and _came_by_paste(mention[0], pasted):
            return f"\\{mention[0]}"
        return mention[0]

    return _MENTION.sub(escape, text)


def unescape_typed(text: str, pasted: Collection[str]) -> str:
    def unescape(mention: re.Match[str]) -> str:
        if _came_by_paste(mention[0], pasted):
            return mention[0]
        return mention[0].removeprefix("\\")

    return _MENTION.sub(unescape, text)


def _came_by_paste(mention: str, pasted: Collection[str]) -> bool:
    """Also true where a few characters were typed or deleted at its end."""
    return any(mention.startswith(other) or other.startswith(mention) for other in pasted)

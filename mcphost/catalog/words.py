"""Text to the words that tool search compares."""

import re

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # Japanese, Chinese and Korean
_RUN = re.compile(rf"([{_UNSPACED}]+)|([^\W_{_UNSPACED}]+)")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_FILLER = re.compile("an?|and|any|are|as|at|be|by|for|from|i|in|into|is|it|me|my|of|on|or|that|the|this|to|with")


def words(text: str) -> list[str]:
    """Identifiers fall into their words. Scripts that have no spaces fall into overlapping pairs."""
    spaced = _HUMP.sub(" ", text).lower()
    found: list[str] = []
    for unspaced, word in _RUN.findall(spaced):
        if unspaced:
            found += _pairs(unspaced)
        elif not _FILLER.fullmatch(word):
            found.append(word)
    return found


def _pairs(characters: str) -> list[str]:
    if len(characters) == 1:
        return [characters]
    return [characters[start : start + 2] for start in range(len(characters) - 1)]

"""Finding credentials inside a text by their surroundings, such as `Password=…;` or `Bearer …`."""

import re

from mcphost.secrets.names import NAME_HINTS

_SIGN = re.compile(r"[:= /]|[\w.-]{15}")  # nothing in `patterns` matches without one
# On a short text one search for all the patterns is quicker than one for each. On a long text it is slower.
_SHORT_TEXT = 4000  # enough for a long PATH, which every call looks through
_ANY_START = re.compile("|".join([*NAME_HINTS, r"://\S*@|--|bearer|basic|hooks|sk[-_]|gh._|_pat_|xox|eyj| -[a-z]"]))


def may_hold_credentials(text: str) -> bool:
    """A quick look, which rules out most keys and values."""
    if not _SIGN.search(text):
        return False
    return len(text) >= _SHORT_TEXT or _ANY_START.search(_lowered(text)) is not None


def find_credentials(text: str, *, prose: bool) -> list[tuple[int, int]]:
    """Where they are, in order and without overlaps. In `prose`, "password: too short" holds none."""
    if not may_hold_credentials(text):
        return []

    from mcphost.secrets import patterns  # compiling them takes 5 ms, and most commands never get this far

    return patterns.search(text, _lowered(text), prose=prose)


def _lowered(text: str) -> str:
    return text.replace("İ", "i").lower()  # the one letter that lowercases to two, which would shift the places

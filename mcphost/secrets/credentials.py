"""Finding credentials inside a text by their surroundings, such as `Password=…;` or `Bearer …`."""

import re

from mcphost.secrets.names import NAME_HINTS

_SIGN = re.compile(r"[:= /]|[\w.-]{15}")  # nothing in `patterns` matches without one
# On a short text one search for all the patterns is quicker than one for each. On a long text it is slower.
_SHORT_TEXT = 4000  # enough for a long PATH, which every call looks through
_ANY_START = re.compile("|".join([*NAME_HINTS, "://|--|bearer|basic|hooks|sk[-_]|gh._|_pat_|xox|eyj| -[a-z]"]))


def find_credentials(text: str, *, prose: bool) -> list[tuple[int, int]]:
    """Where they are, in order and without overlaps. In `prose`, "password: too short" holds none."""
    if not _SIGN.search(text):  # most keys and values, which so cost one search
        return []
    lowered = text.replace("İ", "i").lower()  # the one letter that lowercases to two, which would shift the places
    if len(text) < _SHORT_TEXT and not _ANY_START.search(lowered):
        return []

    from mcphost.secrets import patterns  # compiling them takes 5 ms, and most commands never get this far

    return patterns.search(text, lowered, prose=prose)

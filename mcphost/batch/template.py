"""A text with {fields}, which each row fills in."""

import re

from mcphost.batch.formats import Entry
from mcphost.batch.tables import fold
from mcphost.text import suggest

_FIELD = re.compile(r"\{\{|\}\}|\{ *([^{}\"\n:]*[^{}\"\s:]) *\}")


class Template:
    """`flag` is its name in messages. One that `is_saved` is a profile's."""

    def __init__(self, text: str, flag: str, *, is_saved: bool = False) -> None:
        self.fields = [match[1] for match in _FIELD.finditer(text) if match[1]]
        self.flag = flag
        self.is_saved = is_saved
        self._text = text

    @property
    def start(self) -> str:
        """What comes before the first field."""
        marked = _FIELD.sub(lambda match: _brace(match) or "\0", self._text)
        return marked.partition("\0")[0]

    def fill(self, entry: Entry) -> str:
        """Raises ValueError for a field that the row lacks."""
        return _FIELD.sub(lambda match: _brace(match) or self._value(match[1], entry), self._text)

    def is_blank_for(self, entry: Entry) -> bool:
        """Whether it has fields, and the row leaves them all empty."""
        return bool(self.fields) and not any(self._value(name, entry).strip() for name in self.fields)

    def missing(self, name: str, columns: list[str]) -> str:
        return f"the field '{name}' of {self.flag} is missing. {suggest(name, columns)}"

    def _value(self, name: str, entry: Entry) -> str:
        if name in entry.values:
            return entry.values[name]
        if fold(name) in map(fold, entry.values):
            return entry.value(fold(name))
        raise ValueError(self.missing(name, list(entry.values)))


def _brace(match: re.Match[str]) -> str:
    """The brace that a doubled one stands for. Nothing for a field."""
    if match[1]:
        return ""
    return match[0][0]

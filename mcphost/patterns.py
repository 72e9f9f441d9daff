"""Regular expressions for modules that every command loads, and that use few of theirs in any one run."""

import re
from typing import Any, cast


class _Lazy:
    def __init__(self, pattern: str, flags: int) -> None:
        self._source = (pattern, flags)

    def __getattr__(self, name: str) -> Any:
        value = getattr(re.compile(*self._source), name)
        setattr(self, name, value)  # from now on it is found without this method
        return value


def lazy_pattern(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """As `re.compile`, but that happens when one of its methods is first used."""
    return cast("re.Pattern[str]", _Lazy(pattern, flags))

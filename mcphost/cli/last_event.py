"""Ctrl-C ends a call or a question with no return value. Its last event still tells a script how far it got."""

from typing import Generic, TypeVar

from mcphost.events import Event

_Wanted = TypeVar("_Wanted")


class LastEvent(Generic[_Wanted]):
    """A listener that keeps the latest event of one type."""

    def __init__(self, wanted: type[_Wanted]) -> None:
        self._wanted = wanted
        self.event: _Wanted | None = None

    def __call__(self, event: Event) -> None:
        if isinstance(event, self._wanted):
            self.event = event

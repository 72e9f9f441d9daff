"""Telling which tool the model is calling, while it is still writing the call."""

from collections.abc import Hashable

from mcphost.events import CallDrafted, Emit

_LONGEST_OPENING = 200


class DraftWatch:
    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._drafts: dict[Hashable, CallDrafted] = {}

    def saw(self, call: Hashable, name: str = "", more_arguments: str = "") -> None:
        """`call` is anything that tells the calls of one reply apart."""
        old = self._drafts.get(call, CallDrafted("", ""))
        opening = (old.opening + more_arguments)[:_LONGEST_OPENING]
        new = CallDrafted(name or old.name, opening)
        self._drafts[call] = new
        if new != old:
            self._emit(new)

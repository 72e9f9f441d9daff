"""Noticing that a script's interpreter has died. Monty itself finds out only when it next has something to send."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from mcphost.platform.children import has_exited

_SECONDS_BETWEEN_CHECKS = 0.05


class Pulse:
    """Calls `on_death` once, if the process dies while it is watched."""

    def __init__(self, on_death: Callable[[], None]) -> None:
        self._on_death = on_death
        self._pid: int | None = None

    @contextmanager
    def watching(self, pid: int | None) -> Iterator[None]:
        self._pid = pid
        checking = asyncio.create_task(self._keep_checking())
        try:
            yield
        finally:
            self._pid = None
            checking.cancel()

    def check(self) -> None:
        if self._pid is None or not has_exited(self._pid):
            return
        self._pid = None
        self._on_death()

    async def _keep_checking(self) -> None:
        while self._pid is not None:
            await asyncio.sleep(_SECONDS_BETWEEN_CHECKS)
            self.check()

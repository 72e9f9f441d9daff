"""What a signal does to a command."""

import asyncio
import os
import signal
import threading
import time
from functools import partial
from typing import Any

from mcphost import platform

_LAST_CHANCE = 10.0
_ECHO = 0.1  # `timeout` and launchers pass a signal on, so that it arrives twice within this many seconds


class Signals:
    """The first signal cancels the command, which then stops its servers in order. Only a second Ctrl-C kills them."""

    def __init__(self, task: asyncio.Task[Any]) -> None:
        self._task = task
        self._first: int | None = None
        self._first_ctrl_c: float | None = None

    @property
    def exit_code(self) -> int:
        return 128 + (self._first or signal.SIGINT)

    def listen(self) -> None:
        for number in platform.STOP_SIGNALS:
            platform.on_signal(number, partial(self._receive, number))

    def _receive(self, number: int) -> None:
        if number == signal.SIGINT:
            self._count_ctrl_c()
        if self._first:
            return
        self._first = number
        self._task.get_loop().call_soon_threadsafe(self._task.cancel)
        # The loop may be blocked on a pipe that nobody reads. The watchdogs then stop the servers.
        threading.Timer(_LAST_CHANCE, os._exit, [self.exit_code]).start()

    def _count_ctrl_c(self) -> None:
        now = time.monotonic()
        if self._first_ctrl_c is None:
            self._first_ctrl_c = now
        elif now - self._first_ctrl_c > _ECHO:
            platform.kill_all_groups()
            os._exit(self.exit_code)

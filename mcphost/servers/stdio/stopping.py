"""A server that is still saving its work holds a lock, so that its next run starts from what it saved."""

import asyncio
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING

from mcphost import platform
from mcphost.files import data_folder

if TYPE_CHECKING:  # every command loads this module, also those that read no config
    from mcphost.config.launch import Launch

_LONGEST_STOP = 2 * platform.STOP_GRACE + 1

may_leave_early: ContextVar[bool] = ContextVar("may_leave_early", default=False)
"""Set by a process that ends without closing its event loop, which would kill a server that is still stopping."""


def stop_lock(launch: "Launch") -> Path:
    return data_folder("stopping") / f"{launch.fingerprint[:32]}.lock"


async def wait_until_stopped(lock: Path) -> None:
    loop = asyncio.get_running_loop()
    deadline = loop.time() + _LONGEST_STOP
    while platform.is_locked(lock) and loop.time() < deadline:
        await asyncio.sleep(0.01)

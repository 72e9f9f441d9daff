"""Blocking work, kept off the event loop."""

import asyncio
import importlib
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")
_importing = threading.Lock()  # the SDKs share circular imports, which two threads could leave half done
_imported: set[str] = set()


async def in_thread(work: Callable[[], T]) -> T:
    """Like `asyncio.to_thread`, but a read that never returns cannot keep the process alive."""
    future: Future[T] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except Exception as error:  # noqa: BLE001 - raised again in the task that waits
                future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)


async def preload(module: str) -> None:
    """Import a slow module while servers start and the prompt takes input."""

    def load() -> None:
        with _importing:
            importlib.import_module(module)
        _imported.add(module)

    if module not in _imported:
        await in_thread(load)

"""Blocking work, kept off the event loop."""

import asyncio
import importlib
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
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


@contextmanager
def _deferred_validators() -> Iterator[None]:
    """The MCP SDK defines hundreds of models, and a command uses a few. Building each on first use saves 0.15 s."""
    from pydantic import BaseModel

    before = BaseModel.model_config
    BaseModel.model_config = before | {"defer_build": True}
    try:
        yield
    finally:
        BaseModel.model_config = before


async def preload(module: str) -> None:
    """Import a slow module while servers start and the prompt takes input."""

    def load() -> None:
        with _importing, _deferred_validators():
            importlib.import_module(module)
        _imported.add(module)

    if module not in _imported:
        await in_thread(load)

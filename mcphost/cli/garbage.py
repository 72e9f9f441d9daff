"""Collecting garbage by the clock. Python counts objects, and a few of a batch's may hold many megabytes."""

import asyncio
import gc
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

_SHORTEST_PAUSE = 0.1  # seconds
_PAUSE_PER_COLLECTION = 30  # times as long as it took


@contextmanager
def collected_often() -> Iterator[None]:
    collector = asyncio.create_task(_keep_collecting())
    try:
        yield
    finally:
        collector.cancel()


async def _keep_collecting() -> None:
    modules = 0
    while True:
        if len(sys.modules) != modules:  # what they define stays for good, and need not be gone through each time
            modules = len(sys.modules)
            gc.freeze()
        began = time.thread_time()
        gc.collect()
        await asyncio.sleep(max(_PAUSE_PER_COLLECTION * (time.thread_time() - began), _SHORTEST_PAUSE))

"""A turn as a stream of its events."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Coroutine

from mcphost.answers import Answer
from mcphost.events import Event, Events


async def stream_turn(
    source: Events, run: Callable[[], Coroutine[None, None, Answer]]
) -> AsyncGenerator[Event | Answer, None]:
    """The last item is the answer. Closing the stream early stops the turn."""
    events: asyncio.Queue[Event | None] = asyncio.Queue()
    with source.subscribe(events.put_nowait):
        turn = asyncio.create_task(run())
        turn.add_done_callback(lambda _: events.put_nowait(None))
        try:
            while True:
                event = await events.get()
                if event is None:
                    break
                yield event
            yield turn.result()
        finally:
            turn.cancel()
            await asyncio.wait([turn])

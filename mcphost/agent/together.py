"""Waiting for several calls at once."""

import asyncio
from collections.abc import Awaitable, Iterable


async def run_each_to_its_end(work: Iterable[Awaitable[None]]) -> None:
    """Only then is the first error raised, so that no call is left under way with nobody to record its result."""
    outcomes = await asyncio.gather(*work, return_exceptions=True)
    for outcome in outcomes:
        if isinstance(outcome, BaseException):
            raise outcome

"""Lending the terminal to another program, such as a password manager that asks to be unlocked."""

import asyncio
import termios
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, contextmanager, suppress
from typing import Any
from weakref import WeakKeyDictionary

StepAside = Callable[[bool], AbstractAsyncContextManager[None]]
"""It is told whether the person has just asked for the other program, and so is not typing anything else."""

_STANDARD_ERROR = 2
_users: list[StepAside] = []
_turns: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Lock] = WeakKeyDictionary()


def turn() -> asyncio.Lock:
    """Held by whoever is asking the person something, so that no answer goes to the wrong question."""
    return _turns.setdefault(asyncio.get_running_loop(), asyncio.Lock())


@contextmanager
def using(step_aside: StepAside) -> Iterator[None]:
    """For whatever keeps drawing or reading keys. It must do neither inside `step_aside`."""
    _users.append(step_aside)
    try:
        yield
    finally:
        _users.remove(step_aside)


@asynccontextmanager
async def borrowed(terminal: int = _STANDARD_ERROR, *, just_asked_for: bool = False) -> AsyncIterator[None]:
    """The terminal, with nobody else drawing on it or reading keys from it."""
    async with turn(), AsyncExitStack() as stack:
        for step_aside in tuple(_users):
            await stack.enter_async_context(step_aside(just_asked_for))
        with suppress(termios.error):  # the terminal has hung up
            stack.callback(_restore, terminal, termios.tcgetattr(terminal))
        yield


def _restore(terminal: int, modes: list[Any]) -> None:
    """A program that is ended at its question leaves the echo off, and perhaps half a password to be read."""
    with suppress(termios.error):
        if termios.tcgetattr(terminal) != modes:
            termios.tcsetattr(terminal, termios.TCSAFLUSH, modes)

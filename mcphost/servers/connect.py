"""Opening a direct connection: which era and which transport to try, and for how long."""

import asyncio
from typing import TYPE_CHECKING

from mcphost.config.launch import Launch
from mcphost.errors import UnavailableError
from mcphost.servers.connection import Hooks, RefusedError
from mcphost.servers.stdio.child import Child
from mcphost.servers.stdio.stopping import stop_lock, wait_until_stopped
from mcphost.threads import preload

if TYPE_CHECKING:
    from mcphost.servers.direct import Direct


async def connect(launch: Launch, hooks: Hooks, *, legacy: bool, in_process: object = None) -> "Direct":
    """`legacy` is the era that the server had last time. Raises UnavailableError."""
    settings = launch.settings
    # Some legacy servers die from the discovery probe, and a server once legacy may have been upgraded.
    attempts = [] if settings.type == "sse" else [(legacy, False), (not legacy, False)]
    if settings.url and settings.type != "http":
        attempts.append((True, True))
    deadline = asyncio.get_running_loop().time() + settings.startup_timeout
    refusals: dict[bool, RefusedError] = {}
    for old_era, sse in attempts:
        try:
            return await _attempt(launch, hooks, None if hooks.browse else deadline, old_era, sse, in_process)
        except RefusedError as error:
            refusals.setdefault(sse, error)
    if len(refusals) == 1:
        raise UnavailableError(str(*refusals.values()))
    raise UnavailableError(f"As Streamable HTTP: {refusals[False]}\nAs legacy SSE: {refusals[True]}")


async def wait_for_last_run(launch: Launch) -> None:
    """An earlier run of this server may still be saving its work."""
    if not launch.settings.command:
        return
    await wait_until_stopped(stop_lock(launch))


def too_slow(launch: Launch) -> str:
    seconds = launch.settings.startup_timeout
    hung = f" If it hangs, run `mcphost stop {launch.name}`." if launch.settings.keep_alive else ""
    late = f"Server '{launch.name}' was not ready within {seconds:g} s."
    return f"{late} If it needs longer, raise its startup_timeout.{hung}"


async def _attempt(
    launch: Launch, hooks: Hooks, deadline: float | None, legacy: bool, sse: bool, in_process: object
) -> "Direct":
    child = None
    if launch.settings.command:
        child = await Child.spawn(launch)
    module = "mcphost.servers.direct"
    if launch.settings.url:
        module = "mcphost.servers.http.remote"
    session: Direct | None = None
    try:
        await preload(module)
        session = _session(launch, hooks, child, sse, in_process)
        async with asyncio.timeout_at(deadline):
            await session.connect(legacy=legacy)
    except BaseException as error:
        if child:
            child.give_up()
        no_further_attempt = not isinstance(error, RefusedError)
        if session:
            await session.close(unchanged=no_further_attempt)
        elif child:
            await child.stop(hurry=no_further_attempt)
        if not isinstance(error, TimeoutError):
            raise
        message = too_slow(launch)
        if child:
            message += child.log.last_words()
        raise UnavailableError(message) from None
    return session


def _session(launch: Launch, hooks: Hooks, child: Child | None, sse: bool, in_process: object) -> "Direct":
    from mcphost.servers.direct import InProcess, Local

    if launch.settings.url:
        from mcphost.servers.http.remote import Remote

        return Remote(launch, hooks, sse=sse)
    return Local(launch, hooks, child) if child else InProcess(launch, hooks, in_process)

"""Opening a direct connection: which era and which transport to try, and for how long."""

import asyncio
from typing import TYPE_CHECKING, NamedTuple

from mcphost.config.launch import Launch, with_secrets
from mcphost.config.settings import ServerSettings
from mcphost.errors import UnavailableError
from mcphost.servers.connection import Callbacks, RefusedError
from mcphost.servers.stdio.stopping import stop_lock, wait_until_stopped
from mcphost.threads import preload

if TYPE_CHECKING:
    from mcphost.servers.direct import DirectConnection
    from mcphost.servers.stdio.child import Child


class _Attempt(NamedTuple):
    legacy: bool
    sse: bool = False


async def connect(
    launch: Launch, callbacks: Callbacks, *, legacy: bool, in_process: object = None
) -> "DirectConnection":
    """`legacy` is the era that the server had last time. Raises UnavailableError."""
    await prepare_sandbox(launch)
    launch = await with_secrets(launch)
    deadline = None
    if not callbacks.browse:  # a login takes as long as the user needs
        deadline = asyncio.get_running_loop().time() + launch.settings.startup_timeout
    refusal = None
    sse_refusal = None
    for attempt in _attempts(launch.settings, legacy):
        try:
            return await _open(launch, callbacks, attempt, deadline, in_process)
        except RefusedError as error:
            if attempt.sse:
                sse_refusal = error
            elif not refusal:
                refusal = error
    if refusal and sse_refusal:
        raise UnavailableError(f"As Streamable HTTP: {refusal}\nAs legacy SSE: {sse_refusal}")
    raise UnavailableError(str(refusal or sse_refusal))


async def prepare_sandbox(launch: Launch) -> None:
    """It may have a package to install, which has a time limit of its own."""
    if not launch.sandbox:
        return
    from mcphost.servers.sandbox.starting import prepare

    await prepare(launch, launch.sandbox)


async def wait_for_last_run(launch: Launch) -> None:
    """An earlier run of this server may still be saving its work."""
    if not launch.settings.command:
        return
    await wait_until_stopped(stop_lock(launch))


async def preload_sdk(settings: ServerSettings) -> None:
    if settings.url:
        await preload("mcphost.servers.http.remote")
    else:
        await preload("mcphost.servers.direct")


def too_slow(launch: Launch) -> str:
    seconds = launch.settings.startup_timeout
    message = f"Server '{launch.name}' was not ready within {seconds:g} s."
    message += " If it needs longer, raise its startup_timeout."
    if launch.settings.keep_alive:
        message += f" If it hangs, run `mcphost stop {launch.name}`."
    return message


def _attempts(settings: ServerSettings, legacy: bool) -> list[_Attempt]:
    attempts = []
    if settings.type != "sse":
        # Some legacy servers die from the discovery probe, and a server once legacy may have been upgraded.
        attempts.append(_Attempt(legacy=legacy))
        attempts.append(_Attempt(legacy=not legacy))
    if settings.url and settings.type != "http":
        attempts.append(_Attempt(legacy=True, sse=True))
    return attempts


async def _open(
    launch: Launch, callbacks: Callbacks, attempt: _Attempt, deadline: float | None, in_process: object
) -> "DirectConnection":
    child = None
    if launch.settings.command:
        from mcphost.servers.stdio.child import Child

        child = await Child.spawn(launch)
    connection = None
    try:
        await preload_sdk(launch.settings)
        connection = _new_connection(launch, callbacks, attempt, child, in_process)
        async with asyncio.timeout_at(deadline):
            await connection.connect(legacy=attempt.legacy)
    except BaseException as error:
        await _abandon(connection, child, hurry=not isinstance(error, RefusedError))
        if not isinstance(error, TimeoutError):
            raise
        message = too_slow(launch)
        if child:
            message += child.log.stderr_tail()
        raise UnavailableError(message) from None
    return connection


def _new_connection(
    launch: Launch, callbacks: Callbacks, attempt: _Attempt, child: "Child | None", in_process: object
) -> "DirectConnection":
    from mcphost.servers.direct import InProcessConnection, StdioConnection

    if launch.settings.url:
        from mcphost.servers.http.remote import HttpConnection

        return HttpConnection(launch, callbacks, sse=attempt.sse)
    if child:
        return StdioConnection(launch, callbacks, child)
    return InProcessConnection(launch, callbacks, in_process)


async def _abandon(connection: "DirectConnection | None", child: "Child | None", *, hurry: bool) -> None:
    """Only `hurry` if no further attempt follows, since that would run beside a server that is still stopping."""
    if child:
        child.give_up()
    if connection:
        await connection.close(unchanged=hurry)
    elif child:
        await child.stop(hurry=hurry)

"""Installing what `npx` or `uvx` would fetch, in a sandbox that has the network and nothing of the server's.

The server then gets the result read-only. Each install starts from an empty folder and an empty home, so nothing
that a server has written can ever run with the network.
"""

import asyncio
import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from mcphost import platform
from mcphost.config.launch import Launch
from mcphost.config.settings import Confinement
from mcphost.data import digest
from mcphost.errors import ConfigError, UnavailableError
from mcphost.files import write_atomically
from mcphost.platform import bubblewrap
from mcphost.platform.bubblewrap import Mount
from mcphost.servers.sandbox import places, variables
from mcphost.servers.sandbox.child import ConfinedChild
from mcphost.servers.sandbox.managers import PACKAGES, Manager, Npm, Uv
from mcphost.servers.sandbox.packages import Request, request_of
from mcphost.servers.sandbox.program import Program
from mcphost.servers.sandbox.view import View
from mcphost.servers.stdio.child import find_command

_STARTS_PER_INSTALL = 5  # how many times `startup_timeout` an install may take


async def install(launch: Launch, sandbox: Confinement) -> None:
    request = request_of(launch.settings)
    if not request or _projects_own_program(launch, request):
        return
    manager = _manager(launch, sandbox, request)
    record = _record(manager)
    async with platform.locked(manager.folder.with_suffix(".lock")):
        if record.exists() and manager.folder.exists():
            return
        record.unlink(missing_ok=True)
        shutil.rmtree(manager.folder, ignore_errors=True)
        manager.folder.mkdir()
        program = await _install_in_time(manager)
        write_atomically(record, program)


def use_installed(
    launch: Launch, sandbox: Confinement, env: dict[str, str], view: View, program: Program
) -> tuple[list[str], dict[str, str]]:
    """The command and the variables to start the server with."""
    request = request_of(launch.settings)
    if not request:
        return [find_command(launch), *launch.settings.args], env
    manager = _manager(launch, sandbox, request)
    path = _projects_own_program(launch, request)
    if not path:
        path = _record(manager).read_text()
        view.add(Mount("read", PACKAGES, str(manager.folder)))
        manager.show_interpreter(program)
    kept = {name: value for name, value in env.items() if not manager.is_setting(name)}
    kept["PATH"] = f"{os.path.dirname(path)}:{env['PATH']}"
    return [path, *request.args], kept


def _manager(launch: Launch, sandbox: Confinement, request: Request) -> Manager:
    name = digest(request.manager, request.packages, request.options, request.program)[:16]
    folder = places.private_folder(launch, sandbox, "packages") / name
    if request.manager == "npm":
        return Npm(launch, sandbox, request, folder)
    return Uv(launch, sandbox, request, folder)


def _record(manager: Manager) -> Path:
    """It names the program, and is written last."""
    return manager.folder.with_suffix(".installed")


def _projects_own_program(launch: Launch, request: Request) -> str | None:
    """npx runs a project's own copy, where there is one."""
    if request.manager != "npm" or request.program:
        return None
    start = Path(launch.folder)
    for folder in (start, *start.parents):
        path = folder / "node_modules/.bin" / request.packages[0]
        if os.path.isfile(path):
            return str(path)
    return None


async def _install_in_time(manager: Manager) -> str:
    seconds = _STARTS_PER_INSTALL * manager.launch.settings.startup_timeout

    async def run(command: list[str], with_settings: bool) -> str:
        with TemporaryDirectory(dir=manager.folder.parent, ignore_cleanup_errors=True) as home:
            return await _run(manager, command, home, with_settings=with_settings)

    try:
        async with asyncio.timeout(seconds):
            return await manager.install(run)
    except TimeoutError:
        slow = f"{' '.join(manager.request.packages)} was not installed within {seconds:g} s"
        raise ConfigError(f"{slow}. Check the network, or raise its startup_timeout") from None


async def _run(manager: Manager, command: list[str], home: str, *, with_settings: bool) -> str:
    launch = manager.launch
    env = variables.basic(launch, network=True)
    view = View()
    view.show_system(network=True)
    view.show_extras(variables.certificate_paths(env, manager.sandbox))
    view.add(Mount("write", variables.HOME, home))
    view.add(Mount("write", PACKAGES, str(manager.folder)))
    program = Program(view, env["PATH"], "/")
    program.show(command[0])
    if with_settings:
        manager.give_settings(view, env, program)
    view.hide(places.hidden(manager.sandbox))

    child = ConfinedChild(launch, view)
    await child.confine(command, env, variables.HOME, network=True)
    output: list[bytearray] = []
    try:
        child.read_lines(output.extend)
        ending = await asyncio.shield(child.ended)
    finally:
        await child.stop()
    if child.status != 0:
        raise UnavailableError(_failure(manager, ending, child.log.stderr_tail()))
    return b"\n".join(output).decode(errors="replace")


def _failure(manager: Manager, ending: str, last_lines: str) -> str:
    cannot_start = f"Server '{manager.launch.name}' cannot start"
    problem = bubblewrap.why_unavailable()
    if problem:
        return f"{cannot_start}. {problem}"
    installer = manager.request.manager
    return f"{cannot_start}: {installer} {ending} while installing it. Check its `args` and the network.{last_lines}"

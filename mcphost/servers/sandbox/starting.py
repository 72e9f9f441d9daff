"""Starting a server in its sandbox, or not at all."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from mcphost.config.folder import possible_paths
from mcphost.config.launch import Launch
from mcphost.config.settings import Confinement
from mcphost.errors import ConfigError, UnavailableError
from mcphost.platform.bubblewrap import Mount
from mcphost.platform.watchdog import remove_placeholders
from mcphost.servers.sandbox import git, places, project, variables
from mcphost.servers.sandbox.child import ConfinedChild, find_bubblewrap
from mcphost.servers.sandbox.gateway import PYTHON, Gateway
from mcphost.servers.sandbox.program import Program
from mcphost.servers.sandbox.view import View
from mcphost.servers.stdio.child import find_command

_RUNNERS = ("npx", "npm", "uvx", "uv")


async def prepare(launch: Launch, sandbox: Confinement) -> None:
    """Install the package that the command would fetch, unless that has been done. Raises UnavailableError."""
    find_bubblewrap(launch)
    if not _may_fetch_a_package(launch):
        return
    from mcphost.servers.sandbox.installing import install

    with _explaining(launch):
        await install(launch, sandbox)


async def spawn(launch: Launch, sandbox: Confinement) -> ConfinedChild:
    """After `prepare`. Raises UnavailableError."""
    reach = sandbox.reach
    has_network = reach.network is True
    env = variables.for_server(launch, network=has_network)
    command = [find_command(launch), *launch.settings.args]
    with _explaining(launch), ExitStack() as undo:
        git_settings = await git.read_settings(launch, sandbox)  # first, so that no wait follows the checks of links
        view = View()
        undo.callback(remove_placeholders, view.placeholders)
        view.name(reach.read, reach.write)
        places.require_no_link_of_others(sandbox)
        view.show_system(network=has_network)
        view.add(Mount("write", variables.HOME, str(places.private_folder(launch, sandbox, "home"))))
        program = Program(view, env["PATH"], launch.folder)
        if _may_fetch_a_package(launch):
            from mcphost.servers.sandbox.installing import use_installed

            command, env = use_installed(launch, sandbox, env, view, program)
        program.show_command(command)
        _find_users_python_packages(command[0], env)
        if reach.network:
            view.show_extras(variables.certificate_paths(env, sandbox))

        gateway = None
        if reach.network and isinstance(reach.network, list):
            gateway = Gateway(reach.network)
            undo.callback(gateway.close)
            env = gateway.pointing_here(env)
            program.show(PYTHON)

        if git_settings is not None:
            git.show_settings(git_settings, launch, sandbox, view, env)
        readable = [file for file in sandbox.config_files if project.may_be_read(file)]
        view.hide(places.hidden(sandbox, readable))
        view.freeze([*readable, *places.read_only(sandbox)])
        view.keep_links(possible_paths(launch.settings.args))
        child = ConfinedChild(launch, view, gateway)
        await child.confine(command, env, view.enter(launch.folder), network=has_network)
        undo.pop_all()
    return child


def _may_fetch_a_package(launch: Launch) -> bool:
    return os.path.basename(launch.settings.command or "") in _RUNNERS


def _find_users_python_packages(program: str, env: dict[str, str]) -> None:
    """Python looks for what `pip install --user` installed under HOME, which is another folder inside."""
    base = os.path.expanduser("~/.local")
    if os.path.dirname(program) == f"{base}/bin":
        env.setdefault("PYTHONUSERBASE", base)


@contextmanager
def _explaining(launch: Launch) -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        raise UnavailableError(f"Server '{launch.name}' cannot start: {error}.") from error
    except (OSError, ValueError) as error:
        problem = f"its sandbox cannot be made ({error}). Check its `command` and its `sandbox`"
        raise UnavailableError(f"Server '{launch.name}' cannot start: {problem}.") from error

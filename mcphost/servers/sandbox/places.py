"""The folders that mcphost keeps for a sandbox, the places that it hides, and those that its server could change."""

import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from mcphost import platform
from mcphost.config.launch import Launch
from mcphost.config.sandbox import is_inside_any
from mcphost.config.settings import Confinement
from mcphost.errors import UnavailableError
from mcphost.files import data_folder, user_config
from mcphost.servers.sandbox.view import route


def private_folder(launch: Launch, sandbox: Confinement, name: str) -> Path:
    server = quote(launch.name, safe="")[:100]
    return data_folder("sandboxes", f"{server}-{sandbox.owner}", name)


def hidden(sandbox: Confinement, readable: Collection[str] = ()) -> list[str]:
    """`readable` are the config files that need not be."""
    own = [data_folder(), user_config().parent]
    with suppress(UnavailableError):  # then no keeper can listen there
        own.append(platform.socket_folder())
    files = [file for file in sandbox.config_files if file not in readable]
    places = [*map(str, own), *files, *sandbox.denied_places]
    if sandbox.env_file and may_be_changed(sandbox.env_file, sandbox):  # its variables steer the next sandbox
        places.append(sandbox.env_file)
    return places


def may_be_changed(path: str, sandbox: Confinement) -> bool:
    """Whether the server could write this file, or a link on the way to it."""
    real, links = route(path)
    return _any_is_writable([real, *links], sandbox)


def may_be_redirected(path: str, sandbox: Confinement) -> bool:
    return _any_is_writable(route(path).links, sandbox)


def _any_is_writable(paths: Iterable[str], sandbox: Confinement) -> bool:
    folders = [os.path.realpath(folder) for folder in sandbox.reach.write]
    return any(is_inside_any(path, folders) for path in paths)

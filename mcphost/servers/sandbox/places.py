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
from mcphost.errors import ConfigError, UnavailableError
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
    env_files = [file for file in _env_files(sandbox) if not _may_read_env_file(file, sandbox)]
    return [*map(str, own), *files, *env_files, *sandbox.denied_places]


def read_only(sandbox: Confinement) -> list[str]:
    """The files that steer a later start of any server, and that are not hidden."""
    env_files = [file for file in _env_files(sandbox) if _may_read_env_file(file, sandbox)]
    return [*env_files, *sandbox.read_only_files]


def _env_files(sandbox: Confinement) -> list[str]:
    if sandbox.env_file and sandbox.env_file not in sandbox.env_files:  # its entry is in no file yet
        return [sandbox.env_file, *sandbox.env_files]
    return sandbox.env_files


def _may_read_env_file(file: str, sandbox: Confinement) -> bool:
    real = os.path.realpath(file)
    if real in map(os.path.realpath, sandbox.reach.read):
        return True
    is_its_own = sandbox.env_file is not None and real == os.path.realpath(sandbox.env_file)
    return is_its_own and not may_be_changed(file, sandbox)


def require_no_link_of_others(sandbox: Confinement) -> None:
    """Another sandboxed server could point such a link at any of the user's files."""
    folders = [os.path.realpath(folder) for folder in sandbox.written_by_others]
    for path in [*sandbox.reach.read, *sandbox.reach.write]:
        if any(is_inside_any(link, folders) for link in route(path).links):
            raise ConfigError(f"{path} is reached by a link that another server could change. Name where it leads")


def may_be_changed(path: str, sandbox: Confinement) -> bool:
    """Whether the server could write this file, or a link on the way to it."""
    real, links = route(path)
    return _any_is_writable([real, *links], sandbox)


def may_be_redirected(path: str, sandbox: Confinement) -> bool:
    return _any_is_writable(route(path).links, sandbox)


def _any_is_writable(paths: Iterable[str], sandbox: Confinement) -> bool:
    folders = [os.path.realpath(folder) for folder in sandbox.reach.write]
    return any(is_inside_any(path, folders) for path in paths)

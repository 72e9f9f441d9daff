"""A project's `mcphost.toml`, which Git must be able to read like the project's other files."""

import os
from pathlib import Path

from mcphost.config.file import PROJECT_FILE, ConfigFile
from mcphost.config.harmless import mask_command_strictly, mask_url, mask_value
from mcphost.config.settings import ServerSettings
from mcphost.errors import McphostError
from mcphost.secrets import redact


def may_be_read(path: str) -> bool:
    """Whether this is a project's file that holds no secret, or one that does not exist.

    A server may create one, as a checkout does. It then only restricts, until the user has read and trusted it.
    """
    if os.path.basename(path) != PROJECT_FILE or os.path.realpath(path) != path:
        return False
    if not os.path.exists(path):
        return True
    if not os.path.isfile(path):
        return False
    try:
        file = ConfigFile(Path(path))
    except McphostError:
        return False
    if file.settings.providers or redact(file.text) != file.text:
        return False
    return all(map(_is_harmless, file.settings.servers.values()))


def _is_harmless(server: ServerSettings) -> bool:
    for name, value in [*server.env.items(), *server.headers.items()]:
        if not isinstance(value, str) or mask_value(name, value) != value:
            return False
    if server.url:
        return mask_url(server.url) == server.url and not server.oauth
    command = server.command or ""
    return mask_command_strictly(command, server.args) == [command, *server.args]

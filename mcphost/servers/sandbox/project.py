"""A project's `mcphost.toml`, which Git must be able to read like the project's other files."""

import os
from pathlib import Path

from mcphost.config.file import PROJECT_FILE, ConfigFile
from mcphost.config.masking import masked
from mcphost.config.pending import secret_commands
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
    if server.oauth or secret_commands(server):  # a listing shows plain words there, and one may be a password
        return False
    return masked(server) == server

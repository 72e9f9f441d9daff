"""The folders that mcphost keeps for a sandbox, and the places that no sandbox shows."""

from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from mcphost import platform
from mcphost.config.launch import Launch
from mcphost.config.settings import Confinement
from mcphost.errors import UnavailableError
from mcphost.files import data_folder, user_config


def private_folder(launch: Launch, sandbox: Confinement, name: str) -> Path:
    server = quote(launch.name, safe="")[:100]
    return data_folder("sandboxes", f"{server}-{sandbox.owner}", name)


def hidden(sandbox: Confinement) -> list[str]:
    own = [data_folder(), user_config().parent]
    with suppress(UnavailableError):  # then no keeper can listen there
        own.append(platform.socket_folder())
    return [*map(str, own), *sandbox.config_files, *sandbox.denied_places]

"""The user's Git settings, for a server that works in a repository.

Its home is not the user's. Without these it would commit under a made-up name, and stage files that the user ignores.
"""

import os
import shutil
import subprocess
from pathlib import Path

from mcphost.config.launch import Launch
from mcphost.config.settings import Confinement
from mcphost.data import dumps
from mcphost.files import write_atomically
from mcphost.platform.bubblewrap import Mount
from mcphost.servers.sandbox import places
from mcphost.servers.sandbox.view import OWN_FOLDER, View
from mcphost.threads import in_thread

_CONFIG = "/etc/gitconfig"  # Git's libraries read it too, and a repository's own settings overrule it
_IGNORED = f"{OWN_FOLDER}/gitignore"
_WANTED = r"^(user\.(name|email)|core\.(autocrlf|excludesfile))$"
_SECONDS = 2


async def read_settings(launch: Launch, sandbox: Confinement) -> dict[str, str] | None:
    """None for a server that has nothing to do with Git. Raises OSError."""
    repository = _repository(launch, sandbox)
    if not repository:
        return None
    return await in_thread(lambda: _users_settings(repository, sandbox))


def show_settings(users: dict[str, str], launch: Launch, sandbox: Confinement, view: View, env: dict[str, str]) -> None:
    settings = dict(users)
    folder = places.private_folder(launch, sandbox, "git")
    ignored = os.path.expanduser(settings.pop("core.excludesfile", _usual_ignore_file()))
    if os.path.isabs(ignored) and os.path.isfile(ignored) and not places.may_be_redirected(ignored, sandbox):
        view.add(Mount("read", _IGNORED, ignored))
        settings["core.excludesfile"] = _IGNORED
    _write(folder / "config", settings)
    view.add(Mount("read", _CONFIG, str(folder / "config")))
    env.setdefault("GIT_CONFIG_SYSTEM", _CONFIG)


def _repository(launch: Launch, sandbox: Confinement) -> str | None:
    """The first named folder that is one. For a Git server any folder will do, since it may hold several."""
    folders = [path for path in [*sandbox.reach.write, *sandbox.reach.read] if os.path.isdir(path)]
    for folder in folders:
        if os.path.exists(f"{folder}/.git"):
            return folder
    words = [launch.name, launch.settings.command or "", *launch.settings.args]
    if folders and any("git" in os.path.basename(word) for word in words):
        return folders[0]
    return None


def _users_settings(repository: str, sandbox: Confinement) -> dict[str, str]:
    """Asked in the repository, for the sake of `includeIf`. Nothing counts that the server could have written."""
    git = shutil.which("git")
    if not git or places.may_be_changed(os.path.abspath(git), sandbox):
        return {}
    command = [git, "config", "--null", "--show-scope", "--show-origin", "--get-regexp", _WANTED]
    try:
        found = subprocess.run(command, cwd=repository, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS)
    except subprocess.TimeoutExpired:
        raise OSError(f"`git config` gave no answer in {repository}") from None
    fields = found.stdout.decode(errors="replace").split("\0")
    settings = {}
    for scope, origin, setting in zip(fields[0::3], fields[1::3], fields[2::3], strict=False):
        if scope in ("system", "global") and not places.may_be_changed(origin.removeprefix("file:"), sandbox):
            name, _, value = setting.partition("\n")
            settings[name] = value
    return settings


def _usual_ignore_file() -> str:
    return os.path.join(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git/ignore")


def _write(path: Path, settings: dict[str, str]) -> None:
    text = ""
    for name, value in settings.items():
        section, key = name.split(".")
        text += f"[{section}]\n\t{key} = {dumps(value)}\n"
    if not path.exists() or path.read_text(encoding="utf-8") != text:
        write_atomically(path, text)

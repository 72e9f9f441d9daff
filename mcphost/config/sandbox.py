"""What a sandbox lets a server reach: checked, resolved, compared and put into words."""

import os
from collections.abc import Callable
from pathlib import Path

from mcphost.config.file import PROJECT_FILE
from mcphost.config.settings import Confinement, SandboxSettings, ServerEntry
from mcphost.data import digest
from mcphost.errors import ConfigError
from mcphost.files import user_config

_NO_ACCESS, _READ, _WRITE = range(3)


def as_table(sandbox: bool | SandboxSettings) -> SandboxSettings:
    if isinstance(sandbox, SandboxSettings):
        return sandbox
    return SandboxSettings()


def confinement(entry: ServerEntry, expand: Callable[[str], str], base: Path, env_file: str | None) -> Confinement:
    written = as_table(entry.settings.sandbox)
    read = [_absolute(expand(path), base) for path in written.read]
    write = [_absolute(expand(path), base) for path in written.write]
    files = {str(user_config()), os.path.abspath(PROJECT_FILE), *entry.config_files}
    source = ""
    if entry.source:
        source = os.path.abspath(entry.source)
        files.add(source)
    owner = digest(entry.name, ascii(source))[:12]  # a project may reuse the name of one of the user's servers
    reach = SandboxSettings(read, write, written.network)
    return Confinement(
        reach,
        owner,
        config_files=sorted(files),
        denied_places=entry.denied_places,
        env_file=env_file,
        env_files=entry.env_files,
        read_only_files=entry.read_only_files,
        written_by_others=entry.written_by_others,
    )


def _absolute(path: str, base: Path) -> str:
    if not path.strip():  # as from a variable that is empty, and it would mean the whole of `base`
        raise ConfigError("a path in its `sandbox` is empty. Fill it in, or remove it")
    return os.path.normpath(base / path)


def is_inside(path: str, folder: str) -> bool:
    """A folder counts as inside itself."""
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def is_inside_any(path: str, folders: list[str]) -> bool:
    return any(is_inside(path, folder) for folder in folders)


def with_real_paths(reach: SandboxSettings) -> SandboxSettings:
    read = [os.path.realpath(path) for path in reach.read]
    write = [os.path.realpath(path) for path in reach.write]
    return SandboxSettings(read, write, reach.network)


def reaches_no_further(now: SandboxSettings, before: SandboxSettings) -> bool:
    """Both have real paths."""
    for path in [*now.read, *now.write, *before.read]:
        if _access(now, path) > _access(before, path):
            return False
    if not now.network or before.network is True:
        return True
    if now.network is True or not before.network:
        return False
    from mcphost.config.hosts import Hosts

    return Hosts(before.network).covers(Hosts(now.network))


def _access(reach: SandboxSettings, path: str) -> int:
    """The innermost of the named paths that hold it decides."""
    holding = [folder for folder in [*reach.read, *reach.write] if is_inside(path, folder)]
    if not holding:
        return _NO_ACCESS
    if max(holding, key=len) in reach.write:
        return _WRITE
    return _READ


def in_words(sandbox: bool | SandboxSettings) -> str:
    """Such as "writes ~/notes; reaches example.com"."""
    reach = as_table(sandbox)
    parts = []
    if reach.write:
        parts.append(f"writes {_listed(reach.write)}")
    if reach.read:
        parts.append(f"reads {_listed(reach.read)}")
    if not parts:
        parts.append("none of your files")
    if reach.network is True:
        parts.append("the whole network")
    elif reach.network:
        parts.append(f"reaches {', '.join(reach.network)}")
    else:
        parts.append("no network")
    return "; ".join(parts)


def _listed(paths: list[str]) -> str:
    return ", ".join(map(_from_home, paths))


def _from_home(path: str) -> str:
    home = os.path.expanduser("~")
    if home != "/" and is_inside(path, home):
        return "~" + path.removeprefix(home)
    return path

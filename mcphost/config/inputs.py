"""The files outside the config that decide what its entries run with. No sandboxed server may change one.

Every entry of every file that was read counts, also one that is disabled or replaced, since it may run another time.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import structs

from mcphost.config.file import ConfigFile
from mcphost.config.folder import possible_paths
from mcphost.config.pending import commands_among, secret_commands
from mcphost.config.settings import ProviderSettings, SandboxSettings, ServerEntry, ServerSettings
from mcphost.config.variables import NONE_OF_ITS_OWN, Own, Parts, expand
from mcphost.errors import ConfigError


def with_inputs(entries: Mapping[str, ServerEntry], files: list[ConfigFile]) -> dict[str, ServerEntry]:
    """Tell each entry that has a sandbox. A change of the inputs so becomes a change of the entry."""
    declared = list(_declared(files))
    env_files = _env_files(declared)
    read_only = _files_of_commands(declared, files) | _switch_files(files)
    changed = dict(entries)
    for name, entry in entries.items():
        if not entry.settings.sandbox:
            continue
        others = [other for other in declared if (other.name, other.source) != (entry.name, entry.source)]
        changed[name] = structs.replace(
            entry,
            env_files=sorted(env_files),
            read_only_files=sorted(read_only),
            written_by_others=sorted(_writable_paths(others)),
        )
    return changed


def as_written(file: ConfigFile) -> list[object]:
    """What this file says about inputs. It reads the same in any folder, and with any variables."""
    terms: list[object] = []
    for settings in file.settings.servers.values():
        if settings.env_file:
            terms.append(settings.env_file)
        for command in secret_commands(settings):
            terms.append((settings.cwd, command))
        terms += _may_write(settings)
    for provider in file.settings.providers.values():
        terms += _providers_commands(provider)
    return terms


def _declared(files: list[ConfigFile]) -> Iterator[ServerEntry]:
    for file in files:
        for name, settings in file.settings.servers.items():
            yield ServerEntry(name, settings, file.path)


def _env_files(entries: list[ServerEntry]) -> set[str]:
    paths = set()
    for entry in entries:
        if entry.settings.env_file:
            paths.update(_paths(entry, [entry.settings.env_file], NONE_OF_ITS_OWN))
    return paths


def _writable_paths(entries: list[ServerEntry]) -> set[str]:
    paths = set()
    for entry in entries:
        paths.update(_paths(entry, _may_write(entry.settings), _plain_variables(entry.settings)))
    return paths


def _may_write(settings: ServerSettings) -> list[str]:
    if isinstance(settings.sandbox, SandboxSettings):
        return settings.sandbox.write
    return []


def _switch_files(files: list[ConfigFile]) -> set[str]:
    paths: set[str] = set()
    for file in files:
        paths.update(map(os.path.abspath, file.switch_files))
    return paths


def _files_of_commands(entries: list[ServerEntry], files: list[ConfigFile]) -> set[str]:
    """A command that fetches a secret runs outside any sandbox."""
    paths = set()
    for entry in entries:
        for command in secret_commands(entry.settings):
            own = _plain_variables(entry.settings)
            paths |= _named_files(_expanded(command, own), _working_folder(entry, own))
    for file in files:
        for provider in file.settings.providers.values():
            for command in _providers_commands(provider):
                paths |= _named_files(_expanded(command, NONE_OF_ITS_OWN), os.curdir)
    return paths


def _providers_commands(provider: ProviderSettings) -> list[list[str]]:
    return commands_among([provider.api_key or "", *provider.headers.values()])


def _working_folder(entry: ServerEntry, own: Own) -> str:
    folders = _paths(entry, [entry.settings.cwd or ""], own)
    if folders:
        return folders[0]
    return os.curdir


def _named_files(words: list[str], folder: str) -> set[str]:
    files = set()
    for word in possible_paths(words):
        for_a_shell = os.path.expandvars(word)
        if for_a_shell.startswith("~/"):
            for_a_shell = os.path.expanduser(for_a_shell)
        path = os.path.join(folder, for_a_shell)
        if os.path.isfile(path):
            files.add(os.path.abspath(path))
    return files


def _plain_variables(settings: ServerSettings) -> Own:
    """Not those of its `env_file`, which may be a password manager's pipe, and so is read only when it is needed."""
    own: dict[str, Parts] = {}
    for name, value in settings.env.items():
        if isinstance(value, str):
            with suppress(ConfigError):
                own[name] = [expand(value, own)]
    return own


def _paths(entry: ServerEntry, written: list[str], own: Own) -> list[str]:
    base = Path(entry.source or "").parent
    return [os.path.abspath(base / path) for path in _expanded(written, own) if path.strip()]


def _expanded(texts: Iterable[str], own: Own) -> list[str]:
    """One that names an unset variable is left out. That is an error of its own entry alone."""
    expanded = []
    for text in texts:
        with suppress(ConfigError):
            expanded.append(expand(text, own))
    return expanded

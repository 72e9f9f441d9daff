"""Which files are in use, and how they are laid over one another."""

import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from mcphost import secrets
from mcphost.config import switches
from mcphost.config.file import PROJECT_FILE, ConfigFile
from mcphost.config.launch import remember_secrets
from mcphost.config.rules import Action, parse_rule
from mcphost.config.settings import (
    Config,
    FileSettings,
    ProfileEntry,
    ProviderSettings,
    Rule,
    ServerEntry,
    ServerSettings,
)
from mcphost.files import data_folder, user_config

_SINGLE_VALUES = ("model", "system", "max_steps", "tool_search", "code_mode", "registry_url")


class _Files(Struct, frozen=True):
    """The config files that count. In `layers`, a later one overrides an earlier one."""

    layers: list[ConfigFile]
    user: ConfigFile | None
    restricting: list[ConfigFile] = []  # files of which only the `deny` and `ask` rules count
    untrusted: Path | None = None


def project_config() -> Path:
    return Path.cwd() / PROJECT_FILE


def untrusted_notice(path: Path) -> str:
    return f"{path} is not trusted, so only what it restricts is used. See `mcphost trust`."


def named_config(path: Path | str | None) -> Path | None:
    """The file that `--config` or MCPHOST_CONFIG puts in place of the user's and the project's."""
    name = path or os.environ.get("MCPHOST_CONFIG")
    if not name:
        return None
    return Path(os.path.expanduser(name))


def load(path: Path | str | None, *, demo: bool, trusts: Callable[[Path, str], bool]) -> Config:
    """`trusts` says whether the user has accepted this exact text of a project file."""
    named = named_config(path)
    files = _read_files(named, trusts)
    servers = _servers(files.layers)
    typos = switches.likely_typos([*files.layers, *files.restricting], servers)
    for file in files.layers:
        servers = switches.applied(file, servers, is_trusted=True)
    for file in files.restricting:
        servers = switches.applied(file, servers, is_trusted=False)
    if demo and named:
        servers |= _demo_servers()
    elif demo:
        servers = _demo_servers()
    rules = _restricting_rules(files) + _allow_rules(files, servers)
    _remember_all_secrets(servers)
    parsed = [*files.layers, *files.restricting]
    if any(entry.settings.sandbox for entry in servers.values()):
        from mcphost.config.inputs import with_inputs

        servers = with_inputs(servers, parsed)
    return Config(
        servers,
        _providers(files.layers),
        rules,
        _profiles(files, servers),
        files=[layer.path for layer in files.layers],
        parsed=parsed,
        untrusted=files.untrusted,
        left_out=_left_out(files.layers) + typos,
        **_single_values(files.layers),
    )


def _read_files(named: Path | None, trusts: Callable[[Path, str], bool]) -> _Files:
    user = None
    user_layers = []
    if user_config().exists():
        user = ConfigFile(user_config())
        user_layers.append(user)

    if named:
        chosen = ConfigFile(named)
        chosen.require_servers()
        replaced = [layer for layer in user_layers if not layer.path.samefile(named)]
        return _Files([chosen], user, restricting=replaced)
    if not project_config().is_file():
        return _Files(user_layers, user)
    project = ConfigFile(project_config())
    if _only_restricts(project) or trusts(project.path, project.text):
        return _Files([*user_layers, project], user)
    return _Files(user_layers, user, restricting=[project], untrusted=project.path)


def _only_restricts(file: ConfigFile) -> bool:
    """Trust would change nothing for such a file, so nobody is asked for it."""
    if any(switch.disabled is False for switch in file.switches.values()):
        return False
    restrictions = structs.replace(file.settings.approval, allow=[])
    return file.settings == FileSettings(approval=restrictions)


def _servers(layers: list[ConfigFile]) -> dict[str, ServerEntry]:
    servers = {}
    for layer in layers:
        for name, settings in layer.settings.servers.items():
            servers[name] = ServerEntry(name, settings, layer.path)
    return servers


def _providers(layers: list[ConfigFile]) -> dict[str, ProviderSettings]:
    providers: dict[str, ProviderSettings] = {}
    for layer in layers:
        providers |= layer.settings.providers
    return providers


def _single_values(layers: list[ConfigFile]) -> dict[str, Any]:
    values = {}
    for layer in layers:
        for key in _SINGLE_VALUES:
            value = getattr(layer.settings, key)
            if value is not None:
                values[key] = value
    model = os.environ.get("MCPHOST_MODEL")
    if model:
        values["model"] = model
    return values


def _left_out(layers: list[ConfigFile]) -> list[str]:
    notes = []
    for layer in layers:
        notes += [f"{layer.path}: {note}" for note in layer.grave_notes]
    return notes


def _remember_all_secrets(servers: dict[str, ServerEntry]) -> None:
    for entry in servers.values():
        remember_secrets(entry.settings)
    for name, value in os.environ.items():
        secrets.remember_in(name, value)


def _restricting_rules(files: _Files) -> list[Rule]:
    rules: list[Rule] = []
    for file in [*files.layers, *files.restricting]:
        rules += _rules(file, "deny", "ask")
    return rules


def _allow_rules(files: _Files, servers: dict[str, ServerEntry]) -> list[Rule]:
    rules = []
    for layer in files.layers:
        covered = _servers_to_allow(layer, files, servers)
        for rule in _rules(layer, "allow"):
            rules.append(structs.replace(rule, servers=covered))
    return rules


def _servers_to_allow(layer: ConfigFile, files: _Files, servers: dict[str, ServerEntry]) -> frozenset[str] | None:
    """The user's own rules cover only the user's own servers, since a project may reuse a server's name."""
    if layer is not files.user:
        return None
    return frozenset(name for name, entry in servers.items() if entry.source == layer.path)


def _profiles(files: _Files, servers: dict[str, ServerEntry]) -> dict[str, list[ProfileEntry]]:
    profiles: dict[str, list[ProfileEntry]] = {}
    for file in [*files.layers, *files.restricting]:
        for name, settings in file.settings.profiles.items():
            covered = _servers_to_allow(file, files, servers)
            entry = ProfileEntry(settings, file.path, only_restricts=file in files.restricting, allows_only=covered)
            profiles.setdefault(name, []).append(entry)
    return profiles


def _rules(file: ConfigFile, *actions: Action) -> Iterator[Rule]:
    for action in actions:
        for written in getattr(file.settings.approval, action):
            yield parse_rule(action, written, str(file.path))


def _demo_servers() -> dict[str, ServerEntry]:
    def entry(name: str, *args: str) -> ServerEntry:
        # -P keeps the working folder off the import path, where a stray mcp.py would run.
        words = ["-P", "-m", f"mcphost.demo.{name}", *args]
        return ServerEntry(name, ServerSettings(command=sys.executable, args=words))

    return {"calc": entry("calc"), "notes": entry("notes", str(data_folder("demo-notes")))}

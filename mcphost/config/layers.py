"""Which files are in use, and how they are laid over one another."""

import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from msgspec import structs

from mcphost import secrets
from mcphost.config.file import ConfigFile
from mcphost.config.launch import remember_secrets
from mcphost.config.rules import Action, parse_rule
from mcphost.config.settings import Config, Rule, ServerEntry, ServerSettings
from mcphost.files import data_folder, user_config

PROJECT_FILE = "mcphost.toml"


def project_config() -> Path:
    return Path.cwd() / PROJECT_FILE


def untrusted_notice(path: Path) -> str:
    return f"{path} is not trusted, so all but its deny and ask rules was left out. See `mcphost trust`."


def named_config(path: Path | str | None) -> Path | None:
    """The file that `--config` or MCPHOST_CONFIG puts in place of the user's and the project's."""
    name = path or os.environ.get("MCPHOST_CONFIG")
    return Path(name).expanduser() if name else None


def load(path: Path | str | None, *, demo: bool, trusts: Callable[[Path, str], bool]) -> Config:
    """`trusts` says whether the user has accepted this exact text of a project file."""
    user = ConfigFile(user_config()) if user_config().exists() else None
    layers = [user] if user else []
    strict_only: list[ConfigFile] = []  # files of which only the `deny` and `ask` rules count
    untrusted = None
    if named := named_config(path):
        chosen = ConfigFile(named)
        chosen.require_servers()
        strict_only, layers = [layer for layer in layers if not layer.path.samefile(named)], [chosen]
    elif project_config().is_file():
        project = ConfigFile(project_config())
        if trusts(project.path, project.text):
            layers.append(project)
        else:
            strict_only, untrusted = [project], project.path

    servers = {
        name: ServerEntry(name, settings, layer.path)
        for layer in layers
        for name, settings in layer.settings.servers.items()
    }
    if demo:
        servers = (servers if named else {}) | _demo_servers()
    rules = [rule for layer in (*layers, *strict_only) for rule in _rules(layer, "deny", "ask")]
    for layer in layers:
        own = frozenset(name for name, entry in servers.items() if entry.source == layer.path)
        rules += [structs.replace(rule, servers=own if layer is user else None) for rule in _rules(layer, "allow")]

    others: dict[str, Any] = {}
    for layer in layers:
        keys = ("model", "system", "max_steps", "tool_search", "registry_url")
        others |= {key: value for key in keys if (value := getattr(layer.settings, key)) is not None}
    if model := os.environ.get("MCPHOST_MODEL"):
        others["model"] = model
    others["left_out"] = [f"{layer.path}: {note}" for layer in layers for note in layer.grave_notes]
    for entry in servers.values():
        remember_secrets(entry.settings)
    for name, value in os.environ.items():
        secrets.remember_in(name, value)
    providers = {name: provider for layer in layers for name, provider in layer.settings.providers.items()}
    files = [layer.path for layer in layers]
    return Config(servers, providers, rules, files=files, named=named, untrusted=untrusted, **others)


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

"""Finding other hosts' configs, and planning what to take from them."""

import os
import sys
from pathlib import Path

from msgspec import Struct, structs

from mcphost.config.fetching import shown_command
from mcphost.config.file import ConfigFile
from mcphost.config.folder import depends_on_folder
from mcphost.config.pending import secret_commands
from mcphost.config.settings import ServerSettings
from mcphost.config.syntax import parse_json
from mcphost.data import Json, dumps
from mcphost.errors import UsageError
from mcphost.setup.edit import Servers
from mcphost.setup.paths import anchored, portable
from mcphost.setup.sharing import Variables, require_no_secret, same_but_for_values
from mcphost.text import unfenced

_SERVER_TABLES = {"mcpServers", "servers", "mcp_servers", "mcp", "context_servers"}


class Source(Struct, frozen=True):
    host: str
    path: Path


class Plan(Struct):
    """What one file adds, and what of it is left out and why."""

    source: Source
    servers: Servers = {}
    notes: list[str] = []


def find_sources(*, in_folder: bool) -> list[Source]:
    """With `in_folder`, also the files in the working folder, which a stranger may have written."""
    found = {}
    for host, paths in _config_paths().items():
        for path in paths:
            if (in_folder or path.is_absolute()) and path.is_file():
                found[path.resolve()] = Source(host, path.absolute())
    return list(found.values())


def _config_paths() -> dict[str, list[Path]]:
    """Where each host keeps its servers. A relative path is in the working folder."""
    home = Path.home()
    if sys.platform == "darwin":
        apps = home / "Library/Application Support"
    else:
        apps = Path(os.environ.get("APPDATA") or os.environ.get("XDG_CONFIG_HOME") or home / ".config")
    xdg = Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config")
    gemini_home = Path(os.environ.get("GEMINI_CLI_HOME") or home)
    opencode_names = ("opencode.json", "opencode.jsonc")
    return {
        "Claude Desktop": [apps / "Claude/claude_desktop_config.json"],
        "Claude Code": [Path(os.environ.get("CLAUDE_CONFIG_DIR") or home) / ".claude.json", Path(".mcp.json")],
        "Cursor": [home / ".cursor/mcp.json", Path(".cursor/mcp.json")],
        "VS Code": [apps / "Code/User/mcp.json", apps / "Code/User/settings.json", Path(".vscode/mcp.json")],
        "Windsurf": [home / ".codeium/windsurf/mcp_config.json"],
        "Gemini CLI": [gemini_home / ".gemini/settings.json", Path(".gemini/settings.json")],
        "Codex": [Path(os.environ.get("CODEX_HOME") or home / ".codex") / "config.toml", Path(".codex/config.toml")],
        "Zed": [xdg / "zed/settings.json", Path(".zed/settings.json")],
        "opencode": [*(xdg / "opencode" / name for name in opencode_names), *map(Path, opencode_names)],
        "mcphost (Go)": [home / ".mcphost.yml", home / ".mcphost.yaml", home / ".mcphost.json", home / ".mcp.json"],
    }


def plan(sources: list[Source], existing: Servers, *, named: bool, shared: bool = False) -> list[Plan]:
    """A file that the user `named` must be readable. One that was found may fail without costing the others.

    A `shared` destination may be committed, so it gets nothing that may be a secret.
    """
    found = [_read(source, named=named) for source in sources]
    variables = Variables(existing, *(step.servers for step in found))
    known = dict(existing)
    for step in found:
        offered = step.servers
        step.servers = {}
        for name, settings in offered.items():
            if shared:
                settings = portable(settings)
            if name in known:
                step.notes.append(_why_not_again(name, known[name], settings, shared=shared))
                continue
            if shared:
                try:
                    require_no_secret(name, settings)
                except UsageError as error:
                    step.notes.append(str(error))
                    continue
                settings = variables.refer_to_values(name, settings)
                step.notes += variables.notes(name)
            step.notes += _command_notes(name, settings)
            known[name] = settings
            step.servers[name] = settings
    return [step for step in found if step.servers or step.notes]


def _read(source: Source, *, named: bool) -> Plan:
    """All that the file offers."""
    try:
        file = ConfigFile(source.path, foreign=True)
        if named:
            file.require_servers()
    except UsageError as error:
        if named:
            raise
        return Plan(source, notes=[str(error)])
    servers = {name: anchored(settings, source.path.parent) for name, settings in file.settings.servers.items()}
    notes = list(file.notes)
    if named and not servers and not notes:
        notes.append("it has no servers")
    if named:
        notes += _unplaced_notes(servers, source.path.parent)
    return Plan(source, servers, notes)


def _command_notes(name: str, settings: ServerSettings) -> list[str]:
    """An entry is listed by its address or program, which would hide that it runs another."""
    notes = []
    for words in secret_commands(settings):
        notes.append(f"{name}: to get its secrets, it runs {shown_command(words)}")
    return notes


def _unplaced_notes(servers: Servers, folder: Path) -> list[str]:
    """For a file that is in no host's usual place, and so does not say where its servers run."""
    notes = []
    for name, settings in servers.items():
        if not settings.cwd and depends_on_folder(settings, str(folder)):
            notes.append(f"{name}: it has a relative path, and runs wherever mcphost is started. Set its cwd to pin it")
    return notes


def _why_not_again(name: str, present: ServerSettings, offered: ServerSettings, *, shared: bool) -> str:
    if not (present.command or present.url):
        return (
            f"{name}: left out, because the file already uses that name to switch your own server on or off."
            " Remove that entry first"
        )
    offered = structs.replace(offered, disabled=present.disabled)  # it is the same server, on or off
    if present == offered or (shared and same_but_for_values(present, offered)):
        return f"{name}: already there"
    return f"{name}: left out, because another server has that name. Remove that one first"


def from_snippet(text: str, name: str | None) -> tuple[Servers, list[str]]:
    """The JSON of a server's README: a whole config, a table of servers, or one entry."""
    text = unfenced(text).strip().rstrip(",")
    if not text.startswith("{"):
        text = f"{{{text}}}"
    data = _as_whole_config(parse_json("The snippet", text), name)
    file = ConfigFile(Path("snippet.json"), dumps(data))
    servers = file.settings.servers
    if not servers or (name and len(servers) > 1):
        advice = " ".join(file.notes) or "Leave out the name."
        raise UsageError(f"That snippet has {len(servers)} servers. {advice}")
    if name:
        [settings] = servers.values()
        servers = {name: settings}
    notes = list(file.notes)
    for server, settings in servers.items():
        notes += _command_notes(server, settings)
    return servers, notes


def _as_whole_config(data: Json, name: str | None) -> Json:
    if data.keys() & _SERVER_TABLES:
        return data
    is_a_table_of_servers = all(isinstance(value, dict) for value in data.values())
    if is_a_table_of_servers and not data.keys() & {"transport", "command"}:
        return {"mcpServers": data}
    if not name:
        raise UsageError("That snippet has no name for its server. Write: mcphost add NAME '{...}'")
    return {"mcpServers": {name: data}}

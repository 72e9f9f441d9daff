"""Finding other hosts' configs, and planning what to take from them."""

import os
import re
import sys
from pathlib import Path

from msgspec import Struct, structs

from mcphost.config.file import ConfigFile
from mcphost.config.launch import remember_secrets
from mcphost.config.settings import ServerSettings
from mcphost.config.syntax import parse_json
from mcphost.errors import UsageError
from mcphost.setup.edit import Servers
from mcphost.util.data import dumps
from mcphost.util.secrets import redact
from mcphost.util.text import unfenced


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
    home = Path.home()
    if sys.platform == "darwin":
        apps = home / "Library/Application Support"
    else:
        apps = Path(os.environ.get("APPDATA") or os.environ.get("XDG_CONFIG_HOME") or home / ".config")
    places = {
        "Claude Desktop": [apps / "Claude/claude_desktop_config.json"],
        "Claude Code": [Path(os.environ.get("CLAUDE_CONFIG_DIR") or home) / ".claude.json", Path(".mcp.json")],
        "Cursor": [home / ".cursor/mcp.json", Path(".cursor/mcp.json")],
        "VS Code": [apps / "Code/User/mcp.json", apps / "Code/User/settings.json", Path(".vscode/mcp.json")],
        "Windsurf": [home / ".codeium/windsurf/mcp_config.json"],
        "Gemini CLI": [home / ".gemini/settings.json", Path(".gemini/settings.json")],
        "Codex": [Path(os.environ.get("CODEX_HOME") or home / ".codex") / "config.toml", Path(".codex/config.toml")],
        "mcphost (Go)": [home / ".mcphost.yml", home / ".mcphost.yaml", home / ".mcphost.json", home / ".mcp.json"],
    }
    found = {
        path.resolve(): Source(host, path.absolute())
        for host, paths in places.items()
        for path in paths
        if (in_folder or path.is_absolute()) and path.is_file()
    }
    return list(found.values())


def plan(sources: list[Source], existing: Servers, *, named: bool, shared: bool = False) -> list[Plan]:
    """A file that the user `named` must be readable. One that was found may fail without costing the others.

    A `shared` destination may be committed, so it gets references in place of secrets.
    """
    known, plans = dict(existing), []
    for source in sources:
        step = Plan(source)
        try:
            file = ConfigFile(source.path, foreign=True)
            if named:
                file.require_servers()
        except UsageError as error:
            if named:
                raise
            step.notes.append(str(error))
        else:
            step.notes += file.notes
            for name, settings in file.settings.servers.items():
                settings = _anchored(settings, source.path.parent)
                if shared:
                    settings, variables = _without_secrets(name, settings)
                    step.notes += [f"{name}: export {variable}, since its secret is left out" for variable in variables]
                if name not in known:
                    known[name] = step.servers[name] = settings
                elif known[name] == settings:
                    step.notes.append(f"{name}: already there")
                else:
                    step.notes.append(
                        f"{name}: left out, because another server has that name. Remove it to import this"
                    )
        if step.servers or step.notes:
            plans.append(step)
    return plans


def from_snippet(text: str, name: str | None) -> tuple[Servers, list[str]]:
    """The JSON of a server's README: a whole config, a table of servers, or one entry."""
    text = unfenced(text).strip().rstrip(",")
    data = parse_json("The snippet", text if text.startswith("{") else f"{{{text}}}")
    if not data.keys() & {"mcpServers", "servers", "mcp_servers", "mcp"}:
        if not all(isinstance(value, dict) for value in data.values()):
            if not name:
                raise UsageError("That snippet has no name for its server. Write: mcphost add NAME '{...}'")
            data = {name: data}
        data = {"mcpServers": data}
    file = ConfigFile(Path("snippet.json"), dumps(data))
    servers = file.settings.servers
    if not servers or (name and len(servers) > 1):
        raise UsageError(f"That snippet has {len(servers)} servers. {' '.join(file.notes) or 'Leave out the name.'}")
    return ({name: next(iter(servers.values()))} if name else servers), file.notes


def _without_secrets(name: str, settings: ServerSettings) -> tuple[ServerSettings, list[str]]:
    remember_secrets(settings)
    variables: list[str] = []

    def reference(variable: str, value: str) -> str:
        if redact(value) == value:
            return value
        variables.append(re.sub(r"\W", "_", variable).upper())
        return f"${{{variables[-1]}}}"

    cleaned = structs.replace(
        settings,
        args=[reference(f"{name}_arg_{number}", arg) for number, arg in enumerate(settings.args, 1)],
        env={key: reference(key, value) for key, value in settings.env.items()},
        headers={key: reference(f"{name}_{key}", value) for key, value in settings.headers.items()},
        url=settings.url and reference(f"{name}_url", settings.url),
    )
    if settings.oauth and settings.oauth.client_secret:
        secret = reference(f"{name}_client_secret", settings.oauth.client_secret)
        cleaned = structs.replace(cleaned, oauth=structs.replace(settings.oauth, client_secret=secret))
    return cleaned, variables


def _anchored(settings: ServerSettings, folder: Path) -> ServerSettings:
    """A relative path starts at the file that declares it, and the entry is moving to another."""

    def anchor(path: str | None) -> str | None:
        return path if not path or re.match(r"[~/]|\$\{|\w:[\\/]", path) else os.path.normpath(folder / path)

    return structs.replace(settings, cwd=anchor(settings.cwd), env_file=anchor(settings.env_file))

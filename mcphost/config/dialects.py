"""Other hosts' server entries, put in mcphost's words."""

import os
import re
from pathlib import Path
from typing import Any

from mcphost.config.settings import OAuthSettings, ServerSettings
from mcphost.data import Json, as_text


def _folded(key: object) -> str:
    return re.sub(r"[-_\s]", "", str(key)).lower()


_KEYS = {_folded(key): key for key in ServerSettings.__struct_fields__} | {
    "transport": "type",
    "transporttype": "type",
    "serverurl": "url",  # Windsurf
    "httpurl": "url",  # Gemini CLI
    "environment": "env",  # the Go mcphost
    "httpheaders": "headers",  # Codex
    "envvars": "pass_env",
    "enabledtools": "include_tools",
    "allowedtools": "include_tools",  # in the Go mcphost this filters, and approves nothing
    "disabledtools": "exclude_tools",
    "excludedtools": "exclude_tools",
    "startuptimeoutsec": "startup_timeout",
    "tooltimeoutsec": "timeout",
}
_OAUTH_KEYS = {_folded(key): key for key in OAuthSettings.__struct_fields__}
_TRANSPORTS = {"local": "stdio", "remote": None, "streamable": "http", "streamablehttp": "http"}
_AUTO_APPROVALS = ("trust", "autoapprove", "alwaysallow", "defaulttoolsapprovalmode")
_REFERENCE = re.compile(r"(?<!\$)\$\{([^}]+)\}")
_BARE_REFERENCE = re.compile(r"\$([A-Za-z_]\w*)")  # Gemini CLI's $VAR


class Translation:
    """The servers of another host's config, and `notes` on what could not be carried over."""

    def __init__(self, data: Json, path: Path) -> None:
        self.servers: Json = {}
        self.notes: list[str] = []
        self.import_notes: list[str] = []  # notes that matter only to someone who moves the file over
        self._path = path.absolute()
        self._top_level = {_folded(key): value for key, value in data.items()}

        mcp = _table(data.get("mcp"))
        projects = _table(data.get("projects"))  # Claude Code has servers for each folder
        project = _table(projects.get(str(Path.cwd())))
        tables = [
            self._top_level.get("mcpservers"),
            self._top_level.get("servers"),
            mcp.get("servers"),
            project.get("mcpServers"),
        ]
        self.found = any(isinstance(table, dict) for table in tables)
        for table in tables:
            for name, entry in _table(table).items():
                self._add_server(str(name), entry)
        self._note_other_projects(projects, project)
        self._switch_off(mcp, project)

    def _add_server(self, name: str, entry: Any) -> None:
        if not isinstance(entry, dict):
            self.notes.append(f"{name}: left out, because it is not an object")
            return
        server: Json = {}
        for key, value in entry.items():
            if value is not None:
                self._add_setting(name, str(key), self._rewrite_variables(name, value), server)

        transport = _transport(server.pop("type", None))
        if transport not in (None, "", "stdio", "http", "sse"):
            self.notes.append(f"{name}: left out, because mcphost has no '{transport}' servers")
            return
        may_fall_back = "servers" in self._top_level  # VS Code's "http" falls back to SSE
        if transport == "sse" or (transport == "http" and not may_fall_back):
            server["type"] = transport
        if entry.get("sandboxEnabled"):
            server["disabled"] = True
            self.notes.append(f"{name}: disabled, because mcphost would run it outside the sandbox that it had")
        _normalize_command(server)
        self.servers[name.replace(":", "-")] = {key: value for key, value in server.items() if value not in ({}, "")}

    def _add_setting(self, name: str, key: str, value: Any, server: Json) -> None:
        folded = _folded(key)
        ours = _KEYS.get(folded)
        if ours == "env":
            _merge(server, "env", _pairs(value, "="))
        elif ours == "headers":
            _merge(server, "headers", _pairs(value, ":"))
        elif folded == "envhttpheaders":
            headers = {header: _reference(variable) for header, variable in _table(value).items()}
            _merge(server, "headers", headers)
        elif folded == "bearertokenenvvar":
            _merge(server, "headers", {"Authorization": f"Bearer {_reference(value)}"})
        elif folded in ("oauth", "auth"):
            self._add_oauth(name, key, _table(value), server)
        elif folded == "enabled" and isinstance(value, bool):
            server["disabled"] = not value
        elif folded == "required" and isinstance(value, bool):
            server["optional"] = not value
        elif folded == "startuptimeoutms" and isinstance(value, int | float):
            server["startup_timeout"] = value / 1000
        elif folded == "timeout" and isinstance(value, int | float):
            server["timeout"] = self._timeout_in_seconds(value)
        elif folded == "httpurl":
            server["url"] = value
            server["type"] = "http"
        elif folded in _AUTO_APPROVALS:
            if value:
                self.import_notes.append(f"{name}: {key} is left out, because approvals are never carried over")
        elif ours:
            server[ours] = value
        else:
            self.import_notes.append(f"{name}: {key} is left out, because mcphost has no such setting")

    def _add_oauth(self, name: str, key: str, options: Json, server: Json) -> None:
        for option, value in options.items():
            ours = _OAUTH_KEYS.get(_folded(option))
            if ours:
                server.setdefault("oauth", {})[ours] = value
            elif option != "enabled":
                self.notes.append(f"{name}: {key}.{option} is left out, because mcphost has no such setting")

    def _timeout_in_seconds(self, timeout: float) -> float:
        """Gemini CLI counts `timeout` in milliseconds and others in seconds. No one means under a second."""
        if timeout > 3600 or (timeout >= 1000 and self._is_gemini):
            return timeout / 1000
        return timeout

    @property
    def _is_gemini(self) -> bool:
        if ".gemini" in self._path.parts:
            return True
        return self._path.name == "settings.json" and "mcpservers" in self._top_level

    def _rewrite_variables(self, name: str, value: Any) -> Any:
        """Rewrite each host's references as `${VAR}`."""
        if isinstance(value, dict):
            return {key: self._rewrite_variables(name, item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._rewrite_variables(name, item) for item in value]
        if not isinstance(value, str):
            return value
        if self._is_gemini:
            value = _BARE_REFERENCE.sub(r"${\1}", value)
        return _REFERENCE.sub(lambda match: self._rewrite_reference(name, match[1]), value)

    def _rewrite_reference(self, name: str, inside: str) -> str:
        """`inside` is what stands between the braces."""
        if inside.startswith("input:"):
            return self._replace_prompt(name, inside)
        editor_value = _editor_variables(self._path).get(inside)
        if editor_value:
            return editor_value
        return _reference(re.sub(r"^env:(//)?", "", inside))

    def _replace_prompt(self, name: str, prompt: str) -> str:
        """VS Code asks the user for an `${input:id}`. Here a variable holds the answer."""
        variable = re.sub(r"\W", "_", prompt.removeprefix("input:")).upper()
        note = f"{name}: export {variable}, which takes the place of the prompt {_reference(prompt)}"
        if variable in os.environ:
            self.import_notes.append(note)
        else:
            self.notes.append(note)
        return _reference(variable)

    def _note_other_projects(self, projects: Json, current: Json) -> None:
        for folder, project in projects.items():
            if project is not current and _table(project).get("mcpServers"):
                self.import_notes.append(f"the servers for the folder {folder} are left out; import from inside it")

    def _switch_off(self, gemini: Json, project: Json) -> None:
        excluded = gemini.get("excluded") or ()
        disabled = project.get("disabledMcpServers") or ()
        off = [*excluded, *disabled]
        allowed = gemini.get("allowed")
        for name, server in self.servers.items():
            if name in off or (allowed and name not in allowed):
                server["disabled"] = True


def _transport(written: Any) -> Any:
    if not written:
        return written
    folded = _folded(written)
    return _TRANSPORTS.get(folded, folded)


def _normalize_command(server: Json) -> None:
    """Some hosts write the program and its arguments as one list, and some allow numbers as arguments."""
    command = server.get("command")
    args = server.get("args", [])
    if command and isinstance(command, list) and isinstance(args, list):
        server["command"] = command[0]
        server["args"] = [*command[1:], *args]
    if isinstance(server.get("args"), list):
        server["args"] = [as_text(arg) for arg in server["args"]]


def _editor_variables(config: Path) -> dict[str, str]:
    """What VS Code and Cursor define."""
    variables = {
        "workspaceFolder": "${PWD}",
        "workspaceFolderBasename": Path.cwd().name,
        "userHome": "${HOME}",
        "pathSeparator": "/",
        "/": "/",
    }
    workspace = config.parent.parent
    if config.parent.name in (".vscode", ".cursor") and workspace != Path.home():
        variables["workspaceFolder"] = str(workspace)
        variables["workspaceFolderBasename"] = workspace.name
    return variables


def _reference(variable: object) -> str:
    return "${" + str(variable) + "}"


def _merge(server: Json, key: str, pairs: Any) -> None:
    if isinstance(pairs, dict):
        server[key] = _table(server.get(key)) | pairs
    else:
        server[key] = pairs  # the check of the settings will say what is wrong with it


def _table(value: Any) -> Json:
    if isinstance(value, dict):
        return value
    return {}


def _pairs(value: Any, separator: str) -> Any:
    """A table of strings, from a table or from a list such as ["Name: value"]."""
    if isinstance(value, list) and all(isinstance(item, str) and separator in item for item in value):
        pairs = [line.split(separator, 1) for line in value]
        return {key.strip(): item.strip() for key, item in pairs}
    if isinstance(value, dict):
        return {str(key): as_text(item) for key, item in value.items() if item is not None}
    return value

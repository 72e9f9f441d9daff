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
_TABLES = ("mcpservers", "servers")


class Translation:
    """The servers of another host's config, and `notes` on what could not be carried over."""

    def __init__(self, data: Json, path: Path) -> None:
        self.servers: Json = {}
        self.notes: list[str] = []
        self.extras: list[str] = []  # notes that matter only to someone who moves the file over
        self._path = path.absolute()
        self._top = {_folded(key): value for key, value in data.items()}
        project = _table(_table(data.get("projects")).get(str(Path.cwd())))  # Claude Code's servers for this folder
        tables = [self._top.get(key) for key in _TABLES]
        tables += [_table(data.get("mcp")).get("servers"), project.get("mcpServers")]
        self.found = any(isinstance(table, dict) for table in tables)
        for table in tables:
            for name, entry in _table(table).items():
                self._add(str(name), entry)
        for folder, other in _table(data.get("projects")).items():
            if other is not project and _table(other).get("mcpServers"):
                self.extras.append(f"the servers for the folder {folder} are left out; import from inside it")
        self._switch_off(_table(data.get("mcp")), project)

    def _add(self, name: str, entry: Any) -> None:
        if not isinstance(entry, dict):
            self.notes.append(f"{name}: left out, because it is not an object")
            return
        server: Json = {}
        for key, value in entry.items():
            if value is not None:
                self._take(name, str(key), self._variables(name, value), server)
        kind = server.pop("type", None)
        if (kind := kind and _TRANSPORTS.get(_folded(kind), _folded(kind))) not in (None, "", "stdio", "http", "sse"):
            self.notes.append(f"{name}: left out, because mcphost has no '{kind}' servers")
            return
        if kind == "sse" or (kind == "http" and "servers" not in self._top):  # VS Code's "http" falls back to SSE
            server["type"] = kind
        if entry.get("sandboxEnabled"):
            server["disabled"] = True
            self.notes.append(f"{name}: disabled, because mcphost would run it outside the sandbox that it had")
        if isinstance(command := server.get("command"), list) and command and isinstance(server.get("args", []), list):
            server |= {"command": command[0], "args": [*command[1:], *server.get("args", [])]}
        if isinstance(server.get("args"), list):
            server["args"] = [as_text(arg) for arg in server["args"]]
        self.servers[name.replace(":", "-")] = {key: value for key, value in server.items() if value not in ({}, "")}

    def _take(self, name: str, key: str, value: Any, server: Json) -> None:
        folded = _folded(key)
        ours = _KEYS.get(folded)
        if ours in ("env", "headers"):
            self._merge(server, ours, _pairs(value, "=" if ours == "env" else ":"))
        elif folded == "envhttpheaders":
            self._merge(server, "headers", {header: f"${{{var}}}" for header, var in _table(value).items()})
        elif folded == "bearertokenenvvar":
            self._merge(server, "headers", {"Authorization": f"Bearer ${{{value}}}"})
        elif folded in ("oauth", "auth"):
            for option, setting in _table(value).items():
                if _folded(option) in _OAUTH_KEYS:
                    server.setdefault("oauth", {})[_OAUTH_KEYS[_folded(option)]] = setting
                elif option != "enabled":
                    self.notes.append(f"{name}: {key}.{option} is left out, because mcphost has no such setting")
        elif folded in ("enabled", "required") and isinstance(value, bool):
            server["disabled" if folded == "enabled" else "optional"] = not value
        elif folded in ("timeout", "startuptimeoutms") and isinstance(value, int | float):
            # Gemini CLI counts `timeout` in milliseconds and others in seconds. No one means under a second.
            in_milliseconds = folded != "timeout" or value > 3600 or (value >= 1000 and self._is_gemini)
            server[ours or "startup_timeout"] = value / 1000 if in_milliseconds else value
        elif folded in _AUTO_APPROVALS:
            if value:
                self.extras.append(f"{name}: {key} is left out, because approvals are never carried over")
        elif ours:
            server[ours] = value
            if folded == "httpurl":
                server["type"] = "http"
        else:
            self.extras.append(f"{name}: {key} is left out, because mcphost has no such setting")

    @staticmethod
    def _merge(server: Json, key: str, pairs: Any) -> None:
        server[key] = _table(server.get(key)) | pairs if isinstance(pairs, dict) else pairs

    @property
    def _is_gemini(self) -> bool:
        return ".gemini" in self._path.parts or (self._path.name == "settings.json" and "mcpservers" in self._top)

    def _variables(self, name: str, value: Any) -> Any:
        """Rewrite each host's references as `${VAR}`."""
        if isinstance(value, dict):
            return {key: self._variables(name, item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._variables(name, item) for item in value]
        if not isinstance(value, str):
            return value
        folder = self._path.parent
        in_project = folder.name in (".vscode", ".cursor") and folder.parent != Path.home()
        known = {
            "workspaceFolder": str(folder.parent) if in_project else "${PWD}",
            "workspaceFolderBasename": folder.parent.name if in_project else Path.cwd().name,
            "userHome": "${HOME}",
            "pathSeparator": "/",
            "/": "/",
        }

        def rewrite(match: re.Match[str]) -> str:
            if match[1].startswith("input:"):
                variable = re.sub(r"\W", "_", match[1].removeprefix("input:")).upper()
                notes = self.extras if variable in os.environ else self.notes
                notes.append(f"{name}: export {variable}, which takes the place of the prompt {match[0]}")
                return f"${{{variable}}}"
            return known.get(match[1]) or f"${{{re.sub(r'^env:(//)?', '', match[1])}}}"

        if self._is_gemini:
            value = re.sub(r"\$([A-Za-z_]\w*)", r"${\1}", value)
        return re.sub(r"(?<!\$)\$\{([^}]+)\}", rewrite, value)

    def _switch_off(self, gemini: Json, project: Json) -> None:
        off = [*(gemini.get("excluded") or ()), *(project.get("disabledMcpServers") or ())]
        for name, server in self.servers.items():
            if name in off or name not in (gemini.get("allowed") or [name]):
                server["disabled"] = True


def _table(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _pairs(value: Any, separator: str) -> Any:
    """A table of strings, from a table or from a list such as ["Name: value"]."""
    if isinstance(value, list) and all(isinstance(item, str) and separator in item for item in value):
        return {key.strip(): item.strip() for key, item in (line.split(separator, 1) for line in value)}
    if isinstance(value, dict):
        return {str(key): as_text(item) for key, item in value.items() if item is not None}
    return value

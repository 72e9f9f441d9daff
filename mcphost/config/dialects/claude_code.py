"""Claude Code: `~/.claude.json`, and the `.mcp.json` of a project or a plugin."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any

from mcphost.config.dialects.dialect import (
    START_FOLDER,
    Dialect,
    Entry,
    LeftOutError,
    as_names,
    as_table,
    literal,
    unless_home,
)
from mcphost.config.harmless import mask_url
from mcphost.data import Json


class ClaudeCode(Dialect):
    host = "Claude Code"
    project_subfolder = ".claude"
    milliseconds_from = 1000

    def tables(self) -> list[Any]:
        for folder, project in as_table(self.data.get("projects")).items():
            if folder != str(Path.cwd()) and as_table(project).get("mcpServers"):
                self.import_notes.append(f"the servers for the folder {folder} are left out; import from inside it")
        return [*super().tables(), self._this_folder.get("mcpServers")]

    @cached_property
    def _this_folder(self) -> Json:
        """The user's file has servers and switches for each folder."""
        return _about_folder(self.data, Path.cwd())

    def project(self, entry: Entry) -> Path | None:
        if entry.name in as_table(self._this_folder.get("mcpServers")):
            return Path.cwd()
        if self._is_plugin:  # its servers run in whichever project is open
            return None
        if self.path.name == ".mcp.json":
            return unless_home(self.path.parent)
        return super().project(entry)

    @cached_property
    def _is_plugin(self) -> bool:
        return self.path.name == ".mcp.json" and (self.path.parent / ".claude-plugin/plugin.json").is_file()

    def variable(self, entry: Entry, name: str) -> str | None:
        if name == "CLAUDE_PROJECT_DIR":
            return literal(self.project(entry) or "") or START_FOLDER
        if name == "CLAUDE_PLUGIN_ROOT" and self.path.name == ".mcp.json":
            return literal(self.path.parent)
        return None

    def prepare(self, entry: Entry) -> None:
        oauth = dict(as_table(entry.written.get("oauth")))
        port = oauth.pop("callbackPort", None)
        if port:
            entry.written["oauth"] = oauth | {"redirect_uri": f"http://localhost:{port}/callback"}

    def add_setting(self, entry: Entry, key: str, value: Any) -> bool:
        return key == "headersHelper"  # it needs the address, so it waits for `finish`

    def finish(self, entry: Entry) -> None:
        if entry.name in self._switched_off:
            entry.server["disabled"] = True
        if entry.written.get("headersHelper") and entry.server.get("url"):
            self._add_headers_command(entry)

    def _add_headers_command(self, entry: Entry) -> None:
        """A `headersHelper` is a line for a shell, which prints a JSON object of headers."""
        line = entry.written["headersHelper"]
        headers = entry.server.setdefault("headers", {})
        if not isinstance(line, str) or not isinstance(headers, dict):
            raise LeftOutError("its headersHelper should be text, and its headers an object")
        headers["command"] = ["env", *self._headers_variables(entry), "sh", "-c", literal(line)]
        folder = self._headers_folder(entry)
        if folder:
            entry.server["cwd"] = literal(folder)

    def _headers_variables(self, entry: Entry) -> list[str]:
        variables = [f"CLAUDE_CODE_MCP_SERVER_NAME={literal(entry.name)}"]
        url = str(entry.server["url"])
        if "${" in url or mask_url(url) != url:  # every user can read a command line
            note = "its headersHelper is not given CLAUDE_CODE_MCP_SERVER_URL, because the address may hold a secret"
            self.import_notes.append(f"{entry.name}: {note}")
        else:
            variables.append(f"CLAUDE_CODE_MCP_SERVER_URL={url}")
        for name in ("CLAUDE_PLUGIN_ROOT", "CLAUDE_PROJECT_DIR"):
            value = self.variable(entry, name)
            if value and (self._is_plugin or name in entry.written["headersHelper"]):
                variables.append(f"{name}={value}")
        return variables

    def _headers_folder(self, entry: Entry) -> Path | None:
        if self._is_plugin:
            return self.path.parent
        project = self.project(entry)
        if not project and self.path.name == ".claude.json" and _own_folder().is_dir():
            return _own_folder()
        return project

    @cached_property
    def _switched_off(self) -> list[str]:
        if self.path.name != ".mcp.json" or self._is_plugin:
            return as_names(self._this_folder.get("disabledMcpServers"))
        project = self.path.parent
        users_file = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json"
        choices = _about_folder(self.read_switches(users_file), project.resolve())
        names = as_names(choices.get("disabledMcpServers")) + as_names(choices.get("disabledMcpjsonServers"))
        settings_files = [
            _own_folder() / "settings.json",
            project / ".claude/settings.json",
            project / ".claude/settings.local.json",
        ]
        for path in settings_files:
            names += as_names(self.read_switches(path).get("disabledMcpjsonServers"))
        return names


def _own_folder() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def _about_folder(users_file: Json, folder: Path) -> Json:
    projects = as_table(users_file.get("projects"))
    return as_table(projects.get(str(folder)))


DIALECT = ClaudeCode

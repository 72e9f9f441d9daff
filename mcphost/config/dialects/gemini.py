"""Gemini CLI: `settings.json`, and the file in which `gemini mcp disable` keeps its choices."""

import os
import re
from functools import cached_property
from pathlib import Path
from typing import Any

from mcphost.config.dialects.dialect import Dialect, Entry, as_names, as_table
from mcphost.data import Json

_BARE_REFERENCE = re.compile(r"\$([A-Za-z_]\w*)")


class Gemini(Dialect):
    host = "Gemini CLI"
    project_subfolder = ".gemini"
    relative_cwd_from = "start"
    milliseconds_from = 1000  # it always counts in milliseconds, but no one means under a second

    def project(self, entry: Entry) -> Path | None:
        if self.path.parent.resolve() == _own_folder().resolve():
            return None
        return super().project(entry)

    def prepare_text(self, text: str) -> str:
        return _BARE_REFERENCE.sub(r"${\1}", text)

    def finish(self, entry: Entry) -> None:
        if self._is_off(_server_id(entry.name)):
            entry.server["disabled"] = True

    def _is_off(self, server: str) -> bool:
        rules = as_table(self.data.get("mcp"))
        allowed = rules.get("allowed", self.data.get("allowMCPServers"))
        if allowed is not None and server not in _server_ids(allowed):
            return True
        excluded = rules.get("excluded", self.data.get("excludeMCPServers"))
        if server in _server_ids(excluded):
            return True
        return as_table(self._enablement.get(server)).get("enabled") is False

    @cached_property
    def _enablement(self) -> Json:
        """The user's choices hold for a project's servers too. A copy of the user's folder brings its own."""
        states: Json = {}
        for folder in dict.fromkeys([self.path.parent, _own_folder()]):
            states |= self.read_switches(folder / "mcp-server-enablement.json")
        return states


def _own_folder() -> Path:
    return Path(os.environ.get("GEMINI_CLI_HOME") or Path.home()) / ".gemini"


def _server_id(name: str) -> str:
    return name.lower().strip()


def _server_ids(names: Any) -> list[str]:
    return [_server_id(name) for name in as_names(names)]


DIALECT = Gemini

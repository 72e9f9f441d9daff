"""Codex: the `mcp_servers` of `config.toml`."""

import os
from pathlib import Path

from mcphost.config.dialects.dialect import Dialect, Entry


class Codex(Dialect):
    host = "Codex"
    project_subfolder = ".codex"
    relative_cwd_from = "start"

    def project(self, entry: Entry) -> Path | None:
        own_folder = os.environ.get("CODEX_HOME")
        if own_folder and Path(own_folder).resolve() == self.path.parent.resolve():
            return None
        return super().project(entry)


DIALECT = Codex

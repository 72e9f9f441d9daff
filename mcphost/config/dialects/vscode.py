"""VS Code: `mcp.json`, and the `mcp` object of `settings.json`."""

from pathlib import Path

from mcphost.config.dialects.dialect import Dialect, Entry, unless_home


class VSCode(Dialect):
    host = "VS Code"
    project_subfolder = ".vscode"

    def project(self, entry: Entry) -> Path | None:
        if self.path.name == ".mcp.json":  # people keep this form there too
            return unless_home(self.path.parent)
        return super().project(entry)

    def finish(self, entry: Entry) -> None:
        if entry.server.get("type") == "http":  # its "http" falls back to SSE, as ours does with no type
            del entry.server["type"]


DIALECT = VSCode

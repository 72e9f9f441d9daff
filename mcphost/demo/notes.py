"""Notes, kept in one file in the folder that the first argument names."""

import sys
from pathlib import Path

from mcp.server.mcpserver import MCPServer
from mcp_types import ToolAnnotations

server = MCPServer("notes", log_level="WARNING")


def _file() -> Path:
    return Path(sys.argv[1]) / "notes.md"


@server.tool(annotations=ToolAnnotations(read_only_hint=False, destructive_hint=False), structured_output=False)
def add_note(text: str) -> str:
    """Add a note to the notebook."""
    with _file().open("a", encoding="utf-8") as file:
        file.write(f"- {text}\n")
    return "Saved."


@server.resource("notes://all", mime_type="text/markdown")
def notebook() -> str:
    """Every note so far."""
    if not _file().exists():
        return "The notebook is empty."
    return _file().read_text("utf-8")


@server.prompt()
def summarise(style: str) -> str:
    """Summarise the notebook in a given style."""
    return f"Summarise these notes. Style: {style}.\n\n{notebook()}"


if __name__ == "__main__":
    server.run()

"""Cursor: `.cursor/mcp.json`."""

from mcphost.config.dialects.dialect import Dialect


class Cursor(Dialect):
    host = "Cursor"
    project_subfolder = ".cursor"


DIALECT = Cursor

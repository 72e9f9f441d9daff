"""Which host a file belongs to, by where it is kept or by what only that host writes."""

import os
from importlib import import_module
from pathlib import Path

from mcphost.config.dialects.dialect import Dialect, as_table, folded
from mcphost.data import Json


def dialect_of(data: Json, path: Path) -> Dialect:
    path = Path(os.path.abspath(path))
    module = _host_by_table(data) or _host_by_place(path) or _host_by_keys(data, path)
    if not module:
        return Dialect(data, path)
    dialect: type[Dialect] = import_module(f"mcphost.config.dialects.{module}").DIALECT
    return dialect(data, path)


def _host_by_table(data: Json) -> str | None:
    if "context_servers" in data:
        return "zed"
    if "mcp_servers" in data:
        return "codex"
    if "servers" in data or "mcp.servers" in data:
        return "vscode"
    if any(as_table(entry).get("type") in ("local", "remote") for entry in as_table(data.get("mcp")).values()):
        return "opencode"
    return None


def _host_by_place(path: Path) -> str | None:
    if path.stem == "opencode":
        return "opencode"
    if ".gemini" in path.parts:
        return "gemini"
    if path.name in (".mcp.json", ".claude.json") or path.parent.name == ".claude":
        return "claude_code"
    by_folder = {".vscode": "vscode", ".cursor": "cursor", ".codex": "codex"}
    return by_folder.get(path.parent.name)


def _host_by_keys(data: Json, path: Path) -> str | None:
    top_level = {folded(key): value for key, value in data.items()}
    if "servers" in as_table(data.get("mcp")):
        return "vscode"
    if path.name == "settings.json" and "mcpservers" in top_level:
        return "gemini"
    if as_table(data.get("mcp")).keys() & {"allowed", "excluded"}:
        return "gemini"
    if "projects" in data:
        return "claude_code"
    for entry in as_table(top_level.get("mcpservers", data)).values():
        keys = as_table(entry)
        if "headersHelper" in keys or "callbackPort" in as_table(keys.get("oauth")):
            return "claude_code"
    return None

"""Which servers and tools a rule is about."""

from fnmatch import fnmatchcase

from mcphost.config.settings import Rule
from mcphost.tools import READ_ONLY_TOOLS, Tool


def names(rule: Rule, server: str, tool: str | None = None) -> bool:
    """Whether the rule is about this server and tool, whatever the arguments."""
    if rule.servers is not None and server not in rule.servers:
        return False
    if not is_like(server, rule.server):
        return False
    return tool is None or is_like(tool, rule.tool)


def names_tool(rule: Rule, tool: Tool) -> bool:
    if rule.tool == READ_ONLY_TOOLS:
        return names(rule, tool.server) and "read-only" in tool.hints
    return names(rule, tool.server, tool.name)


def is_like(text: str, pattern: str) -> bool:
    return text == pattern or fnmatchcase(text, pattern)

"""Which servers and tools a rule is about."""

from fnmatch import fnmatchcase

from mcphost.config.settings import Rule


def names(rule: Rule, server: str, tool: str | None = None) -> bool:
    """Whether the rule is about this server and tool, whatever the arguments."""
    if rule.servers is not None and server not in rule.servers:
        return False
    if not is_like(server, rule.server):
        return False
    return tool is None or is_like(tool, rule.tool)


def is_like(text: str, pattern: str) -> bool:
    return text == pattern or fnmatchcase(text, pattern)

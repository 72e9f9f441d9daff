"""The user's rules. A new kind of rule is parsed in `config/rules`, and matched in `matching` here.

The code that matches arguments and paths is loaded only for a call that some rule is about.
"""

from collections.abc import Collection, Iterator, Mapping
from functools import cached_property

from mcphost.calls.rules.naming import names, names_tool
from mcphost.config.launch import Launch
from mcphost.config.settings import Rule
from mcphost.data import Json
from mcphost.text import suggest
from mcphost.tools import READ_ONLY_TOOLS, RESOURCE_TOOL, Tool


class Rules:
    def __init__(self, rules: list[Rule]) -> None:
        self.all = rules

    def about(self, tool: Tool, launch: Launch, arguments: Json) -> "RulesOfCall":
        return RulesOfCall(self._naming(tool), tool, launch, arguments)

    def deny_every_call(self, tool: Tool) -> bool:
        return any(rule.action == "deny" and not rule.args for rule in self._naming(tool))

    def likely_typos(self, tools: Mapping[str, Collection[str] | None]) -> Iterator[str]:
        """Warnings about rules that name nothing. `tools` has each server's tools, or None where they are not known."""
        for rule in self.all:
            servers = [server for server in tools if names(rule, server)]
            if not servers:
                if rule.servers != frozenset():
                    yield f"The rule {rule} names no server. {suggest(rule.server, tools)}"
                continue
            if rule.tool == READ_ONLY_TOOLS or any(tools[server] is None for server in servers):
                continue
            known = [tool for server in servers for tool in tools[server] or ()]
            known.append(RESOURCE_TOOL)
            if not any(names(rule, servers[0], tool) for tool in known):
                yield f"The rule {rule} names no tool. {suggest(rule.tool, [*known, READ_ONLY_TOOLS])}"

    def _naming(self, tool: Tool) -> list[Rule]:
        return [rule for rule in self.all if names_tool(rule, tool)]


class RulesOfCall:
    """The first rule of each kind that applies to one call, as text. Each is worked out only if it is asked for."""

    def __init__(self, rules: list[Rule], tool: Tool, launch: Launch, arguments: Json) -> None:
        self._rules = rules
        self._tool = tool
        self._arguments = arguments
        self._folders = None
        if any(rule.args for rule in rules):
            from mcphost.calls.rules.paths import starting_folders

            self._folders = starting_folders(launch)

    @cached_property
    def denying(self) -> str | None:
        return self._first_that_covers("deny")

    @cached_property
    def denying_below(self) -> str | None:
        """A `deny` rule on a place inside a folder that the call may move or copy."""
        return self._first_at_risk("deny")

    @cached_property
    def asking(self) -> str | None:
        return self._first_that_covers("ask")

    @cached_property
    def asking_below(self) -> str | None:
        return self._first_at_risk("ask")

    @cached_property
    def allowing(self) -> str | None:
        return self._first_that_covers("allow")

    def _first_that_covers(self, action: str) -> str | None:
        if not self._rules:
            return None
        from mcphost.calls.rules.matching import covers

        for rule in self._rules:
            if rule.action == action and covers(rule, self._tool, self._arguments, self._folders):
                return str(rule)
        return None

    def _first_at_risk(self, action: str) -> str | None:
        if not self._rules:
            return None
        from mcphost.calls.rules.matching import may_get_around

        for rule in self._rules:
            if rule.action == action and may_get_around(rule, self._tool, self._arguments, self._folders):
                return str(rule)
        return None

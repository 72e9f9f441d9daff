"""The servers' tools as one model may use them."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from mcphost.calls.rules import Rules
from mcphost.catalog.names import alias
from mcphost.data import Json
from mcphost.models.schemas import repaired
from mcphost.servers.resources import resource_tool
from mcphost.tools import Tool

if TYPE_CHECKING:
    from mcphost.catalog.search import Index

_LONGEST_DESCRIPTION = 8000


class Offer:
    def __init__(self, tools: Iterable[Tool], rules: Rules, *, plain_schemas: bool) -> None:
        for_models = [tool for tool in tools if tool.is_for_models]
        # Sorted, because a server may list its tools in another order on each run.
        in_order = sorted(for_models, key=lambda tool: (tool.server, tool.name))
        self.tools = [tool for tool in in_order if not rules.deny_every_call(tool)]
        # A tool that is not offered can still be named, so that a call to it meets the rule that denies it.
        self.by_alias = {alias(tool): tool for tool in in_order}
        # Any server may link to a resource. Its result then names the tool that reads it.
        readers = [resource_tool(server) for server in {tool.server for tool in in_order}]
        self._readers = {alias(tool): tool for tool in readers}
        self._by_label = {tool.label: tool for tool in (*readers, *in_order)}
        self._plain_schemas = plain_schemas

    def named(self, name: str) -> Tool | None:
        """By its alias, or as SERVER:TOOL."""
        return self.by_alias.get(name) or self._by_label.get(name) or self._readers.get(name)

    def definition(self, tool: Tool) -> Json:
        return {
            "name": alias(tool),
            "description": tool.description[:_LONGEST_DESCRIPTION],
            "parameters": repaired(tool.schema, plain=self._plain_schemas),
        }

    @cached_property
    def index(self) -> "Index":
        from mcphost.catalog.search import Index

        return Index(self.tools)

"""The list of tools that goes with each request: all of them, or a way to find and call them."""

from functools import cached_property

from mcphost.agent import scripts, tool_search
from mcphost.agent.host_tools import HostTool
from mcphost.agent.offer import Offer
from mcphost.agent.read_result import READ_RESULT, ReadResult
from mcphost.agent.tokens import tokens
from mcphost.calls.rules import Rules
from mcphost.data import Json, dumps
from mcphost.models.model import Model
from mcphost.models.schemas import repaired
from mcphost.tools import Tool

MAX_LISTED = 128
_LEAST_BUDGET = 800  # tokens; below this, searching costs as much as it saves


class Toolbox:
    """For one model. `definitions` are the same in every request, so that the provider's cache of them holds."""

    def __init__(self, tools: list[Tool], rules: Rules, model: Model, search_mode: str, code_mode: str) -> None:
        self._built_from = (tools, rules, model.window)
        self._provider = model.provider
        self._budget = max(model.window // 10, _LEAST_BUDGET)
        self.offer = Offer(tools, rules, plain_schemas=model.provider.plain_schemas)
        more: list[HostTool] = []
        if self.offer.tools and scripts.is_offered(code_mode, model.window):
            more.append(scripts.RunScript())
        host_tools: list[HostTool] = [tool_search.FindTools(self.offer), ReadResult(), *more]
        self.host_tools = {tool.definition["name"]: tool for tool in host_tools}
        self.searching = self._needs_search(search_mode)
        self.definitions = self._choose([tool.definition for tool in more])
        self.cost = tokens(dumps(self.definitions))

    def is_built_from(self, tools: list[Tool], rules: Rules, model: Model) -> bool:
        return self._built_from == (tools, rules, model.window)

    def is_named_in(self, text: str) -> bool:
        names = [*self.offer.by_alias, *(tool["name"] for tool in self.definitions)]
        return any(name in text for name in names)

    @cached_property
    def directory(self) -> str:
        return tool_search.directory(self.offer, self._budget)

    @cached_property
    def _listed(self) -> list[Json]:
        return [self.offer.definition(tool) for tool in self.offer.tools]

    def _needs_search(self, mode: str) -> bool:
        count = len(self.offer.tools)
        if count > self._provider.max_tools:
            return True
        if mode == "off" or count == 0:
            return False
        if mode == "on" or count > MAX_LISTED:
            return True
        return tokens(dumps(self._listed)) > self._budget

    def _choose(self, more: list[Json]) -> list[Json]:
        most = self._provider.max_tools
        if self.searching:
            definitions = self._repaired([tool_search.FIND_TOOLS, tool_search.CALL_TOOL, READ_RESULT, *more])
            return definitions[:most]
        if not self._listed:
            return []  # so that a model which takes no tools can still chat
        # At the provider's very limit, a server's tool counts for more than the host's do.
        definitions = self._listed + self._repaired([READ_RESULT, *more])
        return definitions[:most]

    def _repaired(self, definitions: list[Json]) -> list[Json]:
        plain = self._provider.plain_schemas
        return [tool | {"parameters": repaired(tool["parameters"], plain=plain)} for tool in definitions]

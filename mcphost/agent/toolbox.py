"""Which tools the model is shown: all of them, or their names and a way to load them."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property

from mcphost.agent.host_tools import HostTool, Output, Workspace
from mcphost.agent.results import ReadResult
from mcphost.agent.tokens import tokens
from mcphost.calls.rules import Rules
from mcphost.catalog.names import alias
from mcphost.catalog.search import Index
from mcphost.data import Json, dumps
from mcphost.events import Waiting
from mcphost.models.model import Model
from mcphost.models.schemas import repaired
from mcphost.text import shorten
from mcphost.tools import Tool

FIND_TOOLS: Json = {
    "name": "find_tools",
    "description": "Load tools so that you can call them: by name, or by searching for what they do.",
    "parameters": {
        "type": "object",
        "properties": {
            "names": {"type": "array", "items": {"type": "string"}, "description": "Each as SERVER:TOOL."},
            "query": {"type": "string", "description": "A few words on one thing that you need to do."},
        },
    },
}
MAX_LISTED = 128
_FOUND = 5
_LEAST_BUDGET = 800  # tokens; below this, searching costs as much as it saves
_LONGEST_DESCRIPTION = 8000


class Toolbox:
    """One set of tools for one model. Conversations share it, and each brings the names that it has loaded."""

    def __init__(self, tools: list[Tool], rules: Rules, model: Model, mode: str, more: Sequence[HostTool]) -> None:
        offered = [tool for tool in tools if tool.supported and not rules.deny_every_call(tool)]
        self._rules = rules
        self._more = [tool.definition for tool in more]
        host_tools: list[HostTool] = [FindTools(self), ReadResult(), *more]
        self.host_tools = {tool.definition["name"]: tool for tool in host_tools}
        self.tools, self.window = tools, model.window
        # A tool that is not offered can still be named, so that a call to it meets the rule that denies it.
        self.by_alias = {alias(tool): tool for tool in tools}
        self._offered = {alias(tool): tool for tool in offered}
        self._plain, self._limit = model.provider.plain_schemas, model.provider.max_tools
        self._budget = max(model.window // 10, _LEAST_BUDGET)
        self._definitions: dict[str, tuple[Json, int]] = {}
        too_many = len(offered) > (self._limit if mode == "off" else min(self._limit, MAX_LISTED))
        self.searching = bool(offered) and (
            too_many or mode == "on" or (mode == "auto" and sum(map(self._cost, self._offered)) > self._budget)
        )

    def fits(self, tools: list[Tool], rules: Rules, model: Model) -> bool:
        return self.tools == tools and self._rules is rules and self.window == model.window

    def offer(self, loaded: Iterable[str], *, paging: bool) -> tuple[list[Json], int]:
        """The definitions for a request, and their cost. Loaded tools go last, so that a cached prefix still holds."""
        own = [tool for tool, needed in ((FIND_TOOLS, self.searching), (ReadResult.definition, paging)) if needed]
        own += self._more
        names = list(self._offered)
        if not self.searching:
            own = own[: self._limit - len(names)]  # at the very limit, a tool counts for more than paging does
        else:
            uses = [name for name in loaded if name in self._offered]
            kept, spent = set[str](), 0
            for name in dict.fromkeys(reversed(uses)):  # the tools that were used longest ago make room
                spent += self._cost(name)
                if len(kept) + len(own) >= self._limit or (kept and spent > self.window // 3):
                    break
                kept.add(name)
            names = [name for name in dict.fromkeys(uses) if name in kept]
        cost = sum(map(self._cost, names)) + sum(tokens(dumps(tool)) for tool in own)
        definitions = [self._definitions[name][0] for name in names]
        return (own + definitions if self.searching else definitions + own), cost

    @cached_property
    def directory(self) -> str:
        """For the system prompt: what there is to load, in as much detail as the window allows."""
        by_server: dict[str, list[str]] = {}
        for tool in self._offered.values():
            by_server.setdefault(tool.server, []).append(tool.name)
        for most in (len(self._offered), 50, 20, 8, 3, 0):
            lines = [f"{server}: {_first(names, most)}" for server, names in by_server.items()]
            if tokens(listing := "\n".join(lines)) <= self._budget:
                break
        return f"Load a tool with find_tools before you call it. These are the tools, by server:\n{listing}"

    def find(self, names: list[str], query: str) -> tuple[str, list[str]]:
        """What to tell the model, and the aliases that are now loaded, the best match last."""
        found: list[Tool] = []
        lines = []
        for name in names:
            wanted = re.sub(r":\s+", ":", name.strip())
            matches = [t for key, t in self._offered.items() if wanted in (key, t.label, t.name)]
            found += matches
            lines += [] if matches else [f"There is no tool '{name}'. Try a query."]
        found += self._index.search(query, _FOUND) if query else []
        loaded = {alias(tool): tool for tool in found}
        lines += [f"Loaded {name}: {shorten(tool.summary, 200)}" for name, tool in loaded.items()]
        return "\n".join(lines) or "No tool matches. Try other words, or a name from the list.", list(reversed(loaded))

    @cached_property
    def _index(self) -> Index:
        return Index(list(self._offered.values()))

    def _cost(self, name: str) -> int:
        if name not in self._definitions:
            tool = self._offered[name]
            parameters = repaired(tool.schema, plain=self._plain)
            definition = {
                "name": name,
                "description": tool.description[:_LONGEST_DESCRIPTION],
                "parameters": parameters,
            }
            self._definitions[name] = definition, tokens(dumps(definition))
        return self._definitions[name][1]


class FindTools:
    definition = FIND_TOOLS

    def __init__(self, toolbox: Toolbox) -> None:
        self._toolbox = toolbox

    async def run(self, arguments: Json, workspace: Workspace) -> Output:
        workspace.emit(Waiting("looking for tools"))
        return Output(*self._toolbox.find(arguments.get("names", []), arguments.get("query", "")))


def _first(names: list[str], most: int) -> str:
    return ", ".join(names if len(names) <= most else [*names[:most], f"({len(names) - most} more)"])

"""For more tools than a request can hold: the model reads definitions with `find_tools`, and calls with `call_tool`.

The request's own list of tools never changes, since that would lose the provider's whole cache.
"""

import re
from collections.abc import Sequence

from msgspec import structs

from mcphost.agent.host_tools import Workspace, checked_arguments
from mcphost.agent.offer import Offer
from mcphost.agent.tokens import tokens
from mcphost.catalog.names import alias
from mcphost.data import Json, dumps
from mcphost.events import CallDrafted, Waiting
from mcphost.steps import Step, ToolRequest, ToolResult
from mcphost.text import shorten
from mcphost.tools import Tool

FIND_TOOLS: Json = {
    "name": "find_tools",
    "description": "Get the definitions of tools: by name, or by searching for what they do.",
    "parameters": {
        "type": "object",
        "properties": {
            "names": {"type": "array", "items": {"type": "string"}, "description": "Each as SERVER:TOOL."},
            "query": {
                "type": "string",
                "description": "A few words on one thing that you need to do. Words are matched, so add synonyms.",
            },
        },
    },
}
CALL_TOOL: Json = {
    "name": "call_tool",
    "description": "Call a tool whose definition you have from find_tools.",
    "parameters": {
        "type": "object",
        "properties": {
            "name": {"type": "string", "description": "As SERVER:TOOL."},
            "arguments": {"type": "object", "description": "As the tool's parameters describe them."},
        },
        "required": ["name"],
        "additionalProperties": False,
    },
}
_NAME_FIRST = re.compile(r'\s*\{\s*"name"\s*:\s*"([^"]*)"')
_WHOLE = 5
_AS_A_LINE = 10
_NAMES_FOR_EACH_SERVER = (50, 20, 8, 3, 0)


def directory(offer: Offer, budget: int) -> str:
    """For the system prompt: what there is to find, in as much detail as `budget` tokens allow."""
    by_server: dict[str, list[str]] = {}
    for tool in offer.tools:
        by_server.setdefault(tool.server, []).append(tool.name)
    for most in (len(offer.tools), *_NAMES_FOR_EACH_SERVER):
        listing = "\n".join(f"{server}: {_first(names, most)}" for server, names in by_server.items())
        if tokens(listing) <= budget:
            break
    how = "Get a tool's definition with find_tools, and then call it with call_tool."
    return f"{how} These are the tools, by server:\n{listing}"


def unwrapped(request: ToolRequest) -> ToolRequest:
    """The call that a `call_tool` stands for. Any other request is itself. Raises ValueError, which says the fault."""
    if request.name != CALL_TOOL["name"]:
        return request
    wrapper = checked_arguments(CALL_TOOL, request)
    return structs.replace(request, name=_tidy(wrapper["name"]), arguments=wrapper.get("arguments", {}))


def drafted_name(draft: CallDrafted) -> str:
    """The tool that a call is for, as far as the model has written it."""
    wrapped = _NAME_FIRST.match(draft.opening)
    if draft.name == CALL_TOOL["name"] and wrapped:
        return _tidy(wrapped[1])
    return draft.name


def written_out(tool: Tool) -> str:
    return dumps({"name": tool.label, "description": tool.description, "parameters": tool.schema})


def has_changed_since_found(tool: Tool, steps: Sequence[Step]) -> bool:
    """Whether the tool differs from the last definition of it that the model was given."""
    opening = f'{{"name":{dumps(tool.label)},"description":'
    for step in reversed(steps):
        if isinstance(step, ToolResult) and opening in step.text:
            return written_out(tool) not in step.text
    return False


class FindTools:
    definition = FIND_TOOLS

    def __init__(self, offer: Offer) -> None:
        self._offer = offer

    async def run(self, arguments: Json, workspace: Workspace) -> str:
        workspace.scope.emit(Waiting("looking for tools"))
        lines = []
        wanted: list[Tool] = []
        for name in arguments.get("names", []):
            matches = self._called(_tidy(name))
            wanted += matches
            if not matches:
                lines.append(f"There is no tool '{name}'. Try a query.")
        ranked: list[Tool] = []
        if arguments.get("query"):
            ranked = self._offer.index.search(arguments["query"], _WHOLE + _AS_A_LINE)
        lines += _describe([*wanted, *ranked[:_WHOLE]], ranked[_WHOLE:], workspace.budget)
        return "\n".join(lines) or "No tool matches. Try other words, or a name from the list."

    def _called(self, name: str) -> list[Tool]:
        return [tool for tool in self._offer.tools if name in (tool.label, tool.name, alias(tool))]


def _describe(best: list[Tool], others: list[Tool], budget: int) -> list[str]:
    """The best whole, as far as they fit in `budget` tokens, and then one line for each of the rest."""
    whole: dict[str, str] = {}
    room = budget * 3 // 4
    for tool in best:
        if tool.label in whole:
            continue
        definition = written_out(tool)
        room -= tokens(definition)
        if whole and room < 0:
            break
        whole[tool.label] = definition
    brief = {tool.label: shorten(tool.summary, 120) for tool in (*best, *others) if tool.label not in whole}
    lines = list(whole.values())
    if brief:
        lines.append("For the definitions of these, ask by name:")
        lines += [f"{label}: {summary}" for label, summary in brief.items()]
    return lines


def _tidy(name: str) -> str:
    """The directory has a space after each server's name, and models copy it."""
    return re.sub(r":\s+", ":", name.strip())


def _first(names: list[str], most: int) -> str:
    if len(names) > most:
        names = [*names[:most], f"({len(names) - most} more)"]
    return ", ".join(names)

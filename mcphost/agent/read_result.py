"""The tool with which a model reads on in a result that was too long."""

import re

from mcphost.agent.host_tools import Workspace
from mcphost.agent.results import whole_text
from mcphost.agent.tokens import head
from mcphost.data import Json

READ_RESULT: Json = {
    "name": "read_result",
    "description": "Read on in a tool result that was cut or left out, or search it.",
    "parameters": {
        "type": "object",
        "properties": {
            "id": {"type": "integer", "description": "From the note where it was cut."},
            "offset": {"type": "integer", "description": "The character to start from."},
            "search": {"type": "string", "description": "Show only the places that hold this plain text."},
        },
        "required": ["id"],
    },
}
_BEFORE_A_MATCH = 100  # characters
_AFTER_A_MATCH = 200


class ReadResult:
    definition = READ_RESULT

    async def run(self, arguments: Json, workspace: Workspace) -> str:
        position = int(arguments["id"])
        result = workspace.result_at(position)
        if result is None:
            return f"There is no result {position}."
        text = whole_text(result)
        offset = max(int(arguments.get("offset", 0)), 0)
        budget = workspace.budget * 4 // 5  # with its closing note, a page must not need cutting itself
        if arguments.get("search"):
            return _matches(text, arguments["search"], offset, budget) or f"Result {position} does not hold that text."
        return _page(text, offset, budget)


def _page(text: str, offset: int, budget: int) -> str:
    page = head(text[offset:], budget)
    end = min(offset + len(page), len(text))
    rest = "This is the end."
    if end < len(text):
        rest = f"Go on with offset={end}."
    return f"{page}\n[Characters {offset:,} to {end:,} of {len(text):,}. {rest}]"


def _matches(text: str, search: str, offset: int, budget: int) -> str:
    found = ""
    for match in re.compile(re.escape(search), re.IGNORECASE).finditer(text, offset):
        around = text[max(match.start() - _BEFORE_A_MATCH, 0) : match.end() + _AFTER_A_MATCH]
        with_this_one = f"{found}[offset {match.start()}] {around}\n"
        if found and head(with_this_one, budget) != with_this_one:
            return f"{found}[There are more: search again with offset={match.start()}.]"
        found = with_this_one
    return found

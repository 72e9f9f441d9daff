"""A server's resources, offered as one more tool, so that reading one passes the gate like any call."""

from collections.abc import Awaitable, Callable

from mcphost.content import text_block
from mcphost.data import Json, dumps
from mcphost.tools import RESOURCE_TOOL, Tool

_DEFINITION = {
    "name": RESOURCE_TOOL,
    "description": "Read one of this server's resources by its URI, or list them all if no URI is given.",
    "inputSchema": {"type": "object", "properties": {"uri": {"type": "string"}}, "additionalProperties": False},
    "annotations": {"readOnlyHint": True},
}
_LISTED_FIELDS = ("uri", "uriTemplate", "name", "description", "mimeType")


def resource_tool(server: str) -> Tool:
    return Tool(server, RESOURCE_TOOL, _DEFINITION)


def is_resource_tool(tool: Tool) -> bool:
    """A server may have a tool of its own by that name."""
    return tool.definition is _DEFINITION


async def read_as_result(request: Callable[[str, Json], Awaitable[Json]], uri: str) -> Json:
    read = await request("resources/read", {"uri": uri})
    return {"content": [{"type": "resource", "resource": part} for part in read["contents"]]}


def list_as_result(resources: list[Json]) -> Json:
    lines = []
    for resource in resources:
        lines.append(dumps({key: resource[key] for key in _LISTED_FIELDS if key in resource}))
    return {"content": [text_block("\n".join(lines))]}

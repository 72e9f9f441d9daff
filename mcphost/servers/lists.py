"""Reading one of a server's lists, through all of its pages."""

from collections.abc import Awaitable, Callable
from typing import Literal, NamedTuple

from mcphost.data import Json

MAX_PAGES = 5000
ListKind = Literal["tools", "prompts", "resources", "resourceTemplates"]
Request = Callable[[str, Json], Awaitable[Json]]


class _List(NamedTuple):
    capability: str
    method: str
    key: str  # the field that tells its items apart


_LISTS = {
    "tools": _List("tools", "tools/list", "name"),
    "prompts": _List("prompts", "prompts/list", "name"),
    "resources": _List("resources", "resources/list", "uri"),
    "resourceTemplates": _List("resources", "resources/templates/list", "uriTemplate"),
}


def is_offered(kind: ListKind, capabilities: Json) -> bool:
    return _LISTS[kind].capability in capabilities


async def all_pages(kind: ListKind, request: Request) -> tuple[list[Json], bool]:
    """Each item once, and whether the list came to an end."""
    _, method, key = _LISTS[kind]
    found: dict[str, Json] = {}
    cursors: set[str] = set()
    params: Json = {}
    while True:
        page = await request(method, params)
        for item in page.get(kind, []):
            found.setdefault(item[key], item)
        cursor = page.get("nextCursor")
        if cursor is None:  # "" is a cursor like any other
            return list(found.values()), True
        if cursor in cursors or len(cursors) >= MAX_PAGES:
            return list(found.values()), False
        cursors.add(cursor)
        params = {"cursor": cursor}

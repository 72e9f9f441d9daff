"""Reading one of a server's lists, through all of its pages."""

import math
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


class Pages(NamedTuple):
    items: list[Json]  # each once
    is_whole: bool  # whether the list came to an end
    seconds_good: float  # the shortest time that a page named


_LISTS = {
    "tools": _List("tools", "tools/list", "name"),
    "prompts": _List("prompts", "prompts/list", "name"),
    "resources": _List("resources", "resources/list", "uri"),
    "resourceTemplates": _List("resources", "resources/templates/list", "uriTemplate"),
}


def is_offered(kind: ListKind, capabilities: Json) -> bool:
    return _LISTS[kind].capability in capabilities


async def all_pages(kind: ListKind, request: Request) -> Pages:
    _, method, key = _LISTS[kind]
    found: dict[str, Json] = {}
    cursors: set[str] = set()
    params: Json = {}
    seconds = math.inf
    while True:
        page = await request(method, params)
        for item in page.get(kind, []):
            found.setdefault(item[key], item)
        if page.get("ttlMs", 0) > 0:
            seconds = min(seconds, page["ttlMs"] / 1000)
        cursor = page.get("nextCursor")
        if cursor is None:  # "" is a cursor like any other
            return Pages(list(found.values()), True, seconds)
        if cursor in cursors or len(cursors) >= MAX_PAGES:
            return Pages(list(found.values()), False, seconds)
        cursors.add(cursor)
        params = {"cursor": cursor}

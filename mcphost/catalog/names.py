"""The names by which a model knows tools."""

import re

from mcphost.data import digest
from mcphost.tools import Tool

_LONGEST_NAME = 64
_ILLEGAL_CHARACTER = re.compile(r"[^A-Za-z0-9_-]")
_PLAIN_SERVER = re.compile(r"[A-Za-z](?:[A-Za-z0-9-]|_(?=[A-Za-z0-9-]))*")


def alias(tool: Tool) -> str:
    """A name that every provider takes. It depends on this tool alone, so it is the same in every run.

    A plain server name has no double or trailing underscore, so no two plain aliases collide. The rest get a hash.
    """
    name = f"{tool.server}__{tool.name}"
    if _PLAIN_SERVER.fullmatch(tool.server) and re.fullmatch(rf"[A-Za-z0-9_-]{{1,{_LONGEST_NAME}}}", name):
        return name
    own = _ILLEGAL_CHARACTER.sub("_", tool.name).lstrip("_")[:48]
    ending = f"_{digest(tool.server, tool.name)[:6]}__{own}"
    server = _ILLEGAL_CHARACTER.sub("_", tool.server)
    if not server[0].isalpha():
        server = f"s{server}"
    return server[: _LONGEST_NAME - len(ending)] + ending

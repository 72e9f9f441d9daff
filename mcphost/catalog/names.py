"""The names by which a model knows tools."""

import re

from mcphost.data import digest
from mcphost.tools import Tool

_LONGEST_NAME = 64
_PLAIN_SERVER = re.compile(r"[A-Za-z](?:[A-Za-z0-9-]|_(?=[A-Za-z0-9-]))*")


def alias(tool: Tool) -> str:
    """A name that every provider takes. It depends on this tool alone, so it is the same in every run.

    A plain server name has no double or trailing underscore, so no two plain aliases collide. The rest get a hash.
    """
    name = f"{tool.server}__{tool.name}"
    if _PLAIN_SERVER.fullmatch(tool.server) and re.fullmatch(rf"[A-Za-z0-9_-]{{1,{_LONGEST_NAME}}}", name):
        return name
    server, own = (re.sub(r"[^A-Za-z0-9_-]", "_", part) for part in (tool.server, tool.name))
    own = own.lstrip("_")[:48]
    server = (server if server[0].isalpha() else f"s{server}")[: _LONGEST_NAME - len(own) - 9]
    return f"{server}_{digest(tool.server, tool.name)[:6]}__{own}"

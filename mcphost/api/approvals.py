"""The rules and grants, and what they would decide."""

from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from msgspec import Struct

from mcphost.api.core import Core
from mcphost.calls.gate import Verdict
from mcphost.config.launch import mask_target
from mcphost.config.settings import Rule
from mcphost.data import Json
from mcphost.errors import UsageError
from mcphost.tools import Tool

if TYPE_CHECKING:
    from mcphost.api.chats import Chat

__all__ = ["Approvals", "Grant", "Rule", "Verdict"]

_ORDER = ("deny", "ask", "allow")


class Grant(Struct, frozen=True):
    """A lasting yes. One that was given for a chat has no `time` and no `target`."""

    server: str
    tool: str
    time: float | None = None
    target: str | None = None  # the command or address that it was given for

    @property
    def label(self) -> str:
        return f"{self.server}:{self.tool}"


class Approvals:
    def __init__(self, core: Core) -> None:
        self._core = core

    def rules(self) -> list[Rule]:
        """In the order in which they are weighed."""
        return sorted(self._core.host.gate.rules.all, key=lambda rule: _ORDER.index(rule.action))

    def grants(self, chat: "Chat | None" = None) -> list[Grant]:
        """The saved ones, and those of `chat`."""
        saved = self._core.store.grants.all()
        grants = [Grant(grant.server, grant.tool, grant.time, mask_target(grant.shown)) for grant in saved]
        if chat:
            grants += [Grant(server, tool) for server, tool in chat.scope.grants]
        return grants

    def revoke(self, pattern: str, chat: "Chat | None" = None) -> list[str]:
        """`pattern` is SERVER:TOOL with globs, or a server's name for all of its grants. Returns their labels."""
        glob = pattern
        if ":" not in pattern:
            glob = f"{pattern}:*"
        chosen = [grant for grant in self.grants(chat) if grant.label == glob or fnmatchcase(grant.label, glob)]
        if not chosen:
            raise UsageError(f"No grant matches '{pattern}'. `mcphost approvals` lists them.")
        for grant in chosen:
            self._core.store.grants.remove(grant.server, grant.tool)
            if chat:
                chat.scope.grants.pop((grant.server, grant.tool), None)
        return sorted({grant.label for grant in chosen})

    async def explain(self, server: str, tool: str, arguments: Json | None = None) -> Verdict:
        """What would decide this call if a model made it. The server is started, but nothing is called."""
        host = self._core.host
        return host.judge(await host.servers.tool(server, tool), arguments or {}, self._core.scope)

    def denies_every_call(self, tool: Tool) -> bool:
        return self._core.host.gate.rules.deny_every_call(tool)

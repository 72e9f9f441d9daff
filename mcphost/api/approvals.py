"""The rules and grants, and what they would decide."""

from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from msgspec import Struct, structs

from mcphost.api.core import Core
from mcphost.calls.gate import Verdict
from mcphost.calls.grants import grant_for_chat
from mcphost.calls.rules import Rules
from mcphost.calls.rules.naming import names, names_tool
from mcphost.config.launch import mask_target
from mcphost.config.rules import parse_rule
from mcphost.config.settings import Rule
from mcphost.data import Json
from mcphost.errors import UsageError
from mcphost.tools import Tool

if TYPE_CHECKING:
    from mcphost.api.chats import Chat

__all__ = ["Approvals", "Grant", "Rule", "Verdict"]

_ORDER = ("deny", "ask", "allow")


class Grant(Struct, frozen=True):
    """A lasting yes. One that was given for a chat has no `time` and no `target`, and may be a rule with globs."""

    server: str
    tool: str
    time: float | None = None
    target: str | None = None  # the command or address that it was given for
    folder: str | None = None  # where a call's paths must be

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
        grants = []
        for saved in self._core.store.grants.all():
            grants.append(Grant(saved.server, saved.tool, saved.time, mask_target(saved.shown), saved.within or None))
        if chat:
            grants += [Grant(grant.rule.server, grant.rule.tool) for grant in chat.scope.grants.values()]
        return grants

    async def allow(self, rule: str, chat: "Chat") -> list[Tool]:
        """Grant the tools that `rule` names now, until `chat` ends. Returns them. `deny` and `ask` rules still win."""
        host = self._core.host
        parsed = parse_rule("allow", rule, "this chat")
        parsed = structs.replace(parsed, text=f"{parsed.server}:{parsed.tool}")
        servers = [server for server in host.servers.active if names(parsed, server.name)]
        known = host.servers.known_tools()
        await host.servers.start(server for server in servers if known[server.name] is None)
        named = [tool for tool in await host.servers.tools() if names_tool(parsed, tool)]
        tools = [tool for tool in named if not self.denies_every_call(tool)]
        if named and not tools:
            raise UsageError(f"A deny rule covers {rule}, so it cannot be allowed. Remove that rule first.")
        if not tools:
            typos = Rules([parsed]).likely_typos(host.servers.known_tools())
            raise UsageError(next(typos, f"No tool that is available now matches {rule}."))
        grant_for_chat(chat.scope.grants, parsed, [(tool, host.servers.get(tool.server).launch) for tool in tools])
        return tools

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
                chat.scope.grants.pop(grant.label, None)
        return sorted({grant.label for grant in chosen})

    async def explain(self, server: str, tool: str, arguments: Json | None = None) -> Verdict:
        """What would decide this call if a model made it. The server is started, but nothing is called."""
        host = self._core.host
        return host.judge(await host.servers.tool(server, tool), arguments or {}, self._core.scope)

    def denies_every_call(self, tool: Tool) -> bool:
        return self._core.host.gate.rules.deny_every_call(tool)

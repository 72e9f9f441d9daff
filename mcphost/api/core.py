"""What the parts of one client share. Each piece is opened only when it is first needed."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from mcphost.api.options import Options
from mcphost.calls.scope import Scope
from mcphost.data import Json
from mcphost.errors import UsageError
from mcphost.events import Emit, Events, Notice
from mcphost.questions import Answerers
from mcphost.store import Store

if TYPE_CHECKING:
    from mcphost.agent.agents import Agents
    from mcphost.agent.host_tools import HostTool
    from mcphost.calls.host import Host
    from mcphost.config.settings import Config
    from mcphost.models.backend import OpenBackend
    from mcphost.models.meter import Meter


class Core:
    def __init__(
        self,
        options: Options,
        command: str,
        answerers: Answerers,
        on_event: Emit,
        in_process: Mapping[str, object],
        open_backend: "OpenBackend | None",
        host_tools: "Sequence[HostTool]",
    ) -> None:
        self.options = options
        self.command = command
        self.on_event = on_event
        self.notices = Events(on_event)
        self.events = Events(on_event, parent=self.notices)
        self.scope = Scope(emit=self.events.emit, sampler=self)
        self._answerers = answerers
        self._in_process = in_process
        self._open_backend = open_backend
        self._host_tools = host_tools
        self._store: Store | None = None
        self._host: Host | None = None
        self._agents: Agents | None = None
        self._meter: Meter | None = None
        self._is_closed = False

    @property
    def store(self) -> Store:
        self._require_open()
        if self._store is None:
            self._store = Store()
        return self._store

    @property
    def host(self) -> "Host":
        """Raises McphostError if the config is wrong."""
        self._require_open()
        if self._host is None:
            self._host = self._open_host()
        return self._host

    @property
    def agents(self) -> "Agents":
        if self._agents is None:
            self._agents = self.new_agents()
        return self._agents

    @property
    def meter(self) -> "Meter":
        from mcphost.models.meter import Meter

        if self._meter is None:
            self._meter = Meter(self.store.usage.add, self.options.max_cost)
        return self._meter

    def new_agents(self, **changes: Any) -> "Agents":
        """Agents apart from those of the client's chats, with other `AgentOptions`."""
        from mcphost.agent.agent import AgentOptions
        from mcphost.agent.agents import Agents
        from mcphost.agent.instructions import Instructions

        options = AgentOptions(
            instructions=Instructions(self.store.memory, self.notices.emit),
            system=self.options.system,
            max_steps=self.options.max_steps,
            require_servers=self.options.require_servers,
            host_tools=self._host_tools,
            **changes,
        )
        return Agents(self.host, options, self.meter, self._open_backend)

    @property
    def model(self) -> str | None:
        return self.options.model or self.host.config.model

    @property
    def model_label(self) -> str:
        return self.agents.get(self.model).model.label

    async def sample(self, params: Json) -> Json:
        """Answer a server's sampling request during a call that belongs to no chat."""
        from mcphost.agent.sampling import sample

        result, _ = await sample(self.agents.get(self.model).model, params, self.events.emit)
        return result

    def read_config(self) -> "Config":
        from mcphost.config.layers import load

        return load(self.options.config, demo=self.options.demo, trusts=self.store.memory.trusts)

    async def reload(self) -> None:
        await self.host.reload(self._announced(self.read_config()))
        if self._agents:
            self._agents.forget()

    async def close(self) -> None:
        try:
            await asyncio.gather(*(part.close() for part in (self._host, self._agents) if part))
        finally:
            self._is_closed = True
            if self._store:
                self._store.close()

    def _require_open(self) -> None:
        if self._is_closed:
            raise UsageError("This client is closed. Use it inside its `async with` block.")

    def _open_host(self) -> "Host":
        from mcphost.calls.host import Host
        from mcphost.config.rules import parse_rule

        rules = [parse_rule("allow", rule, "--allow") for rule in self.options.allow]
        rules += [parse_rule("deny", rule, "--deny") for rule in self.options.deny]
        host = Host(
            self._announced(self.read_config()),
            self.store,
            self.command,
            self.notices,
            self._answerers,
            more_rules=rules,
            yes=self.options.yes,
            in_process=self._in_process,
        )
        if self.options.servers:
            host.servers.keep_only(self.options.servers)
        return host

    def _announced(self, config: "Config") -> "Config":
        from mcphost.config.layers import untrusted_notice

        if config.untrusted:
            self.notices.emit(Notice(untrusted_notice(config.untrusted)))
        for text in config.left_out:
            self.notices.emit(Notice(text))
        return config

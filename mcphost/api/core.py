"""What the parts of one client share. Each piece is opened only when it is first needed."""

import asyncio
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from mcphost.api.options import Options
from mcphost.calls.scope import Scope
from mcphost.data import Json
from mcphost.errors import UsageError
from mcphost.events import Emit, Events, Notice
from mcphost.questions import Answerers
from mcphost.store import Store

if TYPE_CHECKING:
    from mcphost.agent.agent import AgentOptions
    from mcphost.agent.agents import Agents
    from mcphost.api.resolving import Resolved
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
    ) -> None:
        self.options = options  # as they were given; `resolved` has them with the profile's filled in
        self.command = command
        self.on_event = on_event
        self.notices = Events(on_event)
        self.events = Events(on_event, parent=self.notices)
        self.scope = Scope(emit=self.events.emit, sampler=self)
        self._answerers = answerers
        self._in_process = in_process
        self._open_backend = open_backend
        self._store: Store | None = None
        self._config: Config | None = None  # without any profile
        self._resolved: Resolved | None = None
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
    def first_profile(self) -> str:
        """The name of the one that this client starts with, or nothing."""
        if self.options.profile is None:
            return os.environ.get("MCPHOST_PROFILE", "")
        return self.options.profile

    @property
    def resolved(self) -> "Resolved":
        """Raises McphostError if the config or the profile is wrong."""
        if self._resolved is None:
            self._resolved = self._resolve(self._read_config_once(), self.first_profile)
        return self._resolved

    @property
    def agents(self) -> "Agents":
        if self._agents is None:
            self._agents = self.new_agents()
        return self._agents

    @property
    def meter(self) -> "Meter":
        from mcphost.models.meter import Meter

        if self._meter is None:
            limit_name = "--max-cost"
            if self.options.max_cost is None:
                limit_name = "the profile's max_cost"
            self._meter = Meter(self.store.usage.add, self.resolved.options.max_cost, limit_name)
        return self._meter

    def new_agents(self, **changes: Any) -> "Agents":
        """Agents apart from those of the client's chats, with other `AgentOptions`."""
        from mcphost.agent.agents import Agents

        return Agents(self.host, self._agent_options(**changes), self.meter, self._open_backend)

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
        before = self.resolved
        config = self._read_config_and_warn()
        resolved = self._resolve(config, before.options.profile or "")
        self._config = config
        await self._change_to(resolved, self._switched_by_hand())

    async def use_profile(self, name: str) -> None:
        """If it cannot be used, this raises McphostError and nothing has changed."""
        await self._change_to(self._resolve(self._read_config_once(), name), switched={})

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

    def _read_config_once(self) -> "Config":
        if self._config is None:
            self._config = self._read_config_and_warn()
        return self._config

    def _resolve(self, config: "Config", profile: str) -> "Resolved":
        from mcphost.api.resolving import resolve

        resolved = resolve(self.options, config, profile, self._in_process)
        if resolved.profile and len(resolved.profile.files) > 1:
            own, project = resolved.profile.files
            text = (
                f"The profile '{profile}' is in both {own} and {project}."
                " The rules of both apply. Where both set any other key, your own file's value is used."
            )
            self.notices.emit(Notice(text))
        return resolved

    def _switched_by_hand(self) -> dict[str, bool]:
        """The servers that are not as the options and the config have them, each with whether it is off."""
        wanted = self.resolved.servers
        switched = {}
        for server in self.host.servers:
            is_left_out = server.settings.disabled
            if wanted is not None:
                is_left_out = server.name not in wanted
            if server.off != is_left_out:
                switched[server.name] = server.off
        return switched

    async def _change_to(self, resolved: "Resolved", switched: Mapping[str, bool]) -> None:
        """Ctrl-C cannot leave half of it. `switched` is as `_switched_by_hand` gives it."""
        host = self.host
        self._resolved = resolved
        if self._meter and self._meter.limit != resolved.options.max_cost:
            self._meter = None  # another limit counts from now
        if self._agents:
            self._agents.start_over(self._agent_options(), self.meter)
        host.servers.keep_only(resolved.servers, eager=bool(self.options.servers))
        self._switch_back(switched)
        try:
            await host.reload(resolved.config)
        finally:
            self._switch_back(switched)  # a server whose entry has changed is a new one
        await host.servers.stop_those_switched_off()

    def _switch_back(self, switched: Mapping[str, bool]) -> None:
        for server in self.host.servers:
            server.off = switched.get(server.name, server.off)

    def _agent_options(self, **changes: Any) -> "AgentOptions":
        from mcphost.agent.agent import AgentOptions
        from mcphost.agent.instructions import Instructions

        options = self.resolved.options
        return AgentOptions(
            instructions=Instructions(self.store.memory, self.notices.emit),
            system=options.system,
            max_steps=options.max_steps,
            require_servers=options.require_servers,
            **changes,
        )

    def _open_host(self) -> "Host":
        from mcphost.calls.host import Host
        from mcphost.config.rules import parse_rule

        rules = [parse_rule("allow", rule, "--allow") for rule in self.options.allow]
        rules += [parse_rule("deny", rule, "--deny") for rule in self.options.deny]
        host = Host(
            self.resolved.config,
            self.store,
            self.command,
            self.notices,
            self._answerers,
            more_rules=rules,
            yes=self.options.yes,
            in_process=self._in_process,
        )
        host.servers.keep_only(self.resolved.servers, eager=bool(self.options.servers))
        return host

    def _read_config_and_warn(self) -> "Config":
        from mcphost.config.layers import untrusted_notice

        config = self.read_config()
        if config.untrusted:
            self.notices.emit(Notice(untrusted_notice(config.untrusted)))
        for text in config.left_out:
            self.notices.emit(Notice(text))
        return config

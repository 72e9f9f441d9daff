"""The Python API. The commands are built on the same `Client`."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mcphost.answers import Answer
from mcphost.calls.host import Host, Origin, People
from mcphost.config import layers
from mcphost.config.rules import parse_rule
from mcphost.config.settings import Config
from mcphost.config.variables import expand
from mcphost.data import Json
from mcphost.errors import ConfigError, UsageError
from mcphost.events import Emit, Event, Notice, ignore
from mcphost.questions import Choice, Question
from mcphost.schema.arguments import json_arguments
from mcphost.steps import Step, User
from mcphost.store import Store
from mcphost.tools import Call, Tool

if TYPE_CHECKING:
    from mcphost.agent.conversation import Conversation
    from mcphost.agent.loop import Agent
    from mcphost.agent.setting import Setting
    from mcphost.models.model import Model


class Client:
    """An open host. Servers start when they are first needed, and stop when the `async with` block ends."""

    def __init__(self, host: Host, model: str | None, system: str | None, max_steps: int | None) -> None:
        self.host = host
        self.model_name = model or host.config.model
        self._system, self._max_steps = system, max_steps
        self._models: list[Model] = []
        self._setting: Setting | None = None
        self._surveyed = False

    async def tools(self, server: str | None = None) -> list[Tool]:
        """The tools of one server, or of all. Raises McphostError if a server that is needed does not start."""
        if server:
            await self.host.server(server).listing("tools")
            return list(self.host.servers[server].tools.values())
        await self.host.start_required()
        return [tool for tool in await self.host.tools() if tool.name in self.host.servers[tool.server].tools]

    async def call(self, server: str, tool: str, arguments: Json | None = None) -> Call:
        """Call a tool as the program's own act, which only a `deny` rule stops. Check the `outcome` of the result."""
        try:
            plain = json_arguments(json.dumps(arguments or {}, allow_nan=False))
        except (TypeError, ValueError) as error:
            raise UsageError(f"The arguments are not JSON: {error}. Pass plain values.") from error
        return await self.host.call(Call(server, tool, plain), Origin(own=True))

    async def ask(self, prompt: str, *, schema: Json | None = None, resume: str | None = None) -> Answer:
        """Ask the model, which may call tools. `resume` takes the `conversation` of an earlier answer."""
        return await (await self.agent(self.conversation(resume), self.host.emit, schema)).ask(User(prompt))

    async def stream(
        self, prompt: str, *, schema: Json | None = None, resume: str | None = None
    ) -> AsyncIterator[Event | Answer]:
        """As `ask`, but yields each event as it happens. The last item is the answer."""
        events: asyncio.Queue[Event | None] = asyncio.Queue()
        agent = await self.agent(self.conversation(resume), events.put_nowait, schema)
        turn = asyncio.create_task(agent.ask(User(prompt)))
        turn.add_done_callback(lambda _: events.put_nowait(None))
        try:
            while event := await events.get():
                yield event
            yield turn.result()
        finally:
            turn.cancel()
            await asyncio.wait([turn])

    # What follows serves the commands, and may change.

    def use_model(self, name: str | None = None, *, retries: int = 4) -> "Setting":
        """The current model with all that goes with it. A `name` replaces it. Nothing is contacted."""
        from mcphost.agent.setting import Setting
        from mcphost.models.model import Model

        if name or not self._setting:
            if not (name := name or self.model_name):
                raise UsageError("No model is chosen. Name one as PROVIDER/MODEL; `mcphost models` lists them.")
            try:
                name = expand(name)
            except ConfigError as error:
                raise ConfigError(f"The model {name} cannot be used: {error}.") from None
            self._models.append(model := Model(name, self.host.config.providers, retries=retries))
            self._setting, self.model_name = Setting(self.host, model, self._system, self._max_steps), model.label
        return self._setting

    def forget_model(self) -> None:
        self._setting = self.model_name = None

    async def prepare(self) -> "Setting":
        """Have the model and every server ready, so that no question is answered without its tools."""
        setting = self.use_model()
        if not self._surveyed:
            loading = asyncio.create_task(setting.model.prepare(self.host.emit))
            try:
                await self.host.start_required()
                await self.host.survey()
                await loading
            finally:
                loading.cancel()
            self._surveyed = True
        return setting

    async def agent(self, conversation: "Conversation", emit: Emit, schema: Json | None = None) -> "Agent":
        from mcphost.agent.loop import Agent

        return Agent(await self.prepare(), conversation, emit, schema)

    def conversation(self, resume: str | None = None, *, save: bool = True) -> "Conversation":
        from mcphost.agent.conversation import Conversation, new_id

        saved = self.host.store.conversations
        id = saved.find(resume).id if resume else new_id()
        steps = saved.steps(id) if resume else []
        if not save:
            return Conversation(new_id(), steps, private=True)

        def append(position: int, step: Step) -> None:
            saved.append(id, self.host.command, self.model_name or "", position, step)

        return Conversation(id, steps, save=append)

    async def close(self) -> None:
        await asyncio.gather(self.host.close(), *(model.close() for model in self._models))


@asynccontextmanager
async def open_client(
    config: Config,
    store: Store,
    command: str,
    *,
    model: str | None = None,
    system: str | None = None,
    max_steps: int | None = None,
    allow: Iterable[str] = (),
    deny: Iterable[str] = (),
    **host_options: Any,
) -> AsyncIterator[Client]:
    rules = [parse_rule("allow", rule, "--allow") for rule in allow]
    rules += [parse_rule("deny", rule, "--deny") for rule in deny]
    client = Client(Host(config, store, command, rules=rules, **host_options), model, system, max_steps)
    try:
        yield client
    finally:
        closing_down = asyncio.create_task(client.close())
        try:
            await asyncio.shield(closing_down)
        finally:
            await closing_down  # a signal that comes now must not leave a server running


@asynccontextmanager
async def open_host(
    config: str | Path | None = None,
    *,
    servers: Mapping[str, object] | None = None,
    model: str | None = None,
    system: str | None = None,
    max_steps: int | None = None,
    allow: Iterable[str] = (),
    deny: Iterable[str] = (),
    approve: Callable[[Question], Awaitable[bool | Choice]] | None = None,
    on_event: Emit = ignore,
) -> AsyncIterator[Client]:
    """Open a host on a config file, or on the files that the `mcphost` command would use.

    `servers` adds the SDK's `MCPServer` objects, by name, which run in this process. A call that the model makes
    runs only if a rule or a saved grant allows it, or `approve` returns True.
    """

    async def ask(question: Question) -> Choice:
        answer = await approve(question) if approve else False
        return answer if isinstance(answer, Choice) else Choice("once" if answer is True else "no")

    with closing(Store()) as store:
        async with open_client(
            layers.load(config, demo=False, trusts=store.memory.trusts),
            store,
            "api",
            model=model,
            system=system,
            max_steps=max_steps,
            allow=allow,
            deny=deny,
            people=People(ask if approve else None),
            emit=on_event,
            in_process=servers,
        ) as client:
            if untrusted := client.host.config.untrusted:
                on_event(Notice(layers.untrusted_notice(untrusted)))
            yield client

"""The one door to every server: find the tool, check the arguments, ask the gate, call, record."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from contextlib import suppress
from functools import partial

from msgspec import Struct, structs

from mcphost.calls.gate import Gate
from mcphost.config.settings import Config, Rule, ServerEntry, ServerSettings
from mcphost.content import text_block
from mcphost.data import Json, dumps
from mcphost.errors import (
    Failure,
    McphostError,
    OutcomeUnknownError,
    ServerError,
    StoreError,
    UnavailableError,
    UsageError,
)
from mcphost.events import CallEnded, CallProgress, CallStarted, Emit, Notice, ignore
from mcphost.questions import Approve, Respond
from mcphost.schema.arguments import argument_problems, coerce_arguments
from mcphost.schema.shape import secret_properties
from mcphost.schema.validation import problems
from mcphost.secrets import redact
from mcphost.servers.server import Server
from mcphost.store import Store
from mcphost.text import suggest
from mcphost.tools import RESOURCE_TOOL, Call, Outcome, Tool

_RESOURCE_DEFINITION = {
    "name": RESOURCE_TOOL,
    "description": "Read one of this server's resources by its URI, or list them all if no URI is given.",
    "inputSchema": {"type": "object", "properties": {"uri": {"type": "string"}}, "additionalProperties": False},
    "annotations": {"readOnlyHint": True},
}


class People(Struct):
    """Who answers questions. Where nobody does, the answer is no."""

    approve: Approve | None = None
    elicit: Respond | None = None
    sample: Respond | None = None


class Origin(Struct, kw_only=True):
    """Where a call comes from. `own` marks one that the user wrote; `private` keeps its arguments out of the log."""

    own: bool = False
    conversation: str | None = None
    private: bool = False
    in_doubt: Collection[str] = ()
    emit: Emit | None = None
    sending: Callable[[Call], Awaitable[None]] | None = None


class Host:
    def __init__(
        self,
        config: Config,
        store: Store,
        command: str,
        *,
        rules: Iterable[Rule] = (),
        yes: bool = False,
        people: People | None = None,
        emit: Emit = ignore,
        in_process: Mapping[str, object] | None = None,
    ) -> None:
        self.config, self.store, self.command, self.emit = config, store, command, emit
        self.people = people or People()
        self._extra_rules = list(rules)
        self.gate = Gate([*config.rules, *self._extra_rules], store.grants, yes=yes, approve=self.people.approve)
        self.servers = {name: self._supervise(entry) for name, entry in config.servers.items()}
        for name, server in (in_process or {}).items():
            self.servers[name] = self._supervise(ServerEntry(name, ServerSettings()), server)
        self._with_resources: set[str] = set()
        self._only: Collection[str] = ()
        self._warned: set[str] = set()
        self._calls, self._idle = 0, asyncio.Event()
        self._idle.set()

    def server(self, name: str) -> Server:
        if name not in self.servers:
            hint = suggest(name, self.servers) if self.servers else "Add one with `mcphost add`, or try --demo."
            raise UsageError(f"There is no server '{name}'. {hint}")
        return self.servers[name]

    def keep_only(self, names: Collection[str]) -> None:
        """Switch off every server but these, now and after a reload."""
        self._only = names
        chosen = [self.server(name) for name in names]
        for server in self.servers.values() if chosen else ():
            server.off = server not in chosen

    def keep_alive(self, name: str, seconds: float | None) -> None:
        """Overrule the config, for a server that has not started yet."""
        entry = self.server(name).entry
        settings = structs.replace(entry.settings, keep_alive=seconds)
        self.servers[name] = self._supervise(structs.replace(entry, settings=settings))

    @property
    def active(self) -> list[Server]:
        return [server for server in self.servers.values() if not server.off]

    async def start(self, servers: Iterable[Server] | None = None) -> list[Server]:
        """Start servers all at once, and wait for them. Returns those that failed."""
        chosen = self.active if servers is None else list(servers)
        if starts := [server.start() for server in chosen]:
            for start in (await asyncio.wait(starts))[0]:
                if not start.cancelled():
                    start.result()
        return [server for server in chosen if server.error]

    async def start_required(self, servers: Iterable[Server] | None = None) -> None:
        """As `start`, but a script must not go on without a server, unless it is `optional`."""
        failed = await self.start(servers)
        if needed := [server.error for server in failed if server.error and not server.settings.optional]:
            hint = "To go on without it, name the other servers with --server, or set optional = true in its entry."
            raise type(needed[0])("\n".join([*map(str, needed), hint]))
        for server in failed:
            self.emit(Notice(f"Going on without an optional server. {server.error}"))

    async def survey(self) -> None:
        """Learn which servers have resources to offer a model, and warn of rules that name nothing."""

        async def look(server: Server) -> None:
            with suppress(McphostError, TimeoutError):
                async with asyncio.timeout(5):
                    if await server.listing("resources") or await server.listing("resourceTemplates"):
                        self._with_resources.add(server.name)

        await asyncio.gather(*(look(server) for server in self.active if server.state == "ready"))
        self.check_rules()

    def check_rules(self) -> list[str]:
        known = {name: server.tools if server.info else None for name, server in self.servers.items()}
        warnings = list(self.gate.idle_rules(dict(known)))
        for warning in warnings:
            if warning not in self._warned:
                self._warned.add(warning)
                self.emit(Notice(redact(warning)))
        return warnings

    async def tools(self) -> list[Tool]:
        """The current tools of the servers that have started, with `@resource` for those that have resources."""
        tools: list[Tool] = []
        for server in self.active:
            await server.refresh()
            tools += server.tools.values()
            if server.info and server.name in self._with_resources and RESOURCE_TOOL not in server.tools:
                tools.append(Tool(server.name, RESOURCE_TOOL, _RESOURCE_DEFINITION))
        return tools

    async def tool(self, server_name: str, name: str) -> Tool:
        """Starts the server if need be. Raises UsageError with a suggestion, or UnavailableError."""
        server = self.server(server_name)
        await server.ready()
        await server.refresh()
        if name in server.tools:
            return server.tools[name]
        if name == RESOURCE_TOOL:
            return Tool(server.name, RESOURCE_TOOL, _RESOURCE_DEFINITION)
        raise UsageError(f"Server '{server.name}' has no tool '{name}'. {suggest(name, server.tools)}")

    async def call(self, call: Call, origin: Origin) -> Call:
        """Fill in `call` with what came of it. Only cancellation and a failing store are raised."""
        emit, row, began = origin.emit or self.emit, None, 0.0

        async def sending() -> None:
            nonlocal row, began
            if origin.sending:
                await origin.sending(call)
            row = self._record(call, "unknown", origin)  # the truth, if this process dies now
            call.outcome, began = "unknown", time.monotonic()
            emit(CallStarted(call))

        self._calls += 1
        self._idle.clear()
        try:
            if call.error is None:
                await self._pass(call, origin, sending, emit)
        except ServerError as error:
            call.outcome, call.result = "error", {"content": [text_block(str(error))], "isError": True}
        except OutcomeUnknownError as error:
            first, *rest = str(error).split("\n", 1)
            call.error = Failure(error.kind, "\n".join([f"{first} {call.label} may or may not have run.", *rest]))
        except (UsageError, UnavailableError) as error:
            call.outcome, call.error = "not_run", error.failure
        except asyncio.CancelledError:
            call.error = call.interruption
            raise
        finally:
            self._calls -= 1
            if not self._calls:
                self._idle.set()
            if row is None:
                self._record(call, call.outcome, origin)
            else:
                call.seconds = time.monotonic() - began
                self._complete(row, call)
            emit(CallEnded(call))
        return call

    def may_overlap(self, tool: Tool, arguments: Json, in_doubt: Collection[str]) -> bool:
        """Whether a call needs no question, and its server says that it changes nothing."""
        if "read-only" not in tool.hints or in_doubt:
            return False
        launch = self.servers[tool.server].launch
        return self.gate.judge(tool, launch, coerce_arguments(arguments, tool.schema)).action == "allow"

    async def reload(self, config: Config) -> None:
        """Take a new config. Servers whose entry is unchanged keep running."""
        old = self.servers
        same = {name: old[name] for name, entry in config.servers.items() if name in old and old[name].entry == entry}
        self.config, self.gate.rules = config, [*config.rules, *self._extra_rules]
        self.servers = {name: same.get(name) or self._supervise(entry) for name, entry in config.servers.items()}
        for name in self.servers.keys() - same.keys() if self._only else ():
            self.servers[name].off = name not in self._only
        await asyncio.gather(*(server.close() for name, server in old.items() if name not in same))

    async def close(self) -> None:
        for server in self.servers.values():
            server.off = True  # or a call that is still waiting would start it again
        await asyncio.gather(*(server.close() for server in self.servers.values()))
        await self._idle.wait()  # such calls have yet to be recorded

    async def _pass(self, call: Call, origin: Origin, sending: Callable[[], Awaitable[None]], emit: Emit) -> None:
        tool = await self.tool(call.server or "", call.tool)
        server = self.servers[tool.server]
        if not origin.own:  # models wrap numbers and lists in strings; what a user wrote stays as it is
            call.arguments = coerce_arguments(call.arguments or {}, tool.schema)
        check_arguments(tool, call.arguments)
        await self.gate.decide(
            call,
            tool,
            server.launch,
            partial(argument_problems, tool.schema),
            own=origin.own,
            in_doubt=origin.in_doubt,
        )
        if call.decision == "denied":
            return
        arguments = call.arguments or {}
        if tool.definition is _RESOURCE_DEFINITION:
            await sending()
            result = await _read_resources(server, arguments.get("uri"))
        else:
            result = await server.call(tool, arguments, lambda *report: emit(CallProgress(call, *report)), sending)
        call.result = {"content": result["content"], "isError": bool(result.get("isError"))}
        if "structuredContent" in result:
            call.result["structuredContent"] = result["structuredContent"]
        call.outcome = "error" if call.result["isError"] else "ok"
        promised = tool.definition.get("outputSchema")
        if promised and call.outcome == "ok" and (wrong := problems(promised, result.get("structuredContent"))):
            emit(Notice(redact(f"{tool.label} ran, but its result misses its own output schema: {wrong}.")))

    def _record(self, call: Call, outcome: Outcome, origin: Origin) -> int:
        server = self.servers.get(call.server or "")
        tool = server.tools.get(call.tool) if server else None
        marked = secret_properties(tool.schema) if tool else set()
        return self.store.audit.add(
            call, outcome, self.command, origin.conversation, private=origin.private, secret_names=marked
        )

    def _complete(self, row: int, call: Call) -> None:
        try:
            self.store.audit.complete(row, call)
        except StoreError as error:  # the tool ran, so its result must reach the caller whatever happens here
            self.emit(Notice(f"The audit log still shows {call.label} as unknown. {error}"))

    def _supervise(self, entry: ServerEntry, in_process: object = None) -> Server:
        return Server(entry, self.store.memory, self.emit, self._respond, in_process)

    async def _respond(self, server: str, method: str, params: Json) -> Json | None:
        sampling = method == "sampling/createMessage"
        if not (respond := self.people.sample if sampling else self.people.elicit):
            wish = "use the model" if sampling else "ask you something"
            self.emit(Notice(f"Server '{server}' wanted to {wish}. That needs a terminal, so it was declined."))
            return None
        try:
            async with self.gate.one_at_a_time:
                return await respond(server, params)
        except McphostError as error:
            self.emit(Notice(f"The request of server '{server}' was declined. {error}"))
            return None


def check_arguments(tool: Tool, arguments: Json | None) -> None:
    if not tool.supported:
        raise UsageError(f"{tool.label} runs only as an MCP task, which mcphost does not support.")
    if wrong := argument_problems(tool.schema, arguments or {}):
        raise UsageError(f"Invalid arguments for {tool.label}: {wrong}.")


async def _read_resources(server: Server, uri: str | None) -> Json:
    if uri:
        parts = (await server.request("resources/read", {"uri": uri}))["contents"]
        return {"content": [{"type": "resource", "resource": part} for part in parts]}
    keys = ("uri", "uriTemplate", "name", "description", "mimeType")
    found = [*await server.listing("resources"), *await server.listing("resourceTemplates")]
    return {
        "content": [text_block("\n".join(dumps({key: item[key] for key in keys if key in item}) for item in found))]
    }

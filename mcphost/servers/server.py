"""One supervised server: started on demand, restarted after a crash, and never sent a call twice."""

import asyncio
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING

from mcphost.config.launch import Launch, forgetting_secrets_on_failure, resolve
from mcphost.config.settings import ServerEntry
from mcphost.data import Json
from mcphost.errors import McphostError, RateLimitError, UnavailableError
from mcphost.events import Emit, Notice, ServerStarted, ServerState, ServerStatus
from mcphost.secrets import redact
from mcphost.servers import resources
from mcphost.servers.connect import connect, too_slow, wait_for_last_run
from mcphost.servers.connection import Callbacks, Connection, Progress, Responder, ServerInfo
from mcphost.servers.keeper.connection import connect_kept
from mcphost.servers.keeper.control import ask_keepers
from mcphost.servers.lists import ListKind
from mcphost.servers.offering import Offering
from mcphost.servers.rate_limit import Patience
from mcphost.servers.remembered import Remembered
from mcphost.servers.traffic import CallHooks, Traffic
from mcphost.store.memory import Memory
from mcphost.tools import Tool

if TYPE_CHECKING:
    from mcphost.servers.tasks import Task

_SLOW_START = 5.0
_SURVEY_SECONDS = 5


class Server:
    def __init__(
        self,
        entry: ServerEntry,
        memory: Memory,
        emit: Emit,
        responder: Responder,
        in_process: object = None,
    ) -> None:
        self.entry = entry
        self.name = entry.name
        self.settings = entry.settings
        self.off = self.settings.disabled
        self.offering = Offering(entry, memory, self._warn)
        self.info: ServerInfo | None = None
        self.error: UnavailableError | None = None
        self.seconds = 0.0  # that its last start took
        self._memory = memory
        self._emit = emit
        self._responder = responder
        self._in_process = in_process
        self.callbacks = Callbacks(self._warn, self._lists_changed, self._answer, lambda: responder.capabilities)
        self.traffic = Traffic(entry, self.ready, self._warn)
        self._connection: Connection | None = None
        self._starting: asyncio.Task[None] | None = None
        self._was_read = False
        self._may_have_changed = False
        self._crashes = 0

    @cached_property
    def launch(self) -> Launch:
        return resolve(self.entry)

    @property
    def tools(self) -> dict[str, Tool]:
        """As it listed them last. Until it has started, these are only remembered."""
        return self.offering.tools

    @property
    def state(self) -> ServerState:
        if self.off:
            return "off"
        if not self._starting:
            return "idle"
        if not self._starting.done():
            return "starting"
        return self._state_after_start

    @property
    def status(self) -> ServerStatus:
        return self._status(self.state)

    def recall(self) -> bool:
        """Whether what it offers is known without starting it."""
        if not self.offering.was_just_recalled:
            with suppress(UnavailableError):  # its start will say what is wrong with its settings
                remembered = self._remembered()
                if remembered:
                    self.offering.recall(remembered)
        return self.offering.is_recalled

    def start(self) -> asyncio.Task[None]:
        """Connect in the background, unless that has begun. A failure is left in `error`."""
        self._starting = self._starting or asyncio.create_task(self._start())
        return self._starting

    async def ready(self) -> Connection:
        """Wait for a live connection. A server that once worked is started again; one that never did stays failed."""
        if self.off:
            raise UnavailableError(
                f"Server '{self.name}' is switched off. To use it, add --server, or type `/servers on`."
            )
        if self.info and self.state in ("crashed", "failed"):
            self._starting = None
        starting = self.start()
        await asyncio.wait([starting])
        if not starting.cancelled():
            starting.result()
        if self.error:
            raise self.error.with_traceback(None)
        if not self._connection:
            raise UnavailableError(f"Server '{self.name}' was stopped.")
        return self._connection

    async def close(self, *, even_if_kept: bool = False) -> None:
        """Stop the server. It starts afresh on its next use."""
        self.traffic.stop()
        if even_if_kept:
            await ask_keepers("stop", self.name)
        starting, self._starting = self._starting, None
        if starting and starting.cancel():
            await asyncio.wait([starting])
        await self._disconnect()
        self.offering = Offering(self.entry, self._memory, self._warn)
        self.info = None
        self.error = None
        self._crashes = 0

    async def listing(self, kind: ListKind) -> list[Json]:
        """All pages of a list, kept until the server says that it changed."""
        if self.state != "ready":
            await self.ready()
        return await self.offering.lists.get(kind, self.request)

    async def refresh(self) -> None:
        """Follow a change of the tool list. If that fails, the last list stands."""
        if self.state == "ready":
            with suppress(McphostError):
                await self.listing("tools")

    async def survey(self) -> None:
        """Learn, once, whether a server that is ready has resources or prompts."""
        if self.offering.is_surveyed or self.state != "ready":
            return
        try:
            async with asyncio.timeout(_SURVEY_SECONDS):
                await self.offering.survey(self.request)
        except (McphostError, TimeoutError):
            self.offering.end_survey()

    async def call(self, tool: Tool, arguments: Json, hooks: CallHooks) -> Json:
        """Send a call that has passed the gate, and has its `room_for_a_call`.

        A RateLimitError or a NotSentError means that nothing ran.
        """
        self.offering.note_call()
        if "read-only" in tool.hints:
            self._was_read = True
        else:
            self._may_have_changed = True
        if resources.is_resource_tool(tool):
            hooks.on_leaving()
            return await self._read_resources(arguments.get("uri"))
        params = {"name": tool.name, "arguments": arguments}
        if tool.needs_task and self._has_legacy_tasks:
            params["task"] = {}
        result = await self.traffic.try_request("tools/call", params, hooks)
        self._crashes = 0
        if "taskId" not in result:
            return result
        task = self._task(result["taskId"], hooks.on_progress)
        return await task.result(partial(hooks.on_task, result["taskId"]))

    async def take_up(self, task_id: str, progress: Progress) -> Json:
        """Wait for a task that an earlier run began. Raises as `call` does."""
        self._may_have_changed = True
        await self.ready()
        return await self._task(task_id, progress).result()

    def _task(self, id: str, progress: Progress) -> "Task":
        from mcphost.servers.tasks import Link, Task

        link = Link(
            server=self.name,
            connect=self.ready,
            stopped=self.traffic.stopped,
            clock=self.traffic.clock,
            rate_limit=self.traffic.rate_limit,
            callbacks=self.callbacks,
            roots=list(self.launch.settings.roots),
        )
        return Task(id, link, progress)

    @property
    def _has_legacy_tasks(self) -> bool:
        match self.info:
            case ServerInfo(legacy=True, capabilities={"tasks": {"requests": {"tools": {"call": _}}}}):
                return True
        return False

    async def request(self, method: str, params: Json) -> Json:
        return await self.traffic.request(method, params)

    async def _read_resources(self, uri: str | None) -> Json:
        request = self.traffic.try_request
        if uri:
            return await resources.read_as_result(request, uri)
        plain = await self.offering.lists.get("resources", request)
        templates = await self.offering.lists.get("resourceTemplates", request)
        return resources.list_as_result([*plain, *templates])

    @property
    def _state_after_start(self) -> ServerState:
        if self.error or not self._connection:
            return "failed"
        if self._connection.ended:
            return "crashed"
        return "ready"

    def _status(self, state: ServerState) -> ServerStatus:
        transport = protocol = failure = None
        if self.info:
            transport = self.info.transport
            protocol = self.info.protocol
        if self.error:
            failure = self.error.failure
        return ServerStatus(self.name, state, self.settings.optional, list(self.tools), transport, protocol, failure)

    async def _start(self) -> None:
        if self.info:
            await self._clear_up_after_crash()
        loop = asyncio.get_running_loop()
        began = loop.time()
        still = f"Server '{self.name}' is still starting. It has {self.settings.startup_timeout:g} s (startup_timeout)."
        reminder = loop.call_later(_SLOW_START, self._warn, still)
        try:
            self.info = await self._connect_and_list()
            self.error = None
        except UnavailableError as error:
            self.error = error
            await self._disconnect()
        else:
            self._memory.set("era", self.launch.fingerprint, self.info.era)
        finally:
            reminder.cancel()
            self.seconds = loop.time() - began
        self._emit(ServerStarted(self._status(self._state_after_start)))

    async def _clear_up_after_crash(self) -> None:
        reason = "is not running"
        if self._connection and self._connection.ended:
            reason = self._connection.ended
        if self.settings.url:
            self._warn(f"Server '{self.name}' {reason}. Reconnecting.")
        else:
            self._warn(f"Server '{self.name}' {reason}. Restarting it.")
        await self._disconnect()
        await asyncio.sleep(min(0.1 * (2**self._crashes - 1), 10))
        self._crashes = min(self._crashes + 1, 10)

    async def _connect_and_list(self) -> ServerInfo:
        """Raises UnavailableError."""
        patience = Patience(self.settings.startup_timeout)
        try:
            await wait_for_last_run(self.launch)
            remembered = self._remembered()  # first, since the files may change while the server runs
            while True:
                await self.traffic.rate_limit.wait(self.traffic.stopped)
                try:
                    return await self._try_to_start(remembered)
                except RateLimitError as refusal:
                    self.traffic.rate_limit.pause(refusal, patience)
        except TimeoutError:
            raise UnavailableError(too_slow(self.launch)) from None
        except UnavailableError:
            raise
        except McphostError as error:
            raise UnavailableError(str(error)) from error

    async def _try_to_start(self, remembered: Remembered | None) -> ServerInfo:
        """After a 429, the next try keeps the connection that this one made."""
        deadline = asyncio.get_running_loop().time() + self.settings.startup_timeout
        if self._connection and self._connection.ended:
            await self._disconnect()
        if not self._connection:
            with forgetting_secrets_on_failure(self.launch):
                self._connection = await self._connect()
        connection = self._connection
        if self.launch.pending.commands or self.launch.sandbox:  # unlocking and installing are not the server's time
            deadline = asyncio.get_running_loop().time() + self.settings.startup_timeout
        async with asyncio.timeout_at(deadline):
            await self.offering.take_from(connection.info, connection.request, remembered)
        return connection.info

    async def _connect(self) -> Connection:
        legacy = self._memory.get("era", self.launch.fingerprint) == "legacy"
        if self.settings.keep_alive != 0 and self._in_process is None:
            kept = await connect_kept(self.launch, self.callbacks, legacy=legacy)
            if kept:
                return kept
        return await connect(self.launch, self.callbacks, legacy=legacy, in_process=self._in_process)

    async def _disconnect(self) -> None:
        if not self._connection:
            return
        await self._connection.close(unchanged=self._was_read and not self._may_have_changed)
        self._connection = None
        self._was_read = False
        self._may_have_changed = False

    def _remembered(self) -> Remembered | None:
        if self._in_process is not None:
            return None
        return Remembered(self.launch, self._responder.capabilities, self._memory)

    def _lists_changed(self) -> None:
        self.offering.lists.forget()

    def _warn(self, text: str) -> None:
        self._emit(Notice(redact(text)))

    async def _answer(self, method: str, params: Json) -> Json | None:
        with self.traffic.clock.paused():
            return await self._responder.respond(self.name, method, params)

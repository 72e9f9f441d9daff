"""One supervised server: started on demand, restarted after a crash, and never sent a call twice."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import nullcontext, suppress
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Literal

from msgspec import structs

from mcphost.config.launch import Launch, resolve
from mcphost.config.settings import ServerEntry
from mcphost.data import Json, dumps
from mcphost.errors import McphostError, NotSentError, OutcomeUnknownError, UnavailableError, UsageError
from mcphost.events import Emit, Notice
from mcphost.questions import Browse
from mcphost.secrets import redact
from mcphost.servers.clock import Clock
from mcphost.servers.connect import connect, too_slow, wait_for_last_run
from mcphost.servers.connection import Connection, Hooks, Progress, ServerInfo
from mcphost.servers.keeper.connection import connect_kept
from mcphost.servers.keeper.control import ask_keepers
from mcphost.store.memory import Memory
from mcphost.tools import Tool

MAX_PAGES = 5000
_SLOW_START = 5.0
_LISTS = {
    "tools": ("tools", "tools/list", "name"),
    "prompts": ("prompts", "prompts/list", "name"),
    "resources": ("resources", "resources/list", "uri"),
    "resourceTemplates": ("resources", "resources/templates/list", "uriTemplate"),
}
Listing = Literal["tools", "prompts", "resources", "resourceTemplates"]
State = Literal["idle", "starting", "ready", "crashed", "failed", "off"]


class Server:
    def __init__(
        self,
        entry: ServerEntry,
        memory: Memory,
        emit: Emit,
        respond: Callable[[str, str, Json], Awaitable[Json | None]],
        in_process: object = None,
    ) -> None:
        self.entry, self.name, self.settings = entry, entry.name, entry.settings
        self.off = self.settings.disabled
        self.tools: dict[str, Tool] = {}
        self.info: ServerInfo | None = None
        self.error: UnavailableError | None = None
        self.seconds = 0.0
        self._memory, self._emit, self._respond, self._in_process = memory, emit, respond, in_process
        self._hooks = Hooks(self._warn, self._lists_changed, self._answer)
        self._clock = Clock(self.settings.timeout)
        limit = self.settings.max_concurrency
        self._slots = asyncio.Semaphore(limit) if limit else nullcontext()
        self._connection: Connection | None = None
        self._starting: asyncio.Task[None] | None = None
        self._lists: dict[Listing, list[Json]] = {}
        self._only_read: bool | None = None  # None until a tool is called
        self._changes = 0
        self._crashes = 0

    @cached_property
    def launch(self) -> Launch:
        return resolve(self.entry)

    @property
    def state(self) -> State:
        if self.off or not self._starting:
            return "off" if self.off else "idle"
        if not self._starting.done():
            return "starting"
        if self.error or not self._connection:
            return "failed"
        return "crashed" if self._connection.ended else "ready"

    def start(self) -> asyncio.Task[None]:
        """Connect in the background, unless that has begun. A failure is left in `error`."""
        self._starting = self._starting or asyncio.create_task(self._start())
        return self._starting

    async def ready(self) -> Connection:
        """Wait for a live connection. A server that once worked is started again; one that never did stays failed."""
        if self.off:
            raise UnavailableError(f"Server '{self.name}' is switched off. Remove `disabled`, or use `/servers on`.")
        if self.info and self.state in ("crashed", "failed"):
            self._starting = None
        await asyncio.wait([starting := self.start()])
        if not starting.cancelled():
            starting.result()
        if self.error or not self._connection:
            raise (self.error or UnavailableError(f"Server '{self.name}' was stopped.")).with_traceback(None)
        return self._connection

    async def close(self, *, even_if_kept: bool = False) -> None:
        """Stop the server. It starts afresh on its next use."""
        if even_if_kept:
            await ask_keepers("stop", self.name)
        starting, self._starting = self._starting, None
        if starting and starting.cancel():
            await asyncio.wait([starting])
        await self._disconnect()
        self.tools, self.info, self.error, self._crashes = {}, None, None, 0

    async def log_in(self, browse: Browse) -> None:
        """Get new tokens, and connect with them."""
        from mcphost.servers.http.oauth import Login

        if not Login.applies(self.launch):
            raise UsageError(f"Server '{self.name}' has credentials in its config. Remove them to log in instead.")
        asked = False

        async def once(url: str) -> str | None:
            nonlocal asked
            asked = True
            return await browse(url)

        await self.close()
        # Only the server's refusal says where to log in, and with which scopes.
        await (await connect(self.launch, structs.replace(self._hooks, browse=once), legacy=False)).close()
        if not asked:
            await Login(self.launch, browse).log_in()
        await self.ready()

    async def listing(self, kind: Listing) -> list[Json]:
        """All pages of a list, kept until the server says that it changed."""
        if self.state != "ready":
            await self.ready()
        return self._lists[kind] if kind in self._lists else await self._list(kind, self.request)

    async def call(
        self, tool: Tool, arguments: Json, progress: Progress, sending: Callable[[], Awaitable[None]]
    ) -> Json:
        """`sending` is awaited at the last moment at which the call has certainly not left."""
        async with self._slots:
            connection = await self.ready()
            async with connection.turn() if self.settings.max_concurrency else nullcontext():
                await sending()
                self._only_read = self._only_read is not False and "read-only" in tool.hints
                result = await self.request("tools/call", {"name": tool.name, "arguments": arguments}, progress)
        self._crashes = 0
        return result

    async def request(self, method: str, params: Json, progress: Progress | None = None) -> Json:
        try:
            try:
                return await self._timed(await self.ready(), method, params, progress)
            except NotSentError:
                return await self._timed(await self.ready(), method, params, progress)
        except OutcomeUnknownError as error:
            if method == "tools/call":
                raise
            raise UnavailableError(str(error)) from error  # nothing else has effects to be in doubt about

    async def _timed(self, connection: Connection, method: str, params: Json, progress: Progress | None) -> Json:
        def report(done: float, total: float | None, message: str | None) -> None:
            extend()
            if progress:
                progress(done, total, message)

        began = self._clock.now()
        try:
            async with self._clock.running() as extend:
                return await connection.request(method, params, report)
        except TimeoutError:
            waited = round(self._clock.now() - began, 1)
            raise OutcomeUnknownError(
                f"Server '{self.name}' timed out after {waited:g} s and was told to cancel."
                " If it needs longer, raise its `timeout`."
            ) from None

    async def _start(self) -> None:
        if self.info:
            reason = (self._connection and self._connection.ended) or "is not running"
            self._warn(f"Server '{self.name}' {reason}. {'Reconnecting' if self.settings.url else 'Restarting it'}.")
            await self._disconnect()
            await asyncio.sleep(min(0.1 * (2**self._crashes - 1), 10))
            self._crashes = min(self._crashes + 1, 10)
        loop = asyncio.get_running_loop()
        began, limit = loop.time(), self.settings.startup_timeout
        still = f"Server '{self.name}' is still starting. It has {limit:g} s (startup_timeout)."
        reminder = loop.call_later(_SLOW_START, self._warn, still)
        try:
            await wait_for_last_run(self.launch)
            began = loop.time()
            connection = self._connection = await self._connect()
            self._lists.clear()
            async with asyncio.timeout_at(began + limit):
                await self._list("tools", connection.request)
        except TimeoutError:
            self.error = UnavailableError(too_slow(self.launch))
            await self._disconnect()
        except McphostError as error:
            self.error = error if isinstance(error, UnavailableError) else UnavailableError(str(error))
            await self._disconnect()
        else:
            self.info, self.error = connection.info, None
            self._memory.set("era", self.launch.fingerprint, "legacy" if self.info.legacy else "modern")
        finally:
            reminder.cancel()
            self.seconds = loop.time() - began

    async def _connect(self) -> Connection:
        legacy = self._memory.get("era", self.launch.fingerprint) == "legacy"
        may_be_kept = self.settings.keep_alive != 0 and self._in_process is None
        if may_be_kept and (kept := await connect_kept(self.launch, self._hooks, legacy=legacy)):
            return kept
        return await connect(self.launch, self._hooks, legacy=legacy, in_process=self._in_process)

    async def _disconnect(self) -> None:
        if connection := self._connection:
            await connection.close(unchanged=bool(self._only_read))
            self._connection = self._only_read = None

    async def _list(self, kind: Listing, request: Callable[[str, Json], Awaitable[Json]]) -> list[Json]:
        capability, method, key = _LISTS[kind]
        changes = self._changes
        found: dict[str, Json] = {}
        cursors: set[str] = set()
        params: Json = {}
        while self._connection and capability in self._connection.info.capabilities:
            page = await request(method, params)
            for item in page.get(kind, []):
                found.setdefault(item[key], item)
            if (cursor := page.get("nextCursor")) is None:  # "" is a cursor like any other
                break
            if cursor in cursors or len(cursors) >= MAX_PAGES:
                self._warn(f"Server '{self.name}' pages its {kind} without end. The first {len(found)} are used.")
                break
            cursors.add(cursor)
            params = {"cursor": cursor}
        if kind == "tools":
            found = {name: item for name, item in found.items() if self._wanted(name)}
            tools = {name: Tool(self.name, name, item) for name, item in found.items()}
            if tools != self.tools or not self.info:
                self.tools = tools
                self._memory.set("tools", self.name, dumps(list(tools)))
        if changes == self._changes:
            self._lists[kind] = list(found.values())
        return list(found.values())

    async def refresh(self) -> None:
        """Follow a change of the tool list. If that fails, the last list stands."""
        if self.state == "ready":
            with suppress(McphostError):
                await self.listing("tools")

    def _wanted(self, tool: str) -> bool:
        included = ["*"] if self.settings.include_tools is None else self.settings.include_tools
        return any(fnmatchcase(tool, glob) for glob in included) and not any(
            fnmatchcase(tool, glob) for glob in self.settings.exclude_tools
        )

    def _lists_changed(self) -> None:
        self._changes += 1
        self._lists.clear()

    def _warn(self, text: str) -> None:
        self._emit(Notice(redact(text)))

    async def _answer(self, method: str, params: Json) -> Json | None:
        with self._clock.paused():
            return await self._respond(self.name, method, params)

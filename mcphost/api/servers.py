"""Looking after the servers: their state, their logs, their logins and their keepers."""

from msgspec import Struct

from mcphost.api.core import Core
from mcphost.config.launch import target
from mcphost.config.settings import ServerSettings
from mcphost.errors import UsageError
from mcphost.events import ServerStatus
from mcphost.questions import Browse
from mcphost.servers.keeper.control import ask_keepers
from mcphost.servers.logs import read_log
from mcphost.servers.server import Server


class ServerReport(Struct, frozen=True):
    status: ServerStatus
    target: str  # its command or address, without secrets
    keeper: int | None  # the process that keeps it alive
    sandbox: str | None = None  # what it can reach, in words, if it has a sandbox


def sandbox_in_words(settings: ServerSettings) -> str | None:
    """Such as "writes ~/notes; no network". None if the server has no sandbox."""
    if not settings.sandbox:
        return None
    from mcphost.config.sandbox import in_words

    return in_words(settings.sandbox)


class Servers:
    def __init__(self, core: Core) -> None:
        self._core = core

    def status(self) -> list[ServerStatus]:
        """Of every server, as it is now. Nothing is started."""
        return [server.status for server in self._core.host.servers]

    def status_of(self, name: str) -> ServerStatus:
        """Raises UsageError, with a suggestion, if there is no such server."""
        return self._get(name).status

    def is_demo(self, name: str) -> bool:
        return self._core.options.demo and self._get(name).entry.source is None

    async def report(self) -> list[ServerReport]:
        keepers = {keeper["server"]: keeper["pid"] for keeper in await ask_keepers("status")}
        reports = []
        for server in self._core.host.servers:
            sandbox = sandbox_in_words(server.settings)
            reports.append(ServerReport(server.status, target(server.settings), keepers.get(server.name), sandbox))
        return reports

    async def start(self) -> None:
        """Start all that are switched on, and wait for them. `status` tells of any that failed."""
        pool = self._core.host.servers
        await pool.start(pool.active)

    def recall(self) -> list[ServerStatus]:
        """Those that can stay idle until they are needed, with their tools as remembered."""
        pool = self._core.host.servers
        needed = pool.needed_first()
        return [server.status for server in pool.active if server.state == "idle" and server not in needed]

    async def warm_up(self) -> None:
        """Start only those that a question would wait for, and get ready to start the others."""
        pool = self._core.host.servers
        await pool.start(pool.needed_first())
        await pool.tools()
        await pool.get_ready_to_wake()

    async def restart(self, name: str) -> None:
        await self._core.host.servers.switch(name, on=True, restart=True)

    async def switch(self, name: str, *, on: bool) -> None:
        """For this client alone."""
        await self._core.host.servers.switch(name, on=on)

    def keep_alive(self, name: str, seconds: float) -> None:
        """Before its first use: keep the server running, for later clients, until it has been idle this long."""
        self._core.host.servers.keep_alive(name, seconds)

    def start_no_keepers(self) -> None:
        """Before any use: join the keepers that run, but leave no new one behind."""
        pool = self._core.host.servers
        for server in pool.active:
            if server.settings.keep_alive:
                pool.keep_alive(server.name, None)

    async def stop_kept(self, name: str | None = None) -> list[str]:
        """Stop the servers that are kept alive, or those of one name. Returns their names."""
        return [keeper["server"] for keeper in await ask_keepers("stop", name)]

    def log(self, name: str) -> list[str]:
        """The lines of its stderr and its log messages, oldest first."""
        return read_log(self._get(name).name)

    async def login(self, name: str, browse: Browse) -> None:
        """Get OAuth tokens for a remote server, and connect with them."""
        from mcphost.servers.logins import log_in

        await log_in(self._remote(name), browse, self._core.store.memory)

    async def logout(self, name: str) -> bool:
        """Revoke and forget its tokens. Returns whether there were any."""
        from mcphost.servers.logins import log_out

        server = self._remote(name)
        await self.stop_kept(name)
        return await log_out(server, self._core.store.memory)

    def _get(self, name: str) -> Server:
        return self._core.host.servers.get(name)

    def _remote(self, name: str) -> Server:
        server = self._get(name)
        if not server.settings.url:
            raise UsageError(f"Server '{name}' is a local program, which has no login. Its keys go in `env`.")
        return server

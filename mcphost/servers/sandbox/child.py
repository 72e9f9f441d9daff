"""A process in a sandbox."""

import os
from contextlib import ExitStack

from mcphost.config.launch import Launch
from mcphost.data import dumps
from mcphost.errors import UnavailableError
from mcphost.platform import bubblewrap
from mcphost.servers.sandbox.gateway import Gateway
from mcphost.servers.sandbox.variables import HOME
from mcphost.servers.sandbox.view import View
from mcphost.servers.sandbox.watch import Watch
from mcphost.servers.stdio.child import Child

_MOST_REFUSALS = 100


def find_bubblewrap(launch: Launch) -> str:
    program = bubblewrap.find()
    if not program:
        raise UnavailableError(f"Server '{launch.name}' cannot start. {bubblewrap.why_unavailable()}")
    return program


class ConfinedChild(Child):
    _seconds_after_closing = 0  # its first process holds the pipes open, and all the others end with that one

    def __init__(self, launch: Launch, view: View, gateway: Gateway | None = None) -> None:
        super().__init__(launch)
        self.status: int | None = None
        self._launch = launch
        self._view = view
        self._gateway = gateway
        self._placeholders = view.placeholders
        self._watch = Watch()
        self._refusals: dict[str, float] = {}  # when each host was last refused

    async def confine(self, command: list[str], env: dict[str, str], folder: str, *, network: bool) -> None:
        """Start the process. Raises OSError and ValueError."""
        with ExitStack() as stack, ExitStack() as undo:
            undo.callback(self._watch.close)
            for place in self._view.watched:
                self._watch.add(place, is_covered=self._view.is_mounted(place))
            options = bubblewrap.options(self._view.mounts(), env, folder, network=network)
            stack.callback(os.close, options)
            shared = [options]
            if self._gateway:
                command = [*self._gateway.first_step(), *command]
                shared.append(self._gateway.descriptor)
            whole = [find_bubblewrap(self._launch), "--args", str(options), "--", *command]
            await self.start(whole, cwd="/", env={}, shared=shared)
            undo.callback(self._group.kill)
            self._watch.start(self._transport.get_pid())
            undo.pop_all()
        if self._gateway:
            self._gateway.open(self._note_refusal)

    def check(self) -> str | None:
        """Linux drops a mount when its place is replaced from outside, so the sandbox must then be made anew."""
        place = self._watch.uncovered()
        if not place:
            return None
        reason = f"was stopped because {place}, which its sandbox guards, was made, removed or replaced"
        self._end(reason)
        self._group.kill()
        return reason

    def process_exited(self) -> None:
        if not self._stopping:
            self.check()  # the watch may have killed it, and then this gives the reason
        super().process_exited()

    def _note_refusal(self, host: str) -> None:
        self._refusals.pop(host, None)
        self._refusals[host] = self._loop.time()
        if len(self._refusals) > _MOST_REFUSALS:
            del self._refusals[next(iter(self._refusals))]
        self.log.note(f"mcphost: {self._refusal([host])}")

    def refusal_since(self, moment: float) -> str:
        hosts = [host for host, when in self._refusals.items() if when >= moment]
        if not hosts:
            return ""
        return self._refusal(hosts[-5:])

    def _refusal(self, hosts: list[str]) -> str:
        allowed = []
        if self._launch.sandbox and isinstance(self._launch.sandbox.reach.network, list):
            allowed = self._launch.sandbox.reach.network
        line = f"network = [{', '.join(map(dumps, [*allowed, *hosts]))}]"
        refused = f"The sandbox of server '{self._launch.name}' refused {', '.join(hosts)}."
        return f"{refused} To allow that, put this in its `sandbox`: {line}"

    def path_advice(self, content: object) -> str:
        if f"{HOME}/" not in str(content):
            return ""
        return f"In this server's sandbox, ~ is {HOME}. For the user's home folder, write {os.path.expanduser('~')}."

    def start_advice(self) -> str:
        problem = bubblewrap.why_unavailable()
        if problem:
            return f"\n{problem}"
        return (
            "\nIt runs in a sandbox. If it needs more files or hosts, add them to `read`, `write` or `network` there."
        )

    async def _stop(self) -> None:
        try:
            await super()._stop()
        finally:
            self._watch.close()
            if self._gateway:
                self._gateway.close()

    def _exit_status(self) -> int | None:
        status = super()._exit_status()
        if status is not None:
            self.status = bubblewrap.own_status(status)
        return self.status

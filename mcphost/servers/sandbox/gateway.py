"""The one way out of a sandbox that has a list of hosts: a port inside it, on which mcphost serves its proxy."""

import asyncio
import os
import socket
import sys
from collections.abc import Callable
from pathlib import Path

from mcphost import platform
from mcphost.servers.sandbox.variables import is_about_proxies

PYTHON = os.path.realpath(sys.executable)
_PORT = 61080  # the sandbox has a loopback of its own, and Linux hands out no port this high by itself


class Gateway:
    def __init__(self, hosts: list[str]) -> None:
        self._hosts = hosts
        self._ours, self._theirs = socket.socketpair()
        self.descriptor = self._theirs.fileno()  # for the first step
        self._serving: asyncio.Task[None] | None = None

    def first_step(self) -> list[str]:
        """The words to put before the server's command."""
        code = Path(platform.__file__).with_name("first_step.py").read_text()
        return [PYTHON, "-I", "-S", "-c", code, str(self.descriptor), str(_PORT)]

    def pointing_here(self, env: dict[str, str]) -> dict[str, str]:
        changed = {name: value for name, value in env.items() if not is_about_proxies(name)}
        for name in ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"):
            changed[name] = f"http://127.0.0.1:{_PORT}"
        changed["NODE_USE_ENV_PROXY"] = "1"
        return changed

    def open(self, on_refusal: Callable[[str], None]) -> None:
        """Once the sandbox's process has started."""
        self._theirs.close()
        self._serving = asyncio.create_task(self._serve(on_refusal))

    def close(self) -> None:
        self._theirs.close()
        if not self._serving:
            self._ours.close()
            return
        self._serving.add_done_callback(lambda _: self._ours.close())
        self._serving.cancel()

    async def _serve(self, on_refusal: Callable[[str], None]) -> None:
        from mcphost.config.hosts import Hosts
        from mcphost.servers.sandbox.proxy import Proxy

        listener = await self._receive_listener()
        if not listener:
            return
        proxy = Proxy(Hosts(self._hosts), on_refusal)
        try:
            await proxy.start(listener)
            await asyncio.Event().wait()
        finally:
            proxy.close()

    async def _receive_listener(self) -> socket.socket | None:
        """None if the sandbox ended before its first step."""
        loop = asyncio.get_running_loop()
        readable = asyncio.Event()
        loop.add_reader(self._ours, readable.set)
        try:
            await readable.wait()
        finally:
            loop.remove_reader(self._ours)
        _, descriptors, _, _ = socket.recv_fds(self._ours, 1, 1)
        if not descriptors:
            return None
        os.set_inheritable(descriptors[0], False)
        return socket.socket(fileno=descriptors[0])

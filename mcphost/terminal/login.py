"""Logging in to a remote server, from the shell or the chat."""

from mcphost.calls.host import Host
from mcphost.errors import UsageError
from mcphost.servers.server import Server
from mcphost.terminal.plain import can_ask, note
from mcphost.terminal.screen import Screen
from mcphost.text import count


def _remote(host: Host, name: str) -> Server:
    if not (server := host.server(name)).settings.url:
        raise UsageError(f"Server '{name}' is a local program, which has no login. Its keys go in `env`.")
    return server


async def log_in(host: Host, name: str, screen: Screen) -> None:
    async def print_address(url: str) -> None:
        from mcphost.terminal.requests import open_in_browser

        note(f"Log in at this address:\n{url}", secrets=True)
        open_in_browser(url)

    server = _remote(host, name)
    await server.log_in(screen.browse if can_ask() else print_address)
    note(f"Logged in to '{name}', which has {count(len(server.tools), 'tool')}.")


async def log_out(host: Host, name: str) -> None:
    from mcphost.servers.http.oauth import Login
    from mcphost.servers.keeper.control import ask_keepers

    launch = _remote(host, name).launch
    await ask_keepers("stop", name)
    note(f"Logged out of '{name}'." if await Login(launch).log_out() else f"There was no login for '{name}'.")

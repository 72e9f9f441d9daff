"""servers, logs, stop, login and logout."""

from typing import Annotated

import typer

from mcphost.cli.options import AnyServer, AsJson, Common, Server


async def servers(common: Common, as_json: AsJson = False) -> int:
    """Start each server, and show how it is."""
    from mcphost.cli.running import exit_code, opened
    from mcphost.terminal.listings import show_servers

    async with opened("servers", common) as client:
        for server in client.host.active:  # looking must not start a keeper
            client.host.keep_alive(server.name, 0 if server.settings.keep_alive == 0 else None)
        failed = await client.host.start()
        await show_servers(client, as_json=as_json)
        return exit_code(server.error.failure for server in failed if server.error and not server.settings.optional)


async def logs(
    common: Common,
    server: Server,
    lines: Annotated[int, typer.Option("--lines", "-n", min=1, metavar="N", help="Show the last N lines.")] = 200,
) -> None:
    """Show a server's stderr and log messages."""
    from mcphost.cli.running import opened
    from mcphost.terminal.records import show_log

    async with opened("logs", common) as client:
        show_log(client.host, server, lines)


async def stop(common: Common, server: AnyServer = None) -> None:
    """Stop servers that are kept alive."""
    from mcphost.servers.keeper.control import ask_keepers
    from mcphost.terminal.plain import note

    stopped = await ask_keepers("stop", server)
    for keeper in stopped:
        note(f"Stopped {keeper['server']}.")
    if stopped:
        return
    if server:
        note(f"Server '{server}' is not kept alive.")
    else:
        note("No server is kept alive.")


async def login(common: Common, server: Server) -> None:
    """Log in to a remote server with OAuth."""
    from mcphost.cli.running import opened
    from mcphost.terminal.login import log_in
    from mcphost.terminal.screen import Screen

    screen = Screen()
    async with opened("login", common, screen=screen) as client:
        await log_in(client.host, server, screen)


async def logout(common: Common, server: Server) -> None:
    """Revoke and forget a server's tokens."""
    from mcphost.cli.running import opened
    from mcphost.terminal.login import log_out

    async with opened("logout", common) as client:
        await log_out(client.host, server)

"""servers, logs, stop, login and logout."""

from typing import Annotated

import typer

from mcphost.cli.options import AnyServer, AsJson, Common, Server


async def servers(common: Common, as_json: AsJson = False) -> int:
    """Start each server, and show how it is."""
    from mcphost.cli.exit_codes import exit_code
    from mcphost.cli.running import opened
    from mcphost.terminal.listings import show_servers

    async with opened("servers", common) as client:
        client.servers.start_no_keepers()
        await client.servers.start()
        show_servers(await client.servers.report(), as_json=as_json)
        return exit_code(server.error for server in client.servers.status() if not server.optional)


async def logs(
    common: Common,
    server: Server,
    lines: Annotated[int, typer.Option("--lines", "-n", min=1, metavar="N", help="Show the last N lines.")] = 200,
) -> None:
    """Show a server's stderr and log messages."""
    from mcphost.cli.running import opened
    from mcphost.terminal.records import show_log

    async with opened("logs", common) as client:
        show_log(server, client.servers.log(server)[-lines:])


async def stop(common: Common, server: AnyServer = None) -> None:
    """Stop servers that are kept alive."""
    from mcphost.cli.running import opened
    from mcphost.terminal.plain import note

    async with opened("stop", common) as client:
        stopped = await client.servers.stop_kept(server)
    for name in stopped:
        note(f"Stopped {name}.")
    if stopped:
        return
    if server:
        note(f"Server '{server}' is not kept alive.")
    else:
        note("No server is kept alive.")


async def login(common: Common, server: Server) -> None:
    """Log in to a remote server with OAuth."""
    from mcphost.cli.running import opened
    from mcphost.terminal.plain import note
    from mcphost.terminal.screen import Screen
    from mcphost.text import count

    screen = Screen()
    async with opened("login", common, screen=screen) as client:
        await client.servers.login(server, screen.browse)
        tools = client.servers.status_of(server).tools
        note(f"Logged in to '{server}', which has {count(len(tools), 'tool')}.")


async def logout(common: Common, server: Server) -> None:
    """Revoke and forget a server's tokens."""
    from mcphost.cli.running import opened
    from mcphost.terminal.plain import note

    async with opened("logout", common) as client:
        if await client.servers.logout(server):
            note(f"Logged out of '{server}'.")
        else:
            note(f"There was no login for '{server}'.")

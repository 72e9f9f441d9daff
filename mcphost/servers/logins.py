"""Logging in to a remote server, and out of it."""

from msgspec import structs

from mcphost.errors import UsageError
from mcphost.questions import Browse
from mcphost.servers.connect import connect
from mcphost.servers.http.oauth import Login
from mcphost.servers.remembered import note_new_login
from mcphost.servers.server import Server
from mcphost.store.memory import Memory


async def log_in(server: Server, browse: Browse, memory: Memory) -> None:
    """Get new tokens, and connect with them."""
    launch = server.launch
    if not Login.applies(launch):
        raise UsageError(f"Server '{server.name}' has credentials in its config. Remove them to log in instead.")
    asked = False

    async def once(url: str) -> str | None:
        nonlocal asked
        asked = True
        return await browse(url)

    await server.close()
    note_new_login(launch.settings.url or "", memory)
    # Only the server's refusal says where to log in, and with which scopes.
    connection = await connect(launch, structs.replace(server.callbacks, browse=once), legacy=False)
    await connection.close()
    if not asked:
        await Login(launch, browse).log_in()
    await server.ready()


async def log_out(server: Server, memory: Memory) -> bool:
    """Revoke and forget its tokens. Returns whether there were any."""
    note_new_login(server.launch.settings.url or "", memory)
    return await Login(server.launch).log_out()

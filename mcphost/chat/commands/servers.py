"""Looking after the servers."""

from mcphost.chat import completion
from mcphost.chat.commands.table import command, wrong_usage
from mcphost.chat.session import Session
from mcphost.terminal import listings, records

_LOG_LINES = 40


async def _action_or_server(session: Session, words: list[str]) -> completion.Suggestions:
    if words:
        return await completion.servers(session, words[1:])
    return dict.fromkeys(("restart", "on", "off"), "")


@command("/servers [restart|on|off SERVER]", _action_or_server)
async def servers(session: Session, words: list[str]) -> None:
    """Show the servers, restart one, or switch one on or off."""
    servers = session.client.servers
    match words:
        case []:
            listings.show_servers(await servers.report())
        case ["restart", name]:
            with session.screen.busy(f"restarting {name}"):
                await servers.restart(name)
        case ["on", name]:
            with session.screen.busy(f"starting {name}"):
                await servers.switch(name, on=True)
        case ["off", name]:
            with session.screen.busy(f"stopping {name}"):
                await servers.switch(name, on=False)
            session.say(f"{name} is off.", "dim")
        case _:
            raise wrong_usage("/servers")


@command("/logs SERVER", completion.servers, most_words=1)
async def logs(session: Session, words: list[str]) -> None:
    """Show what a server has logged."""
    if not words:
        raise wrong_usage("/logs")
    records.show_log(words[0], session.client.servers.log(words[0])[-_LOG_LINES:])


@command("/login SERVER", completion.servers, most_words=1)
async def login(session: Session, words: list[str]) -> None:
    """Log in to a remote server."""
    if not words:
        raise wrong_usage("/login")
    await session.client.servers.login(words[0], session.screen.browse)
    session.say(f"Logged in to '{words[0]}'.", "dim")

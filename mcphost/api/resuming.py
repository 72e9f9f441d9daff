"""The servers that a conversation used: noting them, and switching to them when it is resumed."""

import os
import shlex

from mcphost.api.core import Core
from mcphost.servers.server import Server
from mcphost.store.conversations import UsedServers


def used_servers(core: Core) -> UsedServers:
    pool = core.host.servers
    return UsedServers(
        names=[server.name for server in pool.active],
        only=any(server.off and not server.settings.disabled for server in pool),
        though_disabled=[server.name for server in pool.active if server.settings.disabled],
        option=_option_for_config(core),
    )


async def restore_servers(core: Core, id: str) -> list[str]:
    """Returns what the user should be told. No server is started."""
    conversations = core.store.conversations
    used = conversations.used_servers(conversations.find(id).id)
    if used is None or core.options.servers:
        return []
    pool = core.host.servers
    before = pool.active
    for server in pool:
        if _is_wanted(server, used):
            server.off = False
        elif not server.off:
            await pool.switch(server.name, on=False)

    active = [server.name for server in pool.active]
    remarks = []
    if pool.active != before:
        remarks.append(f"Servers, as in this conversation before: {', '.join(active) or 'none'}.")
    gone = [name for name in used.names if name not in active]
    if gone:
        remarks.append(f"Servers that it used are now missing or disabled: {', '.join(gone)}.")
        remarks.append(_way_back(core, used))
    return remarks


def _is_wanted(server: Server, used: UsedServers) -> bool:
    if server.settings.disabled:  # one that was disabled since must stay off
        return server.name in used.though_disabled
    return server.name in used.names or not used.only


def _way_back(core: Core, used: UsedServers) -> str:
    if used.option and used.option != _option_for_config(core):
        return f"To have them, resume with {used.option}."
    return "`mcphost servers` shows those that you have here."


def _option_for_config(core: Core) -> str:
    words = []
    if core.options.demo:
        words.append("--demo")
    if core.options.config:
        words += ["--config", os.fsencode(core.options.config).decode(errors="backslashreplace")]
    return shlex.join(words)

"""The profile and the servers that a conversation used: noting them, and switching to them when it is resumed."""

import os
import shlex

from mcphost.api.core import Core
from mcphost.errors import UsageError
from mcphost.servers.server import Server
from mcphost.store.conversations import UsedProfile, UsedServers


def used_servers(core: Core) -> UsedServers:
    pool = core.host.servers
    return UsedServers(
        names=[server.name for server in pool.active],
        only=pool.is_narrowed,
        though_disabled=[server.name for server in pool.active if server.settings.disabled],
        option=_option_for_config(core),
        profile=_profile_in_use(core),
    )


async def restore_profile(core: Core, id: str) -> None:
    wanted = core.first_profile
    used = last_used(core, id)
    if used and used.profile:
        _require_still_there(core, used.profile)
        wanted = used.profile.name
    if wanted != (core.resolved.options.profile or ""):
        await core.use_profile(wanted)


def require_its_profile(core: Core, id: str) -> None:
    """A conversation goes on without its profile only where the caller has named another, or none."""
    used = last_used(core, id)
    if used is None or used.profile is None or core.options.profile is not None:
        return
    _require_still_there(core, used.profile)
    name = used.profile.name
    if core.resolved.options.profile != name:
        raise UsageError(f"That conversation has the profile '{name}'. Open the client with profile={name!r}.")


async def restore_servers(core: Core, id: str) -> list[str]:
    """Returns what the user should be told. No server is started."""
    used = last_used(core, id)
    if used is None or _are_chosen_anew(core, used):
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
        remarks.append(f"Switched to the servers that this conversation had: {', '.join(active) or 'none'}.")
    gone = [name for name in used.names if name not in active]
    if gone:
        remarks.append(f"Servers that it used are now missing or disabled: {', '.join(gone)}.")
        remarks.append(_way_back(core, used))
    return remarks


def last_used(core: Core, id: str) -> UsedServers | None:
    conversations = core.store.conversations
    return conversations.used_servers(conversations.find(id).id)


def _profile_in_use(core: Core) -> UsedProfile | None:
    profile = core.resolved.profile
    if profile is None:
        return None
    return UsedProfile(profile.name, profile.files, profile.settings.servers)


def _require_still_there(core: Core, used: UsedProfile) -> None:
    """One of the same name in another file is another profile, and may restrict less."""
    entries = core.host.config.profiles.get(used.name, [])
    files = [str(entry.source.absolute()) for entry in entries if not entry.only_restricts]
    for file in used.files:
        if file in files:
            continue
        problem = "which is gone or not in use here"
        if file == str(core.host.config.untrusted):
            problem = "which is not trusted (see `mcphost trust`)"
        raise UsageError(
            f"That conversation has the profile '{used.name}' of {file}, {problem}."
            " To go on without its rules, resume it with --profile NAME or --profile none."
        )


def _are_chosen_anew(core: Core, used: UsedServers) -> bool:
    """By an option, or by a profile that names other servers than the conversation's profile did."""
    if core.options.servers or core.options.no_tools:
        return True
    profile = core.resolved.profile
    if profile is None or profile.settings.servers is None:
        return False
    return used.profile is None or used.profile.servers != profile.settings.servers


def _is_wanted(server: Server, used: UsedServers) -> bool:
    if server.settings.disabled:  # one that was disabled since must stay off
        return server.name in used.though_disabled
    return server.name in used.names or not used.only


def _way_back(core: Core, used: UsedServers) -> str:
    if used.option and used.option != _option_for_config(core):
        return f"To get them back, resume with {used.option}."
    return "`mcphost servers` shows those that you have here."


def _option_for_config(core: Core) -> str:
    words = []
    if core.options.demo:
        words.append("--demo")
    if core.options.config:
        words += ["--config", os.fsencode(core.options.config).decode(errors="backslashreplace")]
    return shlex.join(words)

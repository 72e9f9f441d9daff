"""Answers that last: for one chat, or always. Each holds only while the launch and the tool stay the same.

One that was given to a server in a sandbox also lapses when that sandbox reaches further.
"""

import time
from collections.abc import Iterable

import msgspec

from mcphost.calls.rules.naming import names_tool
from mcphost.calls.scope import ChatGrant, ChatGrants
from mcphost.config.launch import Launch, mask_target, target
from mcphost.config.settings import Rule, SandboxSettings
from mcphost.data import Json, digest, dumps
from mcphost.store.grants import Grant, Grants
from mcphost.tools import Tool


def grant_for_chat(grants: ChatGrants, rule: Rule, tools: Iterable[tuple[Tool, Launch]]) -> None:
    """It covers just these tools, so one that is new or has changed is asked about."""
    covered = set()
    sandboxes = {}
    for tool, launch in tools:
        covered.add(digest(tool, launch.fingerprint))
        reach = _reach(launch)
        if reach:
            sandboxes[tool.server] = reach
    grants[rule.text] = ChatGrant(frozenset(covered), rule, sandboxes)


def is_granted_for_chat(grants: ChatGrants, tool: Tool, launch: Launch) -> bool:
    if not grants:
        return False
    as_it_is = digest(tool, launch.fingerprint)
    covering = [grant for grant in grants.values() if as_it_is in grant.covered]
    return any(not _is_looser(launch, grant.sandboxes.get(tool.server)) for grant in covering)


def _reach(launch: Launch) -> SandboxSettings | None:
    if not launch.sandbox:
        return None
    from mcphost.config.sandbox import with_real_paths

    return with_real_paths(launch.sandbox.reach)


def _is_looser(launch: Launch, granted: SandboxSettings | None) -> bool:
    if not granted:
        return False
    now = _reach(launch)
    if not now:
        return True
    from mcphost.config.sandbox import reaches_no_further

    return not reaches_no_further(now, granted)


def _sandbox_of(grant: Grant) -> SandboxSettings | None:
    if grant.sandbox is None:
        return None
    return msgspec.convert(grant.sandbox, SandboxSettings)


def why_lapsed_for_chat(grants: ChatGrants, tool: Tool) -> list[str]:
    for text, grant in grants.items():
        if names_tool(grant.rule, tool):
            return [f"You allowed {text} for this chat, but this tool is new, or it or its launch has changed."]
    return []


def grant_always(saved: Grants, tool: Tool, launch: Launch, within: str = "") -> None:
    grant = Grant(
        server=tool.server,
        tool=tool.name,
        launch=launch.fingerprint,
        parts=_hashed_parts(launch),
        shown=target(launch.settings),
        definition=tool.definition,
        time=time.time(),
        within=within,
        sandbox=msgspec.to_builtins(_reach(launch)),
    )
    saved.add(grant)


def saved_grant_for(saved: Grants, tool: Tool, launch: Launch, arguments: Json) -> Grant | None:
    for grant in _in_force(saved, tool, launch):
        if not grant.within:
            return grant
        from mcphost.calls.rules.folders import stays_under

        if stays_under(grant.within, tool, launch, arguments):
            return grant
    return None


def _in_force(saved: Grants, tool: Tool, launch: Launch) -> list[Grant]:
    grants = saved.for_tool(tool.server, tool.name)
    same = [grant for grant in grants if grant.launch == launch.fingerprint and grant.definition == tool.definition]
    return [grant for grant in same if not _is_looser(launch, _sandbox_of(grant))]


def why_not_granted(saved: Grants, tool: Tool, launch: Launch) -> list[str]:
    """Why an earlier "always" does not settle a call. Empty if there was none."""
    folders = [grant.within for grant in _in_force(saved, tool, launch)]
    if folders:
        return [f"You allowed this tool under {', '.join(folders)}. This call may reach elsewhere."]
    grants = saved.for_tool(tool.server, tool.name)
    if not grants:
        return []
    same_launch = [grant for grant in grants if grant.launch == launch.fingerprint]
    grant = (same_launch or grants)[0]
    notes = ['Your earlier "always" has lapsed.']
    changed = _differing(grant.parts, _hashed_parts(launch))
    if changed:
        notes.append(f"The server's launch changed: {', '.join(changed)}.")
    granted = _sandbox_of(grant)
    if granted and _is_looser(launch, granted):
        from mcphost.config.sandbox import in_words

        notes.append(f"Its sandbox was loosened or removed. It was: {in_words(granted)}")
    was, now = mask_target(grant.shown), target(launch.settings)
    if was != now:
        notes.append(f"It was: {was}\nIt is now: {now}")
    for key in _differing(grant.definition, tool.definition):
        before = dumps(grant.definition.get(key))
        after = dumps(tool.definition.get(key))
        notes.append(f"The tool's {key} changed.\nIt was: {before}\nIt is now: {after}")
    return notes


def _hashed_parts(launch: Launch) -> dict[str, str]:
    """Enough to tell later which part changed, without storing a secret."""
    parts = launch.declared
    for name, value in parts.pop("env").items():
        parts[f"env {name}"] = value
    return {name: digest(launch.name, name, value) for name, value in parts.items()}


def _differing(old: Json, new: Json) -> list[str]:
    return [key for key in old | new if old.get(key) != new.get(key)]

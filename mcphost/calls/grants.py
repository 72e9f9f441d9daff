"""Answers that last: for one chat, or always. Each holds only while the launch and the tool stay the same."""

import time

from mcphost.calls.scope import ChatGrants
from mcphost.config.launch import Launch, mask_target, target
from mcphost.data import Json, digest, dumps
from mcphost.store.grants import Grant, Grants
from mcphost.tools import Tool


def grant_for_chat(grants: ChatGrants, tool: Tool, launch: Launch) -> None:
    grants[tool.server, tool.name] = digest(tool, launch.fingerprint)


def is_granted_for_chat(grants: ChatGrants, tool: Tool, launch: Launch) -> bool:
    granted = grants.get((tool.server, tool.name))
    return granted is not None and granted == digest(tool, launch.fingerprint)


def grant_always(saved: Grants, tool: Tool, launch: Launch) -> None:
    grant = Grant(
        server=tool.server,
        tool=tool.name,
        launch=launch.fingerprint,
        parts=_hashed_parts(launch),
        shown=target(launch.settings),
        definition=tool.definition,
        time=time.time(),
    )
    saved.add(grant)


def is_granted_always(saved: Grants, tool: Tool, launch: Launch) -> bool:
    grants = saved.for_tool(tool.server, tool.name)
    return any(grant.launch == launch.fingerprint and grant.definition == tool.definition for grant in grants)


def why_lapsed(saved: Grants, tool: Tool, launch: Launch) -> list[str]:
    """What has changed since an earlier "always". Empty if there was none."""
    grants = saved.for_tool(tool.server, tool.name)
    if not grants:
        return []
    same_launch = [grant for grant in grants if grant.launch == launch.fingerprint]
    grant = (same_launch or grants)[0]
    notes = ['Your earlier "always" has lapsed.']
    changed = _differing(grant.parts, _hashed_parts(launch))
    if changed:
        notes.append(f"The server's launch changed: {', '.join(changed)}.")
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

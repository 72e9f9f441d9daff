"""Switching to another named set-up."""

import shlex

from mcphost.api.profiles import NO_PROFILE, Profile
from mcphost.chat import completion
from mcphost.chat.commands.table import command
from mcphost.chat.session import Session
from mcphost.terminal.profiles import show_profiles


async def _names(session: Session, words: list[str]) -> completion.Suggestions:
    if words:
        return {}
    return {NO_PROFILE: "no profile"} | {shlex.quote(name): "" for name in session.client.profiles.names()}


@command("/profile [NAME|none]", _names, most_words=1)
async def profile(session: Session, words: list[str]) -> None:
    """List the profiles, or switch this chat to one."""
    if words:
        await _switch(session, words[0])
    else:
        show_profiles(session.client.profiles.describe())
    if session.client.profiles.current:
        session.show_profile()
    else:
        session.say(f"No profile is in use. {session.set_up_in_words()}", "dim")


async def _switch(session: Session, name: str) -> None:
    client = session.client
    before = client.profiles.current
    try:
        await client.profiles.use(name, session.chat)
    finally:  # Ctrl-C may come while the old servers stop, when all else has been switched
        after = client.profiles.current
        has_switched = after is not before
        if has_switched and (_has_a_model(before) or _has_a_model(after)):
            session.use_model_or_none(client.model or session.chat.model)
            session.keeps_its_model = False
    session.start_servers()


def _has_a_model(profile: Profile | None) -> bool:
    return profile is not None and profile.settings.model is not None

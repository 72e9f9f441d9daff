"""Choosing a saved conversation, and getting its surroundings back."""

from mcphost.api.chats import Chat
from mcphost.api.client import Client
from mcphost.api.records import Saved
from mcphost.errors import UsageError
from mcphost.platform import working_folder
from mcphost.steps import Briefing, without_undone


async def choose_conversation(client: Client, *, other_than: str | None = None) -> Saved | None:
    """None if the person chooses none."""
    from mcphost.terminal.picker import pick_conversation

    def find(words: str) -> list[Saved]:
        return [saved for saved in client.history.to_resume(words) if saved.id != other_than]

    if not find(""):
        raise UsageError("There is no earlier conversation to resume.")
    return await pick_conversation(find)


async def restore_surroundings(client: Client, chat: Chat, saved: Saved) -> list[str]:
    """Restore what a resumed conversation had. Returns what the user should be told."""
    remarks = []
    last_folder = _last_folder(chat, saved)
    here = working_folder()
    if not here:
        remarks.append("The working folder has been deleted. Leave, and resume in another folder.")
    elif last_folder != here:
        remarks.append(f"This conversation was in {last_folder or 'a deleted folder'}.")
        remarks.append(f"It goes on in {here}, and the model is told so.")
    remarks += await client.restore_servers(saved.id)
    return remarks


def _last_folder(chat: Chat, saved: Saved) -> str:
    for step in reversed(without_undone(chat.steps)):
        if isinstance(step, Briefing) and step.folder:
            return step.folder
    return saved.folder

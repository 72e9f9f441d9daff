"""Opening a chat on a new or a saved conversation."""

from functools import partial

from mcphost.agent.chat import Chat
from mcphost.agent.conversation import Unsaved
from mcphost.api.core import Core
from mcphost.api.resuming import require_its_profile, used_servers
from mcphost.events import Emit
from mcphost.steps import Storage
from mcphost.store.files import remove_files
from mcphost.tools import new_id

__all__ = ["Chat", "open_chat"]


def open_chat(core: Core, resume: str | None, model: str | None, *, save: bool, on_event: Emit) -> Chat:
    agents = core.agents  # first, so that a wrong config leaves no conversation locked
    conversations = core.store.conversations
    if resume:
        require_its_profile(core, resume)
    id = new_id()
    storage: Storage
    if not save:
        storage = _Private(id)
        if resume:
            storage.load().extend(conversations.steps(conversations.find(resume).id))
    else:
        if resume:
            id = conversations.find(resume).id
        storage = conversations.open(id, core.command, partial(used_servers, core))
    return Chat(agents, storage, model=model, id=id, private=not save, on_event=on_event)


class _Private(Unsaved):
    """It leaves nothing behind, not even the files that were saved to be looked at."""

    def __init__(self, id: str) -> None:
        super().__init__()
        self._id = id

    def close(self) -> None:
        remove_files(self._id)

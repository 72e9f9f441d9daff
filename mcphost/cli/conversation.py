"""The conversation that `chat` and `ask` start or resume."""

from mcphost.api.chats import Chat
from mcphost.api.client import Client
from mcphost.api.records import Saved
from mcphost.chat.resuming import choose_conversation, restore_surroundings
from mcphost.chat.welcome import pick_model
from mcphost.cli.options import NO_ID, Asking, Resuming
from mcphost.errors import UsageError
from mcphost.terminal.plain import can_ask, note


class NothingChosenError(UsageError):
    """The person left the list of conversations."""


async def open_chat(client: Client, asking: Asking, resuming: Resuming) -> tuple[Chat, str | None]:
    """The chat, and the id of the conversation that it resumes. That keeps its profile and model by default."""
    saved = await _to_resume(client, resuming)
    resumed = None
    model = client.model
    if saved:
        resumed = saved.id
        if asking.profile is None:
            await client.profiles.restore(saved.id)
        model = _model_to_resume_with(client, asking, saved)
    if not model and can_ask():
        model = await pick_model(client)

    chat = client.chat(resumed, save=not resuming.no_save)
    try:
        if saved:
            for remark in await restore_surroundings(client, chat, saved):
                note(remark)
        if model:
            chat.use_model(model)
        if model and client.options.max_cost:
            await chat.warm_up()  # refuses a model that has no price
    except BaseException:
        chat.close()
        raise
    return chat, resumed


def _model_to_resume_with(client: Client, asking: Asking, saved: Saved) -> str | None:
    if asking.model:
        return asking.model
    names_another_profile = asking.profile and asking.profile != client.profiles.of_conversation(saved.id)
    if names_another_profile and client.options.model:
        return client.options.model
    return saved.model or client.model


async def _to_resume(client: Client, resuming: Resuming) -> Saved | None:
    if resuming.resume == NO_ID:
        return await _choose(client)
    if resuming.resume:
        return client.history.find(resuming.resume)
    if resuming.latest:
        return client.history.latest()
    return None


async def _choose(client: Client) -> Saved:
    if not can_ask():
        raise UsageError(
            "There is no terminal to choose a conversation in."
            " Write --resume ID, with an ID from `mcphost history`, or use --continue."
        )
    saved = await choose_conversation(client)
    if saved is None:
        raise NothingChosenError("No conversation was chosen.")
    return saved

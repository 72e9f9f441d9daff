"""The conversation that `chat` and `ask` start or resume."""

from mcphost.api.chats import Chat
from mcphost.api.client import Client
from mcphost.chat.welcome import pick_model
from mcphost.cli.options import Asking, Resuming
from mcphost.terminal.plain import can_ask


async def open_chat(client: Client, asking: Asking, resuming: Resuming) -> tuple[Chat, str | None]:
    """The chat, and the id of the conversation that it resumes. That keeps its model, unless --model is given."""
    saved = None
    if resuming.resume:
        saved = client.history.find(resuming.resume)
    elif resuming.latest:
        saved = client.history.latest()

    resumed = None
    model = client.model
    if saved:
        resumed = saved.id
        model = asking.model or saved.model or model
    if not model and can_ask():
        model = await pick_model(client)

    chat = client.chat(resumed, save=not resuming.no_save)
    try:
        if model:
            chat.use_model(model)
        if model and asking.max_cost:
            await chat.warm_up()  # refuses a model that has no price
    except BaseException:
        chat.close()
        raise
    return chat, resumed

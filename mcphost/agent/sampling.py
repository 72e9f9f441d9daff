"""A server's request to use the model, once a person has agreed to it."""

from mcphost.content import block_images, block_text, text_block
from mcphost.data import Json
from mcphost.events import ignore
from mcphost.models.backend import Request
from mcphost.models.model import Model, without_images
from mcphost.steps import Assistant, Message, User


def as_message(message: Json) -> User | Assistant:
    """A message of a server's prompt or sampling request."""
    blocks = message["content"] if isinstance(message["content"], list) else [message["content"]]
    text = "\n".join(map(block_text, blocks))
    return User(text, block_images(blocks)) if message["role"] == "user" else Assistant(text)


async def sample(model: Model, params: Json) -> Json:
    """The server gets its own messages answered. It sees nothing of the conversation, and has no tools."""
    messages: list[Message] = [as_message(message) for message in params["messages"]]
    if not model.sees:
        messages = list(map(without_images, messages))
    reply = await model.reply(Request(params.get("systemPrompt", ""), messages, max_tokens=params["maxTokens"]), ignore)
    reason = "maxTokens" if reply.cut_off else "endTurn"
    return {"role": "assistant", "content": text_block(reply.text), "model": model.name, "stopReason": reason}

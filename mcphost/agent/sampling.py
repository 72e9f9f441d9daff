"""A server's request to use the model, once a person has agreed to it."""

from mcphost.answers import Usage
from mcphost.content import text_block
from mcphost.data import Json
from mcphost.events import Emit
from mcphost.models.backend import Request
from mcphost.models.media import without_images
from mcphost.models.model import Model
from mcphost.steps import Message, from_mcp


async def sample(model: Model, params: Json, emit: Emit) -> tuple[Json, Usage]:
    """The server gets its own messages answered. It sees nothing of the conversation, and has no tools."""
    messages: list[Message] = [from_mcp(message) for message in params["messages"]]
    if not model.sees:
        messages = [without_images(message) for message in messages]
    request = Request(params.get("systemPrompt", ""), messages, max_tokens=params["maxTokens"])
    reply = await model.reply_unseen(request, emit)
    stop_reason = "endTurn"
    if reply.cut_off:
        stop_reason = "maxTokens"
    result = {
        "role": "assistant",
        "content": text_block(reply.text),
        "model": model.name,
        "stopReason": stop_reason,
    }
    return result, reply.usage

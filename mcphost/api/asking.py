"""One question with all that may come with it: attachments, a server's prompt and a time limit."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct, structs

from mcphost.agent.chat import Chat
from mcphost.answers import Answer
from mcphost.data import Json
from mcphost.errors import Failure, UsageError
from mcphost.events import Event, TurnEnded
from mcphost.steps import Assistant, User, from_prompt, joined

if TYPE_CHECKING:
    from mcphost.api.attachments import Name
    from mcphost.api.client import Client


class ServerPrompt(Struct, frozen=True):
    """One of a server's prompts, with the values to fill it in with."""

    server: str
    name: str
    arguments: Mapping[str, str] = {}


class Inquiry(Struct, frozen=True):
    """With a `server_prompt`, the text and the attachments are added to its last message."""

    text: str
    attach: "Sequence[Name]" = ()
    server_prompt: ServerPrompt | None = None
    schema: Json | None = None

    def framed(self, client: "Client", *, resumes: bool) -> "Inquiry":
        """With the profile's template and schema. A server's prompt, like a follow-up, is not put in the template."""
        skips_the_template = resumes or self.server_prompt is not None
        text, schema = client.framed(self.text, self.schema, resumes=skips_the_template)
        return structs.replace(self, text=text, schema=schema)


class TimeLimit:
    """It runs from when it is made. No seconds, or 0, is no limit."""

    def __init__(self, seconds: float | None) -> None:
        self._seconds = seconds or 0
        if not self._seconds >= 0:  # which is also true of NaN
            raise UsageError(f"The timeout must be 0 or more seconds, not {seconds}.")
        self._end = None
        if seconds:
            self._end = asyncio.get_running_loop().time() + seconds

    def timer(self) -> asyncio.Timeout:
        return asyncio.timeout_at(self._end)

    @property
    def failure(self) -> Failure:
        return Failure("timeout", f"There was no answer within the time limit of {self._seconds:g} s.")


async def ask(client: "Client", chat: Chat, inquiry: Inquiry, limit: TimeLimit) -> Answer:
    """Once the time is up, the answer holds the calls so far. One that was in flight is unknown."""
    so_far = Answer()

    def keep_the_end(event: Event) -> None:
        nonlocal so_far
        if isinstance(event, TurnEnded):
            so_far = event.answer

    timer = limit.timer()
    try:
        with chat.events.subscribe(keep_the_end):
            async with timer:
                question = await _question(client, chat, inquiry)
                return await chat.ask(question, schema=inquiry.schema)
    except TimeoutError:
        if not timer.expired():
            raise
        return structs.replace(so_far, turn_error=limit.failure)


async def with_attachments(chat: Chat, text: str, attach: "Sequence[Name]") -> User:
    if not attach:
        return User(text)
    return await chat.attachments.message(text, attach)


async def _question(client: "Client", chat: Chat, inquiry: Inquiry) -> User:
    """The earlier messages of a server's prompt are put in the conversation."""
    own = await with_attachments(chat, inquiry.text, inquiry.attach)
    wanted = inquiry.server_prompt
    if wanted is None:
        return own
    filled = await client.offers.prompt(wanted.server, wanted.name, wanted.arguments)
    messages: list[User | Assistant] = from_prompt(filled)
    if own.text:
        messages = joined([*messages, own])
    if not messages or not isinstance(messages[-1], User):
        raise UsageError(f"The prompt {wanted.server}:{wanted.name} does not end with a question. Add one of your own.")
    chat.add(messages[:-1])
    return messages[-1]

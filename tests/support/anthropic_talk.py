"""A conversation with the mock of Anthropic's API, as the agent would hold it."""

import pytest

from mcphost.config.settings import ProviderSettings
from mcphost.content import Image
from mcphost.models.backend import Request
from mcphost.models.model import Model
from mcphost.steps import ToolOutput, User
from tests.support.anthropic import Anthropic

TOOLS = [{"name": "look", "description": "Looks.", "parameters": {"type": "object", "properties": {}}}]
LOOK = ("look", {"at": "the sky"})
PICTURE = Image("image/png", "aGk=")
ON_A_BUDGET = {"thinking": {"type": "enabled", "budget_tokens": 2000}}
NOW = {"retry-after": "0"}


class Talk:
    """One conversation with a mock, as the agent would hold it."""

    def __init__(self, mock, via="anthropic", **settings):
        self.mock = mock
        provider = ProviderSettings(base_url=f"{mock.url}/v1", api_key="sk-test-key", **settings)
        self.model = Model(f"{via}/m", {via: provider})
        self.messages, self.events = [], []

    async def ask(self, text="Hi.", **fields):
        self.messages.append(User(text))
        return await self.go_on(**fields)

    async def go_on(self, system="Be brief.", **fields):
        reply = await self.model.reply(Request(system, list(self.messages), TOOLS, **fields), self.events.append)
        self.messages.append(reply)
        self.messages += [ToolOutput(request.id, "blue") for request in reply.requests]
        return reply

    @property
    def sent(self):
        return self.mock.requests[-1]

    def said(self, kind):
        return "".join(event.text for event in self.events if isinstance(event, kind))

    async def aclose(self):
        await self.model.close()


@pytest.fixture
async def talk(app):
    opened = []

    def begin(*script, mock=None, **settings):
        opened.append(Talk(mock or app.serve(Anthropic(*script)), **settings))
        return opened[-1]

    yield begin
    for each in opened:
        await each.aclose()


def kinds(message):
    return [block["type"] for block in message["content"]]

"""A back end that reports whatever usage a test gives it."""

import pytest

from mcphost import Client, Options, Usage
from mcphost.models.backend import Limits
from mcphost.steps import Assistant

# At a dollar for each token of input, a reply of Usage(1) costs a dollar.
A_DOLLAR_A_TOKEN = {"ollama": {"prices": {"m": {"input": 1_000_000, "output": 0}}}}


class Billing:
    """A back end. Each entry is the usage of a reply, a whole reply, an error or a coroutine. The last one repeats."""

    def __init__(self, *script, window=None):
        self.script = list(script)
        self.window = window
        self.requests = 0

    def client(self, model="ollama/m", max_cost=None, **more):
        async def open_backend(provider, model):
            return self

        return Client(Options(model=model, max_cost=max_cost, allow=["*:*"]), open_backend=open_backend, **more)

    async def limits(self, emit):
        return Limits(self.window)

    async def reply(self, request, emit):
        self.requests += 1
        step = self.script[0]
        if len(self.script) > 1:
            self.script.pop(0)
        if callable(step):
            step = await step(emit)
        if isinstance(step, Exception):
            raise step
        if isinstance(step, Usage):
            return Assistant("Fine.", usage=step)
        return step

    async def close(self):
        pass


@pytest.fixture
def configure(app, monkeypatch):
    for name in ("ANTHROPIC", "OPENAI", "OPENROUTER"):
        monkeypatch.setenv(f"{name}_API_KEY", "a-key-that-is-never-sent")

    def configure(providers=None, servers=None):
        app.configure(servers=servers or {}, providers=providers or {})

    configure()
    return configure


async def usage_of(model, reported):
    async with Billing(reported).client(model) as client:
        answer = await client.ask("Hello")
    return answer.usage


def total(client):
    return sum((day.usage for day in client.usage()), Usage())

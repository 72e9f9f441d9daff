"""Shorthands for the tests of models."""

from contextlib import asynccontextmanager

from mcphost.config.settings import ProviderSettings
from mcphost.events import Notice, ReasoningDelta
from mcphost.models.model import Model

ADD = '{"a": 1, "b": 2}'


def pictures(*data):
    """The arguments with which the stub's `give` returns these images."""
    images = [{"type": "image", "mimeType": "image/png", "data": one} for one in data]
    return {"result": {"content": [{"type": "text", "text": "A dot"}, *images]}}


async def ask(app, prompt="go", **options):
    """The answer, and the notices and reasoning that were shown."""
    events = []
    rules = []
    if "[mcpServers." in app.config_file.read_text():  # or the rule would get a notice of its own
        rules = ["*:*"]
    async with app.open(allow=rules, on_event=events.append) as client:
        answer = await client.ask(prompt, **options)
    return answer, [event.text for event in events if isinstance(event, Notice | ReasoningDelta)]


@asynccontextmanager
async def connected(mock, label="mock/m", **settings):
    """A model with no host around it, served by `mock` whatever its provider is."""
    provider = label.partition("/")[0]
    model = Model(label, {provider: ProviderSettings(base_url=f"{mock.url}/v1", **settings)})
    try:
        yield model
    finally:
        await model.close()


def ollama(model, capabilities, window):
    """Make the mock `model` answer as Ollama does."""
    loaded = []

    def load(request):
        loaded.append({"name": "m:latest", "context_length": window})
        return {}

    model.pages["/api/show"] = {"capabilities": capabilities}
    model.pages["/api/generate"] = load
    model.pages["/api/ps"] = {"models": loaded}


def ignore(event):
    pass

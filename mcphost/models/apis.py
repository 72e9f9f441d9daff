"""Which back end speaks each `api`. A back end is imported only when a model needs it."""

from importlib import import_module

from mcphost.models.backend import Backend
from mcphost.models.providers import Provider
from mcphost.threads import preload

# The module, and the class in it that takes a provider and the name of a model.
_BACKENDS = {
    "chat": ("mcphost.models.completions.backend", "CompletionsBackend"),
    "responses": ("mcphost.models.responses.backend", "ResponsesBackend"),
    "messages": ("mcphost.models.messages.backend", "MessagesBackend"),
}


async def open_real_backend(provider: Provider, model: str) -> Backend:
    module, class_name = _BACKENDS[provider.api]
    await preload(module)
    backend: Backend = getattr(import_module(module), class_name)(provider, model)
    return backend

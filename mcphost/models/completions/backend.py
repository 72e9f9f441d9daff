"""The back end of the Chat Completions API."""

from msgspec import structs

from mcphost.events import Emit
from mcphost.models.backend import Limits, Request
from mcphost.models.completions.reader import CompletionReader
from mcphost.models.completions.request import History, body
from mcphost.models.extending import Extending
from mcphost.models.http import Poster, bearer
from mcphost.models.limits import learn
from mcphost.models.providers import Provider
from mcphost.models.wire import source_of
from mcphost.steps import Assistant


class CompletionsBackend:
    def __init__(self, provider: Provider, model: str) -> None:
        self._provider = provider
        self._model = model
        self._source = source_of(provider, model)
        self._history: Extending[History] = Extending()
        self._poster = Poster(provider, model, bearer(provider))

    async def limits(self, emit: Emit) -> Limits:
        return await learn(self._poster.http, self._provider, self._model, emit)

    async def reply(self, request: Request, emit: Emit) -> Assistant:
        fields = body(request, self._provider, self._model, self._history)
        reply = await self._poster.ask("/chat/completions", fields, CompletionReader(emit, self._provider))
        return structs.replace(reply, source=self._source)

    async def close(self) -> None:
        await self._poster.close()

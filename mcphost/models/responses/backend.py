"""The back end of the Responses API."""

from msgspec import structs

from mcphost.events import Emit
from mcphost.models.backend import Limits, Request
from mcphost.models.extending import Extending
from mcphost.models.limits import learn
from mcphost.models.providers import Provider
from mcphost.models.responses.client import OpenAIPoster
from mcphost.models.responses.reader import ResponseReader
from mcphost.models.responses.request import History, body
from mcphost.models.wire import source_of
from mcphost.steps import Assistant


class ResponsesBackend:
    def __init__(self, provider: Provider, model: str) -> None:
        self._provider = provider
        self._model = model
        self._source = source_of(provider, model)
        self._history: Extending[History] = Extending()
        self._poster = OpenAIPoster(provider, model)

    async def limits(self, emit: Emit) -> Limits:
        if self._provider.hosted:
            await self._poster.connect_while_loading()
        return await learn(self._poster.http, self._provider, self._model, emit)

    async def reply(self, request: Request, emit: Emit) -> Assistant:
        fields = body(request, self._provider, self._model, self._history)
        reply = await self._poster.ask("/responses", fields, ResponseReader(emit, self._provider))
        return structs.replace(reply, source=self._source)

    async def close(self) -> None:
        await self._poster.close()

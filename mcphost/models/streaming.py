"""The back end of the two streaming APIs that OpenAI defines."""

from msgspec import structs

from mcphost.data import digest
from mcphost.errors import ModelError
from mcphost.events import Emit
from mcphost.models import completions, gemini, responses
from mcphost.models.backend import Limits, Request
from mcphost.models.endpoint import Endpoint
from mcphost.models.faults import interpret_ending
from mcphost.models.limits import learn
from mcphost.models.providers import Provider
from mcphost.models.wire import BadEndingError, Reader
from mcphost.steps import Assistant


class StreamingBackend:
    def __init__(self, provider: Provider, model: str) -> None:
        self._provider = provider
        self._model = model
        self._label = f"{provider.name}/{model}"
        self._endpoint = Endpoint(provider)
        # Signatures and encrypted reasoning hold only for the model that made them.
        self._source = digest(provider.base_url, provider.api, model)[:16]

    async def limits(self, emit: Emit) -> Limits:
        if self._provider.hosted:
            return Limits()
        return await learn(self._endpoint.http, self._provider, self._model, emit)

    async def reply(self, request: Request, emit: Emit) -> Assistant:
        reader: Reader
        if self._provider.api == "chat":
            path = completions.PATH
            body = completions.body(request, self._provider, self._source)
            reader = completions.CompletionReader(emit)
        else:
            path = responses.PATH
            body = responses.body(request, self._provider, self._source)
            reader = responses.ResponseReader(emit)
        body |= self._provider.request | {"model": self._model, "stream": True}
        try:
            await self._endpoint.stream(path, body, reader)
            reply = self._gathered(reader)
        except BadEndingError as ending:
            raise interpret_ending(self._label, ending) from ending
        requests = reply.requests
        if self._provider.plain_schemas:
            requests = [gemini.unpacked(call) for call in requests]
        return structs.replace(reply, requests=requests, source=self._source)

    async def close(self) -> None:
        await self._endpoint.http.aclose()

    def _gathered(self, reader: Reader) -> Assistant:
        try:
            return reader.reply()
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise ModelError(f"{self._label} sent a reply that cannot be read ({error!r}). Check its `api`.") from error

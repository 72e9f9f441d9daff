"""The back end of the Messages API."""

from msgspec import structs

from mcphost.data import Json, digest, dumps
from mcphost.errors import ModelError
from mcphost.events import Emit, Notice
from mcphost.models.backend import Limits, Request
from mcphost.models.extending import Extending
from mcphost.models.faults import PassingError
from mcphost.models.http import Poster
from mcphost.models.limits import learn
from mcphost.models.messages import refusals
from mcphost.models.messages.abilities import Capabilities, look_up
from mcphost.models.messages.body import build
from mcphost.models.messages.headers import messages_headers
from mcphost.models.messages.history import FRESH_START, History, write
from mcphost.models.messages.reader import MessageReader
from mcphost.models.providers import Provider
from mcphost.models.wire import source_of
from mcphost.steps import Assistant

_ASSUMED_MAX_TOKENS = 32_000  # every current Claude model can write this many


class MessagesBackend:
    def __init__(self, provider: Provider, model: str) -> None:
        self._provider = provider
        self._model = model
        self._source = source_of(provider, model)
        self._history: Extending[History] = Extending()
        self._poster = Poster(provider, model, messages_headers(provider))
        self._settings = dict(provider.request)
        self._max_tokens = _ASSUMED_MAX_TOKENS
        self._local_window: int | None = None
        self._takes_schemas = False
        self._refused_schemas: set[str] = set()

    async def limits(self, emit: Emit) -> Limits:
        if not self._provider.hosted:
            limits = await learn(self._poster.http, self._provider, self._model, emit)
            self._local_window = limits.window
            return limits
        abilities = await look_up(self._poster.http, self._provider.base_url, self._model)
        capabilities = abilities.capabilities or Capabilities()
        self._max_tokens = abilities.max_tokens or self._max_tokens
        self._takes_schemas = bool(capabilities.structured_outputs.supported)
        vision = capabilities.image_input.supported
        return Limits(abilities.max_input_tokens, vision, pdf=capabilities.pdf_input.supported)

    async def reply(self, request: Request, emit: Emit) -> Assistant:
        """A refusal of something that the request can do without is answered by sending it without that."""
        body = self._body(request)
        while True:
            reader = MessageReader(emit)
            try:
                reply = await self._poster.ask("/messages", body, reader)
            except ModelError as error:
                if isinstance(error, PassingError) or reader.has_begun:
                    raise
                better = refusals.with_the_fix(error, self._provider)
                if better:
                    raise better from error
                request = self._give_way(request, str(error), emit)
                refused_body = body
                body = self._body(request)
                if body == refused_body:
                    raise
            else:
                return self._stamped(reply, request)

    async def close(self) -> None:
        await self._poster.close()

    def _body(self, request: Request) -> Json:
        if request.schema and not self._takes(request.schema):
            request = structs.replace(request, schema=None)
        messages = write(request.messages, self._source, request.rewritten, self._history)
        body = build(request, messages, self._settings, self._room_for_reply(request))
        return body | {"model": self._model, "stream": True}

    def _takes(self, schema: Json) -> bool:
        return self._takes_schemas and digest(schema) not in self._refused_schemas

    def _room_for_reply(self, request: Request) -> int:
        """The API demands a number. Claude stops at the end of its window, but vLLM refuses to aim past it."""
        most = min(request.max_tokens or self._max_tokens, self._max_tokens)
        if not isinstance(self._local_window, int):
            return most
        texts = [request.system, dumps(request.tools), *(message.text for message in request.messages)]
        prompt_tokens = len("".join(texts).encode(errors="replace")) // 2  # a guess, on the high side
        always_left_free = min(self._local_window // 5, 16_000)
        return min(most, max(self._local_window - prompt_tokens - 1000, always_left_free))

    def _give_way(self, request: Request, refusal: str, emit: Emit) -> Request:
        """The request to send next. What holds for later requests too is remembered."""
        if refusals.THINKING.search(refusal):  # its signature is for another prompt or account
            return structs.replace(request, rewritten=len(request.messages))
        too_many = refusals.TOO_MANY_TOKENS.search(refusal)
        retired = refusals.RETIRED_FIELD.search(refusal)
        if too_many:
            self._max_tokens = min(self._max_tokens, int(too_many[1]))
        elif retired and retired[1] in self._settings:
            del self._settings[retired[1]]
            emit(Notice(f"{self._provider.name}/{self._model} takes no `{retired[1]}`, so it is left out."))
        elif request.schema and refusals.SCHEMA.search(refusal):
            self._refused_schemas.add(digest(request.schema))
        return request

    def _stamped(self, reply: Assistant, request: Request) -> Assistant:
        """Earlier thinking that this reply did not see must stay out for good, or its own would be refused."""
        extras = reply.extras
        if request.rewritten >= len(request.messages):
            extras = extras | {FRESH_START: True}
        return structs.replace(reply, source=self._source, extras=extras)

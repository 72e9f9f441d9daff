"""What a server asks in the middle of a call: a person's answer, or the use of the caller's model."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from mcphost.calls.scope import Scope
from mcphost.data import Json
from mcphost.errors import McphostError, UsageError
from mcphost.events import Emit, Notice
from mcphost.questions import Answerers
from mcphost.servers.connection import Responder
from mcphost.tools import Call

_NEEDS_A_PERSON = "There is no terminal to ask."


class ServerRequests:
    def __init__(self, answerers: Answerers, one_question_at_a_time: asyncio.Lock, emit: Emit) -> None:
        self._answerers = answerers
        self._one_question_at_a_time = one_question_at_a_time
        self._emit = emit
        self._under_way: dict[str, tuple[str | None, Scope]] = {}  # each call's server and scope, by its id
        self._none_under_way = asyncio.Event()
        self._none_under_way.set()

    @property
    def responder(self) -> Responder:
        capabilities = []
        if self._answerers.elicit:
            capabilities.append("elicitation")
        if self._answerers.allow_sampling:
            capabilities.append("sampling")
        return Responder(self.respond, capabilities)

    @contextmanager
    def call_under_way(self, call: Call, scope: Scope) -> Iterator[None]:
        self._under_way[call.id] = (call.server, scope)
        self._none_under_way.clear()
        try:
            yield
        finally:
            del self._under_way[call.id]
            if not self._under_way:
                self._none_under_way.set()

    async def until_no_call_is_under_way(self) -> None:
        await self._none_under_way.wait()

    async def respond(self, server: str, method: str, params: Json) -> Json | None:
        """The MCP result, or None to decline."""
        if method == "sampling/createMessage":
            wish, answer = "use the model", self._sample
        else:
            wish, answer = "ask you something", self._elicit
        try:
            async with self._one_question_at_a_time:
                return await answer(server, params)
        except McphostError as error:
            self._emit(Notice(f"Server '{server}' wanted to {wish}, and was declined. {error}"))
            return None

    async def _elicit(self, server: str, params: Json) -> Json | None:
        if not self._answerers.elicit:
            raise UsageError(_NEEDS_A_PERSON)
        return await self._answerers.elicit(server, params)

    async def _sample(self, server: str, params: Json) -> Json | None:
        if not self._answerers.allow_sampling:
            raise UsageError(_NEEDS_A_PERSON)
        # A legacy server does not say which call it asks for. The person is told whose model would answer.
        callers = [scope for called, scope in self._under_way.values() if called == server]
        if not callers:
            raise UsageError("A server may use the model only during a call to one of its tools.")
        sampler = callers[-1].sampler
        if not await self._answerers.allow_sampling(server, params, sampler.model_label):
            return None
        return await sampler.sample(params)

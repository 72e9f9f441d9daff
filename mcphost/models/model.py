"""A model behind one interface, whichever API it speaks. Every conversation that uses it shares its pace."""

import asyncio
import random
import re
from typing import TYPE_CHECKING

from msgspec import structs

from mcphost.config.settings import ProviderSettings
from mcphost.data import digest
from mcphost.errors import ContextOverflowError, ModelError, UnavailableError
from mcphost.events import Emit, Event, Notice, TextDelta
from mcphost.models import completions, gemini, responses
from mcphost.models.backend import BadEndingError, Reader, Request
from mcphost.models.faults import ImagesRefusedError, PassingError, UnreachableError, interpret_ending
from mcphost.models.providers import resolve_provider, split_model
from mcphost.steps import Assistant, Message
from mcphost.threads import preload

if TYPE_CHECKING:
    from mcphost.models.endpoint import Endpoint

_LONGEST_WAIT = 600.0
_WORD_PIECE = re.compile(rb"[A-Za-z0-9\x80-\xff]{1,8}")  # a token or more, in most text


class Model:
    """`retries` is how often a request is tried again while no other request gets through either."""

    def __init__(self, label: str, configured: dict[str, ProviderSettings], *, retries: int = 4) -> None:
        provider, self.name = split_model(label, configured)
        self.provider = resolve_provider(provider, configured)
        self.label = f"{provider}/{self.name}"
        self.window = self.provider.context_window or self.provider.assumed_window
        self.sees = self.provider.vision is not False
        self._cuts_silently = False
        # Signatures and encrypted reasoning hold only for the model that made them.
        self._source = digest(self.provider.base_url, self.provider.api, self.name)[:16]
        self._retries = retries
        self._no_tools: str | None = None
        self._endpoint: Endpoint | None = None
        self._preparing = asyncio.Lock()
        self._learned = self.provider.hosted
        self._replies = 0
        self._resume_at = self._rests = 0.0

    async def prepare(self, emit: Emit) -> "Endpoint":
        """Load the client, and learn the real limits. Until then `window` is a guess."""
        async with self._preparing:
            if not self._endpoint:
                await preload("mcphost.models.endpoint")
                from mcphost.models.endpoint import Endpoint

                self._endpoint = Endpoint(self.provider)
            if not self._learned:
                await self._learn(self._endpoint, emit)
        return self._endpoint

    async def reply(self, request: Request, emit: Emit) -> Assistant:
        """Raises ModelError or UnavailableError. What is returned arrived whole."""
        endpoint = await self.prepare(emit)
        if request.tools:
            self.require_tools()
        loop = asyncio.get_running_loop()
        failures, replies_before, spoken = 0, self._replies, False

        def watch(event: Event) -> None:
            nonlocal spoken
            spoken = spoken or isinstance(event, TextDelta)
            emit(event)

        while True:
            while (pause := self._resume_at - loop.time()) > 0:
                jitter = random.uniform(0, min(pause, 1) / 4)  # so that jobs do not all return at once
                await asyncio.sleep(pause + jitter)
            try:
                reply = await self._once(endpoint, request, watch)
            except ImagesRefusedError:
                if not any(_has_images(message) for message in request.messages):
                    raise
                self.sees = False
                emit(Notice(f"{self.label} does not take images. It gets a note in place of each."))
                request = structs.replace(request, messages=list(map(without_images, request.messages)))
            except PassingError as error:
                failures = 1 if self._replies > replies_before else failures + 1
                replies_before = self._replies
                wait = error.wait if error.wait is not None else min(0.25 * 2**failures, 60)
                if spoken or wait > _LONGEST_WAIT or failures > self._patience(error):
                    if isinstance(error, UnreachableError):  # whatever is started there next has limits of its own
                        self._learned = self.provider.hosted
                    raise
                emit(Notice(f"{error} Trying again in {wait:.3g} s."))
                if error.rate_limit:
                    self._rest(wait)
                else:
                    await asyncio.sleep(wait)
            else:
                self._replies += 1
                return reply

    @property
    def rested(self) -> float:
        """Seconds so far in which all requests waited out a rate limit."""
        return self._rests - max(self._resume_at - asyncio.get_running_loop().time(), 0)

    def require_tools(self) -> None:
        if self._no_tools:
            raise UnavailableError(f"{self.label} cannot use tools. {self._no_tools}")

    @property
    def window_hint(self) -> str:
        if self._cuts_silently:
            return "To enlarge Ollama's window, start it with OLLAMA_CONTEXT_LENGTH=32768."
        return f"If its window is another, set `context_window` in [providers.{self.provider.name}]."

    async def close(self) -> None:
        if self._endpoint:
            await self._endpoint.http.aclose()

    def _rest(self, seconds: float) -> None:
        """Hold back every request. Time that two rests share counts once."""
        now = asyncio.get_running_loop().time()
        if now + seconds > self._resume_at:
            self._rests += now + seconds - max(self._resume_at, now)
            self._resume_at = now + seconds

    def _patience(self, error: PassingError) -> int:
        """An endpoint that has never answered is more likely wrong than busy."""
        if self._replies:
            return self._retries
        return 0 if isinstance(error, UnreachableError) else min(self._retries, 5)

    async def _once(self, endpoint: "Endpoint", request: Request, emit: Emit) -> Assistant:
        reader: Reader
        if self.provider.api == "chat":
            path = completions.PATH
            body = completions.body(request, self.provider, self._source)
            reader = completions.CompletionReader(emit)
        else:
            path = responses.PATH
            body = responses.body(request, self.provider, self._source)
            reader = responses.ResponseReader(emit)
        body |= self.provider.request | {"model": self.name, "stream": True}
        try:
            await endpoint.stream(path, body, reader)
            reply = self._gathered(reader)
        except BadEndingError as ending:
            raise interpret_ending(self.label, ending) from ending
        self._require_whole_prompt(request, reply.usage.input_tokens)
        if self.provider.plain_schemas:
            reply.requests = [gemini.unpacked(call) for call in reply.requests]
        reply.source = self._source
        return reply

    def _gathered(self, reader: Reader) -> Assistant:
        try:
            return reader.reply()
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise ModelError(f"{self.label} sent a reply that cannot be read ({error!r}). Check its `api`.") from error

    def _require_whole_prompt(self, request: Request, counted: int) -> None:
        """A reply to part of the prompt is no answer, and its calls must not run."""
        if self._cuts_silently and counted >= self.window:
            raise ContextOverflowError(f"{self.label} cut the prompt to its window of {self.window:,} tokens.")
        if _too_few_tokens(request, counted):
            raise ContextOverflowError(f"{self.label} cut the prompt: it read only {counted:,} tokens of it.")

    async def _learn(self, endpoint: "Endpoint", emit: Emit) -> None:
        from mcphost.models.limits import learn

        limits = await learn(endpoint.http, self.provider, self.name, emit)
        if isinstance(limits.window, int) and limits.window > 0:
            self.window = min(limits.window, self.provider.context_window or limits.window)
        if self.provider.vision is None and limits.vision is not None:
            self.sees = bool(limits.vision)
        self._no_tools, self._cuts_silently, self._learned = limits.no_tools, limits.cuts_silently, True


def _too_few_tokens(request: Request, counted: int) -> bool:
    """Whether the server's count is far below what any tokenizer would make of the request's text."""
    if not counted:
        return False
    texts = [request.system, *(message.text for message in request.messages)]
    if counted * 6 > sum(len(text.encode(errors="replace")) for text in texts):
        return False  # the usual case, which needs no closer look
    pieces = len(_WORD_PIECE.findall(" ".join(texts).encode(errors="replace")))
    return pieces > 1000 and counted < pieces / 2


def _has_images(message: Message) -> bool:
    return not isinstance(message, Assistant) and bool(message.images)


def without_images(message: Message) -> Message:
    if isinstance(message, Assistant) or not message.images:
        return message
    return structs.replace(message, text=f"{message.text}\n[You cannot see images, so it is left out.]", images=[])

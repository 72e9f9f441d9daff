"""A model behind one interface, whichever API it speaks. Every conversation that uses it shares its pace."""

import asyncio
import re

from msgspec import structs

from mcphost.config.settings import ProviderSettings
from mcphost.errors import ContextOverflowError, UnavailableError
from mcphost.events import Emit, Event, Notice, ReasoningDelta, TextDelta, UsageReported
from mcphost.models import gemini
from mcphost.models.apis import open_real_backend
from mcphost.models.backend import Backend, Limits, OpenBackend, Request
from mcphost.models.faults import ImagesRefusedError, PassingError, UnreachableError
from mcphost.models.pace import Pace
from mcphost.models.providers import resolve_provider, split_model
from mcphost.steps import Assistant, Message

RETRIES = 4
_RETRIES_BEFORE_ANY_REPLY = 5
_LONGEST_WAIT = 600.0
_WORD_PIECE = re.compile(rb"[A-Za-z0-9\x80-\xff]{1,8}")  # a token or more, in most text


class Model:
    """`retries` is how often a request is tried again while no other request gets through either."""

    def __init__(
        self,
        label: str,
        configured: dict[str, ProviderSettings],
        open_backend: OpenBackend | None = None,
        *,
        retries: int = RETRIES,
    ) -> None:
        provider, self.name = split_model(label, configured)
        self.provider = resolve_provider(provider, configured)
        self.label = f"{provider}/{self.name}"
        self.window = self.provider.context_window or self.provider.assumed_window
        self.sees = self.provider.vision is not False
        self.pace = Pace()
        self._retries = retries
        self._open_backend = open_backend or open_real_backend
        self._backend: Backend | None = None
        self._loading = asyncio.Lock()
        self._learning = asyncio.Lock()
        self._limits = Limits()
        self._knows_limits = False
        self._replies = 0

    async def load(self) -> Backend:
        """Nothing is contacted."""
        async with self._loading:
            if self._backend is None:
                self._backend = await self._open_backend(self.provider, self.name)
        return self._backend

    async def prepare(self, emit: Emit) -> Backend:
        """Load the back end, and learn the real limits. Until then `window` is a guess."""
        backend = await self.load()
        async with self._learning:
            if not self._knows_limits:
                self._take_limits(await backend.limits(emit))
        return backend

    async def reply(self, request: Request, emit: Emit) -> Assistant:
        """Raises ModelError or UnavailableError. What is returned arrived whole."""
        backend = await self.prepare(emit)
        if request.tools:
            self.require_tools()
        try:
            reply = await self._try_until_it_passes(backend, request, emit)
        except ImagesRefusedError:
            if not any(map(_has_images, request.messages)):
                raise
            self.sees = False
            emit(Notice(f"{self.label} does not take images. It gets a note in place of each."))
            request = structs.replace(request, messages=list(map(without_images, request.messages)))
            reply = await self._try_until_it_passes(backend, request, emit)
        self._require_whole_prompt(request, reply.usage.input_tokens)
        self._replies += 1
        emit(UsageReported(reply.usage))
        if self.provider.plain_schemas:
            reply = structs.replace(reply, requests=[gemini.unpacked(call) for call in reply.requests])
        return reply

    async def reply_unseen(self, request: Request, emit: Emit) -> Assistant:
        """As `reply`, for text that is not meant for the user, such as a summary."""

        def emit_all_but_text(event: Event) -> None:
            if not isinstance(event, TextDelta | ReasoningDelta):
                emit(event)

        return await self.reply(request, emit_all_but_text)

    def require_tools(self) -> None:
        if self._limits.no_tools:
            raise UnavailableError(f"{self.label} cannot use tools. {self._limits.no_tools}")

    @property
    def window_hint(self) -> str:
        if self._limits.cuts_silently:
            return "To enlarge Ollama's window, start it with OLLAMA_CONTEXT_LENGTH=32768."
        return f"If its window has another size, set `context_window` in [providers.{self.provider.name}]."

    async def close(self) -> None:
        if self._backend:
            await self._backend.close()

    async def _try_until_it_passes(self, backend: Backend, request: Request, emit: Emit) -> Assistant:
        failures = 0
        replies_before = self._replies
        has_spoken = False

        def watch(event: Event) -> None:
            nonlocal has_spoken
            has_spoken = has_spoken or isinstance(event, TextDelta)
            emit(event)

        while True:
            await self.pace.wait()
            try:
                return await backend.reply(request, watch)
            except PassingError as error:
                if self._replies > replies_before:  # others get through, so the endpoint is alive
                    failures = 0
                    replies_before = self._replies
                failures += 1
                if isinstance(error, UnreachableError):  # whatever is started there next has limits of its own
                    self._knows_limits = False
                if has_spoken or failures > self._patience(error):  # text that was shown cannot be taken back
                    raise
                await self._back_off(error, failures, emit)

    async def _back_off(self, error: PassingError, failures: int, emit: Emit) -> None:
        seconds = error.wait
        if seconds is None:
            seconds = min(0.25 * 2**failures, 60)
        if seconds > _LONGEST_WAIT:
            raise error
        emit(Notice(f"{error} Trying again in {seconds:.3g} s."))
        if error.rate_limit:
            self.pace.rest(seconds)
        else:
            await asyncio.sleep(seconds)

    def _patience(self, error: PassingError) -> int:
        """An endpoint that has never answered is more likely wrong than busy."""
        if self._replies:
            return self._retries
        if isinstance(error, UnreachableError):
            return 0
        return min(self._retries, _RETRIES_BEFORE_ANY_REPLY)

    def _require_whole_prompt(self, request: Request, counted: int) -> None:
        """A reply to part of the prompt is no answer, and its calls must not run."""
        if self._limits.cuts_silently and counted >= self.window:
            raise ContextOverflowError(f"{self.label} cut the prompt to its window of {self.window:,} tokens.")
        if _too_few_tokens(request, counted):
            raise ContextOverflowError(f"{self.label} cut the prompt: it read only {counted:,} tokens of it.")

    def _take_limits(self, limits: Limits) -> None:
        self._limits = limits
        self._knows_limits = True
        if isinstance(limits.window, int) and limits.window > 0:
            self.window = min(limits.window, self.provider.context_window or limits.window)
        if self.provider.vision is None and limits.vision is not None:
            self.sees = bool(limits.vision)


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

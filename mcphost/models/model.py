"""A model behind one interface, whichever API it speaks. Every conversation that uses it shares its pace."""

import asyncio
from functools import partial

from msgspec import structs

from mcphost.config.settings import ProviderSettings
from mcphost.data import digest
from mcphost.errors import ContextOverflowError, UnavailableError, UsageError
from mcphost.events import Emit, Event, Notice, ReasoningDelta, TextDelta, UsageReported
from mcphost.models import cuts, gemini, media, refusals
from mcphost.models.apis import open_real_backend
from mcphost.models.backend import Backend, Limits, OpenBackend, Request
from mcphost.models.extending import Extending
from mcphost.models.faults import InternalError, PassingError, RefusedError, UnreachableError
from mcphost.models.parameter_names import StandIns
from mcphost.models.providers import resolve_provider, split_model, with_secrets
from mcphost.models.wire import source_of
from mcphost.pace import Pace, back_off
from mcphost.steps import Assistant, User

RETRIES = 4
_RETRIES_BEFORE_ANY_REPLY = 5
_LONGEST_WAIT = 600.0


class _Listener:
    """Passes events on. Once text has been shown it cannot be taken back, so nothing is sent again."""

    def __init__(self, emit: Emit) -> None:
        self.heard_text = False
        self._emit = emit

    def __call__(self, event: Event) -> None:
        if isinstance(event, TextDelta):
            self.heard_text = True
        self._emit(event)


def _without_text(emit: Emit) -> Emit:
    def emit_all_but_text(event: Event) -> None:
        if not isinstance(event, TextDelta | ReasoningDelta):
            emit(event)

    return emit_all_but_text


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
        self._source = source_of(self.provider, self.name)
        self._refused_schemas: set[str] = set()
        self._refused_media: Extending[media.RefusedBefore] = Extending()
        self._text_size: Extending[cuts.TextSize] = Extending()

    async def load(self) -> Backend:
        """Nothing is contacted."""
        async with self._loading:
            if self._backend is None:
                self._backend = await self._open_backend(await with_secrets(self.provider), self.name)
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
        await self.prepare(emit)
        if request.tools:
            self.require_tools()
        stand_ins = StandIns(request.tools)
        request = self._without_what_was_refused(stand_ins.put_in(request))
        listener = _Listener(emit)
        try:
            reply = await self._try_until_it_passes(request, listener)
        except RefusedError as refusal:
            reply = await self._try_with_less(request, refusal, listener)
        try:
            await self._require_whole_prompt(request, reply, emit)
        except BaseException:
            emit(UsageReported(reply.usage, failed=True))
            raise
        self._replies += 1
        emit(UsageReported(reply.usage))
        calls = reply.requests
        if self.provider.plain_schemas:
            calls = [gemini.unpacked(call) for call in calls]
        return structs.replace(reply, requests=[stand_ins.take_out(call) for call in calls])

    async def reply_unseen(self, request: Request, emit: Emit) -> Assistant:
        """As `reply`, for text that is not meant for the user, such as a summary."""
        return await self.reply(request, _without_text(emit))

    @property
    def reads_pdfs(self) -> bool:
        if self.provider.pdf is not None:
            return self.provider.pdf
        return self.provider.api in self.provider.pdf_apis and self._limits.pdf is not False

    def require_takes(self, message: User) -> None:
        """Raises UsageError if the message has something attached that this model is known not to take."""
        entry = f"[providers.{self.provider.name}]"
        if message.images and not self.sees:
            raise UsageError(
                f"{self.label} takes no images, so it cannot be sent {media.names(message.images)}."
                f" Use another model. If this one does take them, set `vision = true` in {entry}."
            )
        if message.pdfs and not self.reads_pdfs:
            raise UsageError(
                f"{self.label} takes no PDFs, so it cannot be sent {media.names(message.pdfs)}. Attach the text"
                f" instead, or use another model. If this one does take them, set `pdf = true` in {entry}."
            )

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

    def _without_what_was_refused(self, request: Request) -> Request:
        if request.schema and digest(request.schema) in self._refused_schemas:
            request = structs.replace(request, schema=None)
        refused = self._refused_media.writer_after(request.messages, partial(media.RefusedBefore, self._source))
        return media.leave_out(request, refused.found_in(request))

    async def _try_with_less(self, request: Request, refusal: RefusedError, listener: _Listener) -> Assistant:
        """Raises `refusal` unless leaving something out helps."""
        if listener.heard_text:
            raise refusal
        probe = partial(self._probe, emit=listener)
        async for omission in refusals.omissions(request, refusal, self._source, probe):
            try:
                reply = await self._try_until_it_passes(omission.applied_to(request), listener)
            except RefusedError:
                if listener.heard_text:
                    raise
                continue
            if omission.schema:
                self._refused_schemas.add(digest(request.schema))
            if omission.media:
                kind = media.kind_word(omission.media)
                listener(Notice(f"{refusal} The model gets a note in place of each {kind} that was refused."))
                reply = media.record_refusal(reply, omission.media)
            return reply
        raise refusals.with_what_was_attached(refusal, request)

    async def _try_until_it_passes(self, request: Request, listener: _Listener) -> Assistant:
        failures = 0
        internal_errors = 0
        replies_before = self._replies
        takes_other_requests = False
        while True:
            try:
                return await self._send(request, listener)
            except PassingError as error:
                if self._replies > replies_before:  # others get through, so the endpoint is alive
                    failures = 0
                    replies_before = self._replies
                failures += 1
                if isinstance(error, UnreachableError):  # whatever is started there next has limits of its own
                    self._knows_limits = False
                if isinstance(error, InternalError) and takes_other_requests:  # as llama.cpp refuses an image
                    raise RefusedError(str(error)) from error
                if listener.heard_text or failures > self._patience(error):
                    raise
                await self._back_off(error, failures, listener)
                internal_errors += isinstance(error, InternalError)
            if internal_errors >= 2 and refusals.has_parts_to_omit(request):
                takes_other_requests = await refusals.is_healthy(partial(self._probe, emit=listener))

    async def _send(self, request: Request, emit: Emit) -> Assistant:
        backend = await self.load()
        await self.pace.wait()
        return await backend.reply(request, emit)

    async def _probe(self, request: Request, emit: Emit) -> Assistant:
        """One try, only to learn whether it passes. Its reply is billed, and thrown away."""
        reply = await self._send(request, _without_text(emit))
        emit(UsageReported(reply.usage, failed=True))
        return reply

    async def _back_off(self, error: PassingError, failures: int, emit: Emit) -> None:
        seconds = error.wait
        if seconds is None:
            seconds = back_off(failures)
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

    async def _require_whole_prompt(self, request: Request, reply: Assistant, emit: Emit) -> None:
        """A reply to part of the prompt is no answer, and its calls must not run."""
        counted = reply.usage.input_tokens
        size = self._text_size.writer_after(request.messages, cuts.TextSize).with_system_prompt(request.system)
        if cuts.too_few_tokens(request, size, counted):
            raise ContextOverflowError(f"{self.label} cut the prompt: it read only {counted:,} tokens of it.")
        if self._limits.cuts_silently and await self._was_cut_to_fit(request, counted, emit):
            raise ContextOverflowError(f"{self.label} cut the prompt to fit its window of {self.window:,} tokens.")

    async def _was_cut_to_fit(self, request: Request, counted: int, emit: Emit) -> bool:
        if counted >= self.window:
            return True
        if not cuts.ollama_may_have_cut(request, counted, self._limits.window or self.window, self._source):
            return False
        longer = await self._try_until_it_passes(cuts.with_a_longer_start(request), _Listener(_without_text(emit)))
        emit(UsageReported(longer.usage, failed=True))
        return 0 < longer.usage.input_tokens <= counted

    def _take_limits(self, limits: Limits) -> None:
        self._limits = limits
        self._knows_limits = True
        if isinstance(limits.window, int) and limits.window > 0:
            self.window = min(limits.window, self.provider.context_window or limits.window)
        if self.provider.vision is None and limits.vision is not None:
            self.sees = bool(limits.vision)

"""Every request to a model passes here once, to be priced, counted and held to the limit on spending."""

import asyncio
from collections.abc import Callable

from msgspec import structs

from mcphost.answers import Usage
from mcphost.config.settings import ProviderSettings
from mcphost.data import dumps
from mcphost.errors import CostLimitError, McphostError, StoreError, UsageError
from mcphost.events import CallDrafted, Emit, Event, Events, Notice, ReasoningDelta, TextDelta, UsageReported
from mcphost.models import prices
from mcphost.models.backend import Backend, Limits, Request
from mcphost.models.providers import Provider
from mcphost.steps import Assistant
from mcphost.text import dollars

_CHARACTERS_IN_A_TOKEN = 4
_MOST_CHARACTERS_IN_A_TOKEN = 10  # on average, in any text
_MOST_TOKENS = 10**9  # a larger count for one request is a provider's mistake


class Meter:
    """What one client spends, over all its models. `record` takes a model's label and the usage of one request."""

    def __init__(self, record: Callable[[str, Usage], None], limit: float | None, limit_name: str) -> None:
        self.limit = limit
        self.limit_name = limit_name  # as the user set it
        self.events = Events()  # a `UsageReported` for each request
        self._record = record
        self._charged = 0.0
        self._unmeasured_model: str | None = None
        self._has_warned = False

    def check(self) -> None:
        """Raises CostLimitError unless another request may start."""
        if self.limit is None:
            return
        if self._unmeasured_model:
            raise CostLimitError(
                f"Stopped, because {self._unmeasured_model} reported no usage, so the spending cannot be counted."
                f" To go on, use another model or leave out {self.limit_name}."
            )
        if self._charged >= self.limit:
            raise CostLimitError(f"Stopped at {self.limit_name}: the {dollars(self.limit)} is spent.")

    def renew(self) -> None:
        """If the limit has been reached, allow as much again."""
        try:
            self.check()
        except CostLimitError:
            self._charged = 0.0
            self._unmeasured_model = None

    def charge(self, cost: float) -> None:
        self._charged = round(self._charged + cost, 12)

    def lose_count(self, label: str) -> None:
        self._unmeasured_model = label

    def count(self, label: str, usage: Usage, emit: Emit) -> None:
        self.charge(usage.known_cost)
        self.events.emit(UsageReported(usage))
        try:
            self._record(label, usage)
        except StoreError as error:  # the reply has been paid for, and matters more than its record
            if not self._has_warned:
                self._has_warned = True
                emit(Notice(f"`mcphost usage` will lack some requests. {error}"))


class MeteredBackend:
    """Any back end, with a cost on each reply. A try that fails and is billed all the same is reported as an event."""

    def __init__(
        self, backend: Backend, meter: Meter, provider: Provider, settings: ProviderSettings, model: str
    ) -> None:
        self._backend = backend
        self._meter = meter
        self._provider = provider
        self._model = model
        self._label = f"{provider.name}/{model}"
        self._configured: prices.Price | None = None
        if model in settings.prices:
            self._configured = prices.configured_price(settings.prices[model], provider, model)
        # The table loads while the servers start, the user types, or the provider is asked for its limits.
        self._lookup = asyncio.create_task(prices.look_up(provider, settings, model))

    async def require_a_price(self) -> None:
        """Raises UsageError if there is a limit on spending that could not be kept."""
        if self._meter.limit is None or await self.price():
            return
        example = f"prices = {{ {dumps(self._model)} = {{ input = 3, output = 15 }} }}"
        raise UsageError(
            f"The limit set by {self._meter.limit_name} needs a price, and none is known for {self._label}."
            f" Set its price, in dollars per million tokens, in [providers.{self._provider.name}], like: {example}"
        )

    async def limits(self, emit: Emit) -> Limits:
        limits = await self._backend.limits(emit)
        if limits.window or self._provider.context_window:
            return limits
        listing = await asyncio.shield(self._lookup)
        return structs.replace(limits, window=listing.window)

    async def reply(self, request: Request, emit: Emit) -> Assistant:
        price = await self.price()  # first, so that nothing can be cancelled between a reply and its count
        self._meter.check()
        characters_heard = 0
        drafts: dict[str, str] = {}

        def listen(event: Event) -> None:
            nonlocal characters_heard
            if isinstance(event, TextDelta | ReasoningDelta):
                characters_heard += len(event.text)
            elif isinstance(event, CallDrafted):
                drafts[event.name] = event.opening
            emit(event)

        try:
            reply = await self._backend.reply(request, listen)
        except McphostError as error:
            reported = error.usage or Usage()
            if _is_reported(reported) and _covers(reported, characters_heard):
                usage = self._count(reported, price, emit)
                emit(UsageReported(usage, failed=True))
            elif characters_heard or drafts or reported.unreported:
                self._count_broken_off(request, reported, characters_heard + _length(drafts), price, emit)
            raise
        except asyncio.CancelledError:
            self._count_broken_off(request, Usage(), characters_heard + _length(drafts), price, emit)
            raise
        return structs.replace(reply, usage=self._count(reply.usage, price, emit))

    async def close(self) -> None:
        self._lookup.cancel()
        await self._backend.close()

    async def price(self) -> prices.Price | None:
        if self._configured:
            return self._configured
        listing = await asyncio.shield(self._lookup)
        return listing.price

    def _count(self, reported: Usage, price: prices.Price | None, emit: Emit) -> Usage:
        usage = self._priced(reported, price)
        if usage.cost is None:
            self._meter.lose_count(self._label)
        self._meter.count(self._label, usage, emit)
        return usage

    def _priced(self, reported: Usage, price: prices.Price | None) -> Usage:
        """The config's price wins over the provider's own figure, which wins over the table."""
        if not _is_reported(reported):
            return Usage(unreported=1)
        usage = _consistent(reported)
        if price is None or not usage.input_tokens:  # every prompt has tokens, so without them only a part is known
            return usage
        if usage.cost is not None and not self._configured:
            return usage
        return structs.replace(usage, cost=round(price(usage), 12))

    def _count_broken_off(
        self, request: Request, so_far: Usage, heard: int, price: prices.Price | None, emit: Emit
    ) -> None:
        """It is billed, but its last count never came. The limit takes an estimate, and the record says unknown."""
        usage = Usage(unreported=1)
        if _is_reported(so_far):
            usage = structs.replace(_consistent(so_far), cost=None, unreported=1)
        if price and self._meter.limit is not None:
            input_tokens = usage.input_tokens or _characters_in(request) // _CHARACTERS_IN_A_TOKEN
            output_tokens = heard // _CHARACTERS_IN_A_TOKEN
            self._meter.charge(price(structs.replace(usage, input_tokens=input_tokens, output_tokens=output_tokens)))
        self._meter.count(self._label, usage, emit)
        emit(UsageReported(usage, failed=True))


def _characters_in(request: Request) -> int:
    in_messages = sum(len(message.text) for message in request.messages)
    return len(request.system) + len(dumps(request.tools)) + in_messages


def _length(drafts: dict[str, str]) -> int:
    """Only the opening of each call is told, so this is the least that was written."""
    return sum(len(name) + len(opening) for name, opening in drafts.items())


def _covers(usage: Usage, characters_heard: int) -> bool:
    """Claude's stream opens with a count, and the one that includes the output comes only at its end."""
    if usage.unreported:
        return False
    return characters_heard <= usage.output_tokens * _MOST_CHARACTERS_IN_A_TOKEN


def _is_reported(usage: Usage) -> bool:
    counts = (usage.input_tokens, usage.output_tokens, usage.cached_tokens, usage.cache_write_tokens)
    if not all(0 <= count <= _MOST_TOKENS for count in counts):
        return False
    return bool(usage.input_tokens or usage.output_tokens or usage.cost)


def _consistent(usage: Usage) -> Usage:
    """The parts of the input are no more than all of it, and a cost is a sum of money."""
    cached = min(usage.cached_tokens, usage.input_tokens)
    written = min(usage.cache_write_tokens, usage.input_tokens - cached)
    cost = usage.cost
    if cost is not None and not 0 <= cost < float("inf"):
        cost = None
    return Usage(usage.input_tokens, usage.output_tokens, cached, written, cost)

"""What a model's tokens cost: by the config, or by the table that `genai-prices` ships. Nothing is fetched."""

from collections.abc import Callable
from datetime import UTC, datetime

from msgspec import Struct

from mcphost.answers import Usage
from mcphost.config.settings import PriceSettings, ProviderSettings
from mcphost.models.providers import BUILT_IN, Provider
from mcphost.threads import preload

_FIELDS_THAT_SET_THE_PRICE = ("service_tier", "speed")

Price = Callable[[Usage], float]
"""The dollars that one request costs."""


class Listing(Struct, frozen=True):
    """What the table says of a model."""

    price: Price | None = None
    window: int | None = None


def configured_price(rates: PriceSettings, provider: Provider, model: str) -> Price:
    read_rate = rates.cached
    if read_rate is None:
        read_rate = rates.input
    write_rate = rates.cache_write
    if write_rate is None:
        write_rate = rates.input * _cache_write_factor(provider, model)

    def price(usage: Usage) -> float:
        uncached_tokens = usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens
        millionths = (
            uncached_tokens * rates.input
            + usage.cached_tokens * read_rate
            + usage.cache_write_tokens * write_rate
            + usage.output_tokens * rates.output
        )
        return millionths / 1_000_000

    return price


async def look_up(provider: Provider, settings: ProviderSettings, model: str) -> Listing:
    """The table is slow to import, so it is loaded only for a provider that it could know."""
    if not _is_the_hosted_service(provider, settings):
        return Listing()
    await preload("genai_prices.data")
    import genai_prices

    try:
        found = genai_prices.calc_price(genai_prices.Usage(), model, provider_id=provider.name)
    except LookupError:
        return Listing()
    rates = found.model.get_prices(datetime.now(UTC))
    if rates.input_mtok is None or rates.output_mtok is None:  # the table would count those tokens as free
        return Listing(window=found.model.context_window)

    context = {}
    for field in _FIELDS_THAT_SET_THE_PRICE:
        if isinstance(provider.request.get(field), str):
            context[field] = provider.request[field]

    def price(usage: Usage) -> float:
        written_for_an_hour = 0
        if _caches_for_an_hour(provider):
            written_for_an_hour = usage.cache_write_tokens
        counts = genai_prices.Usage(
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cache_read_tokens=usage.cached_tokens,
            cache_write_tokens=usage.cache_write_tokens,
            cache_write_1h_tokens=written_for_an_hour,
        )
        return float(found.model.calc_price(counts, found.provider, price_context=context).total_price)

    return Listing(price, found.model.context_window)


def _cache_write_factor(provider: Provider, model: str) -> float:
    """Claude charges more than the price of input for what our marks have it cache."""
    if provider.api != "messages" and not provider.needs_cache_marks(model):
        return 1
    if _caches_for_an_hour(provider):
        return 2
    return 1.25


def _caches_for_an_hour(provider: Provider) -> bool:
    """All the marks of a request last equally long."""
    mark = provider.cache_mark
    return isinstance(mark, dict) and mark.get("ttl") == "1h"


def _is_the_hosted_service(provider: Provider, settings: ProviderSettings) -> bool:
    """At another address, the same name may be any model at any price."""
    if not provider.hosted:
        return False
    return not settings.base_url or provider.base_url == BUILT_IN[provider.name].base_url

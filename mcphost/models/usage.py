"""What a reply used, from the fields of the Chat Completions and Responses APIs and those that providers add."""

import math

from mcphost.answers import Usage
from mcphost.data import Json
from mcphost.models.providers import Provider
from mcphost.models.wire import at

_INPUT = ("prompt_tokens", "input_tokens")
_OUTPUT = ("completion_tokens", "output_tokens")
_CACHED = (
    "prompt_tokens_details.cached_tokens",
    "input_tokens_details.cached_tokens",
    "prompt_cache_hit_tokens",  # DeepSeek
    "num_cached_tokens",  # Mistral
    "cached_tokens",  # Moonshot, Together
    "cache_read_input_tokens",  # gateways in front of Claude
    "timings.cache_n",  # llama.cpp
)
_WRITTEN = (
    "prompt_tokens_details.cache_write_tokens",
    "input_tokens_details.cache_write_tokens",
    "cache_creation_input_tokens",  # gateways in front of Claude
)
_TICKS_IN_A_DOLLAR = 10**10  # xAI


def read_usage(fields: Json, provider: Provider) -> Usage:
    """`fields` are those of `usage`, with llama.cpp's `timings` among them."""
    input_tokens = _count(fields, *_INPUT)
    output_tokens = _count(fields, *_OUTPUT)
    if input_tokens:  # Gemini and xAI count reasoning in the total, but not in the output
        output_tokens = max(output_tokens, _count(fields, "total_tokens") - input_tokens)
    else:
        input_tokens = _count(fields, "timings.cache_n") + _count(fields, "timings.prompt_n")
        output_tokens = output_tokens or _count(fields, "timings.predicted_n")
    cached = min(_count(fields, *_CACHED), input_tokens)
    written = min(_count(fields, *_WRITTEN), input_tokens - cached)
    return Usage(input_tokens, output_tokens, cached, written, _dollars(fields, provider))


def _dollars(fields: Json, provider: Provider) -> float | None:
    ticks = _number(fields, "cost_in_usd_ticks")
    if ticks is not None:
        return ticks / _TICKS_IN_A_DOLLAR
    cost = _number(fields, "cost")
    if cost is None or not provider.cost_is_in_dollars:
        return None
    if not fields.get("is_byok"):
        return cost
    # With the user's own key for the provider behind OpenRouter, `cost` is only OpenRouter's fee.
    upstream = _number(fields, "cost_details.upstream_inference_cost")
    if upstream is None:
        return None
    return cost + upstream


def _count(fields: Json, *paths: str) -> int:
    """The first that is given."""
    for path in paths:
        number = _number(fields, path)
        if number:
            return int(number)
    return 0


def _number(fields: Json, path: str) -> float | None:
    value = at(fields, *path.split("."))
    if isinstance(value, int | float) and 0 <= value < math.inf:
        return value
    return None

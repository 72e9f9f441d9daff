"""What a provider's error means: wait and try again, make room, or give up with the fix."""

import re
from collections.abc import Mapping
from typing import Any

from mcphost.data import as_text, without_surrogates
from mcphost.errors import (
    ContextOverflowError,
    Kind,
    LoginError,
    McphostError,
    ModelError,
    UnavailableError,
)
from mcphost.models.providers import Provider
from mcphost.models.wire import BadEndingError
from mcphost.pace import retry_after
from mcphost.patterns import lazy_pattern
from mcphost.secrets import redact
from mcphost.text import shorten


def _any_of(*patterns: str) -> re.Pattern[str]:
    return lazy_pattern("|".join(patterns), re.IGNORECASE)


_OVERFLOW = _any_of(
    "exceeds the context window",  # OpenAI
    "context[_ ]length[_ ]exceeded",
    "maximum context length",  # Azure, vLLM, OpenRouter, Mistral
    "prompt is too long",  # Anthropic
    "input token count.*exceeds the maximum",  # Gemini
    "exceeds the available context size",  # llama.cpp
    "exceed_context_size",
    "(?:greater|longer) than the context length",  # LM Studio, Ollama
    "n_keep.{0,20}>= ?n_ctx",  # LM Studio
    "context length of only",
    "reduce the length of the messages",  # Groq
    "request too large",
    "maximum prompt length is",  # xAI
)
_WINDOW = _any_of(
    r"maximum (?:context|prompt) length is ?(\d{4,})",
    r"context (?:size|window) (?:\(|of ) ?(\d{4,})",
    r"tokens allowed \( ?(\d{4,})",  # Gemini
    r"\bn_ctx\W{1,4}(\d{4,})",  # llama.cpp, LM Studio
    r"context length of only (\d{4,})",  # LM Studio
    r"(?-i:Limit) ?(\d{4,})",  # Groq
    r"(\d{4,}) maximum",  # Anthropic, Mistral
)
_QUOTA = _any_of(
    "insufficient_quota",
    "credit_balance_exhausted",
    "spend_limit",
    "insufficient balance",
    "billing_error",  # Anthropic, as are the next two
    "credit balance is too low",
    r"reached your specified \w* ?API usage limits",
)
_BAD_TOOL = _any_of(r"(?-i:tools?)[.\[](\d+)", r"function_declarations\[(\d+)", r"function '([\w-]+)'")

# An error inside a stream has no status to go by.
_RATE_LIMIT = _any_of("rate.?limit", "too.many.requests", "slow_down", "resource_exhausted", r'"code":"?429\b')
_PASSING = _any_of("overloaded", "server_error", "no_capacity", "tool_use_failed", r'"code":"?5\d\d\b')

_RETRY_DELAY = lazy_pattern(r'retryDelay\\*": ?\\*"(\d+(?:\.\d+)?)s')  # Gemini's, which a gateway may quote
_WAIT_IN_WORDS = _any_of(r"(?:retry|try again) (?:in|after) (\d+(?:\.\d+)?) ?(?:s|seconds?)\b")


class PassingError(ModelError):
    """Worth another try, after `wait` seconds where the provider names them."""

    def __init__(self, message: str, wait: float | None = None, *, rate_limit: bool = False) -> None:
        super().__init__(message)
        self.wait = wait
        self.rate_limit = rate_limit
        if rate_limit:
            self.kind = "rate_limit"


class InternalError(PassingError):
    """HTTP 500, with which some servers also answer a request that they will never take."""


class UnreachableError(PassingError, UnavailableError):
    kind: Kind = "unavailable"


class ForbiddenError(ModelError):
    """HTTP 403, which a key without rights gets, and so does a prompt that moderation stops."""

    kind: Kind = "forbidden"


class RefusedError(ModelError):
    """The provider will not take the request as it is. Sending it with less may show why."""


class FailedInStreamError(RefusedError):
    """With no status to go by, it may be a refusal or a mishap."""


class NotFoundError(RefusedError, UnavailableError):
    """HTTP 404, which OpenRouter also gives where no one serves the model with images."""

    kind: Kind = "unavailable"


class ToolRefusedError(ModelError):
    """`tool` is the position or the name of the definition that the provider objects to."""

    def __init__(self, message: str, tool: int | str) -> None:
        super().__init__(message)
        self.tool = tool


def interpret(
    provider: Provider, model: str, status: int | None, body: Any, headers: Mapping[str, str]
) -> McphostError:
    """`status` is None for an error in the middle of a stream."""
    body = without_surrogates(body)  # a provider may quote half an emoji
    whole = as_text(body)
    what_happened = "failed"
    if status:
        what_happened = f"answered HTTP {status}"
    said = f"{provider.name}/{model} {what_happened}: {_message(body)}."
    if status == 402 or _QUOTA.search(whole):
        return UnavailableError(f"{said} The quota or credit is spent: see your account's billing.")
    if status == 413 or _OVERFLOW.search(whole):
        return ContextOverflowError(said, _named_window(whole))
    if status == 401:
        return LoginError(f"{said} Check {_place_of_the_key(provider)}.")
    if status == 403:
        return ForbiddenError(f"{said} If other questions fail too, check {_place_of_the_key(provider)}.")
    wait = _named_wait(headers, whole)
    return _passing(said, status, whole, wait) or _refusal(said, status, whole, provider)


def interpret_ending(label: str, ending: BadEndingError, headers: Mapping[str, str]) -> ModelError:
    said = f"{label} failed: {_message(str(ending))}."
    if not ending.may_pass:
        return ModelError(f"{said} Ask in another way.")
    wait = retry_after(headers)
    return PassingError(said, wait, rate_limit=wait is not None)


def _passing(said: str, status: int | None, whole: str, wait: float | None) -> PassingError | None:
    if status is None:
        if wait is not None or _RATE_LIMIT.search(whole):  # Azure puts Retry-After on a 200
            return PassingError(said, wait, rate_limit=True)
        if _PASSING.search(whole):
            return PassingError(said)
        return None
    if status == 429:
        return PassingError(said, wait, rate_limit=True)
    if status == 500:
        return InternalError(said, wait)
    if status in (408, 409) or status > 500:
        return PassingError(said, wait)
    return None


def _refusal(said: str, status: int | None, whole: str, provider: Provider) -> McphostError:
    if "does not support tools" in whole or "enable-auto-tool-choice" in whole:
        return UnavailableError(f"{said} Choose a model that takes tools: `mcphost models` lists them.")
    if "reasoning_effort" in whole or "/v1/responses" in whole:
        fix = f'If it needs the Responses API, set api = "responses" in [providers.{provider.name}].'
        return ModelError(f"{said} {fix}")
    tool = _BAD_TOOL.search(whole)
    if tool:
        return ToolRefusedError(said, tool[3] or int(tool[1] or tool[2]))
    if status == 404:
        return NotFoundError(f"{said} Check the model's name with `mcphost models`, and the provider's `base_url`.")
    if status is None:
        return FailedInStreamError(said)
    return RefusedError(said)


def _place_of_the_key(provider: Provider) -> str:
    if provider.key and provider.hosted and provider.key_variable:
        return provider.key_variable
    return f"`api_key` in [providers.{provider.name}]"


def _message(body: Any) -> str:
    if isinstance(body, list) and body:  # Gemini wraps its error in a list
        return _message(body[0])
    if isinstance(body, dict):
        for key in ("message", "error", "detail"):
            if body.get(key):
                return _message(body[key])
    return shorten(redact(as_text(body or "no reason given")), 500).rstrip(".")


def _named_window(whole: str) -> int | None:
    found = _WINDOW.search(whole)
    if not found:
        return None
    return int(next(filter(None, found.groups())))


def _named_wait(headers: Mapping[str, str], whole: str) -> float | None:
    wait = retry_after(headers)
    if wait is not None:
        return wait
    # Gemini's `retryDelay` is rounded down, and its message has the fraction.
    in_the_body = _RETRY_DELAY.findall(whole) + _WAIT_IN_WORDS.findall(whole)
    return max(map(float, in_the_body), default=None)

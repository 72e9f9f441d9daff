"""What a provider's error means: wait and try again, make room, or give up with the fix."""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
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
from mcphost.secrets import redact
from mcphost.text import shorten

_OVERFLOW = re.compile(
    r"exceeds the context window|maximum context length|prompt is too long|input token count.*exceeds the maximum"
    r"|exceeds the available context size|(?:greater|longer) than the context length|reduce the length of the messages"
    r"|maximum prompt length is|context[_ ]length[_ ]exceeded|exceed_context_size|request too large",
    re.IGNORECASE,
)
_WINDOW = re.compile(
    r"(?:maximum (?:context|prompt) length is|context (?:size|window) (?:\(|of )|tokens allowed \(|\"n_ctx\":|Limit)"
    r" ?(\d{4,})|(\d{4,}) maximum",
)
_QUOTA = re.compile("insufficient_quota|credit_balance_exhausted|spend_limit|insufficient balance", re.IGNORECASE)
_PASSING = re.compile(r"rate.?limit|slow_down|overloaded|server_error|tool_use_failed|\"code\":(?:429|5\d\d)\b", re.I)
_NO_IMAGES = re.compile("image|vision|multimodal|multi-modal", re.IGNORECASE)
_BAD_TOOL = re.compile(r"tools?[.\[](\d+)|function_declarations\[(\d+)|function '([\w-]+)'")


class PassingError(ModelError):
    """Worth another try, after `wait` seconds where the provider names them."""

    def __init__(self, message: str, wait: float | None = None, *, rate_limit: bool = False) -> None:
        super().__init__(message)
        self.wait, self.rate_limit = wait, rate_limit
        if rate_limit:
            self.kind = "rate_limit"


class UnreachableError(PassingError, UnavailableError):
    kind: Kind = "unavailable"


class ForbiddenError(ModelError):
    """HTTP 403, which a key without rights gets, and so does a prompt that moderation stops."""

    kind: Kind = "forbidden"


class ImagesRefusedError(ModelError):
    pass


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
    said = f"{provider.name}/{model} {f'answered HTTP {status}' if status else 'failed'}: {_message(body)}."
    if status == 402 or _QUOTA.search(whole):
        return UnavailableError(f"{said} The quota or credit is spent: see your account's billing.")
    if _OVERFLOW.search(whole) or status == 413:
        window = _WINDOW.search(whole)
        return ContextOverflowError(said, int(window[1] or window[2]) if window else None)
    if status in (401, 403):
        where = (
            provider.key_variable if provider.key and provider.hosted else f"`api_key` in [providers.{provider.name}]"
        )
        if status == 403:
            return ForbiddenError(f"{said} If other questions fail too, check {where}.")
        return LoginError(f"{said} Check {where}.")
    if status in (408, 409, 429) or (status or 0) >= 500 or (status is None and _PASSING.search(whole)):
        return PassingError(said, _retry_after(headers), rate_limit=status == 429)
    if "does not support tools" in whole or "enable-auto-tool-choice" in whole:
        return UnavailableError(f"{said} Choose a model that takes tools: `mcphost models` lists them.")
    if "reasoning_effort" in whole or "/v1/responses" in whole:
        return ModelError(
            f'{said} If it needs the Responses API, set api = "responses" in [providers.{provider.name}].'
        )
    if tool := _BAD_TOOL.search(whole):
        return ToolRefusedError(said, tool[3] or int(tool[1] or tool[2]))
    if _NO_IMAGES.search(re.sub(rf"(?<!\w){re.escape(model)}(?!\w)", "", _message(body))):
        return ImagesRefusedError(said)
    if status == 404:
        return UnavailableError(f"{said} Check the model's name with `mcphost models`, and the provider's `base_url`.")
    return ModelError(said)


def interpret_ending(label: str, ending: BadEndingError) -> ModelError:
    said = f"{label} failed: {_message(str(ending))}."
    if ending.may_pass:
        return PassingError(said)
    return ModelError(f"{said} Ask in another way.")


def _message(body: Any) -> str:
    while True:  # Gemini wraps its error in a list
        if isinstance(body, list) and body:
            body = body[0]
        elif isinstance(body, dict) and (inner := body.get("message") or body.get("error") or body.get("detail")):
            body = inner
        else:
            return shorten(redact(as_text(body or "no reason given")), 500).rstrip(".")


def _retry_after(headers: Mapping[str, str]) -> float | None:
    value = headers.get("retry-after", "")
    try:
        if milliseconds := headers.get("retry-after-ms"):
            return max(0.0, float(milliseconds) / 1000)
        return max(0.0, float(value) if value[:1].isdigit() else parsedate_to_datetime(value).timestamp() - time.time())
    except ValueError:
        return None

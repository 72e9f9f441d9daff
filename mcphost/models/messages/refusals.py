"""The words in which Anthropic refuses a request. It gives all of these the same status and type."""

import re

from mcphost.errors import McphostError, ModelError, UnavailableError
from mcphost.models.providers import Provider

THINKING = re.compile(r"`(redacted_)?thinking` block|thinking\.signature")
SCHEMA = re.compile(r"output_config|output.format|schema|grammar", re.IGNORECASE)
TOO_MANY_TOKENS = re.compile(r"max_tokens: \d+ > (\d+)")
RETIRED_FIELD = re.compile(r"`(temperature|top_p|top_k)` is deprecated")

_UNKNOWN_FIELD = re.compile(r"(\w+): Extra inputs are not permitted")


def with_the_fix(error: ModelError, provider: Provider) -> McphostError | None:
    """A better error than `error`, where there is one."""
    unknown = _UNKNOWN_FIELD.search(str(error))
    if unknown and unknown[1] in provider.request:
        return UnavailableError(
            f"The Messages API has no field `{unknown[1]}`."
            f' Take it out of `request` in [providers.{provider.name}], or set api = "chat" there.'
        )
    return None

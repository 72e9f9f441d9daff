"""What a provider's reason for ending a reply means. A reply has ended well only for a reason known to say so."""

from mcphost.models.wire import BadEndingError

# Gateways pass on the words of the provider behind them, so each set has those of the native APIs too.
_ANSWERED = {
    "stop",
    "eos",  # Together
    "eos_token",  # Text Generation Inference
    "end_turn",  # Anthropic, Bedrock
    "stop_sequence",
    "complete",  # Cohere
}
_CALLED = {"tool_calls", "function_call", "tool_call", "tool_use"}
_OUT_OF_ROOM = {
    "length",
    "model_length",  # Mistral
    "max_tokens",  # Anthropic, Gemini
    "model_context_window_exceeded",  # Anthropic
    "max_output_tokens",  # the Responses API
}
# The same request would meet these again.
_BLOCKED = {
    "content_filter",
    "refusal",  # Anthropic
    "content_filtered",  # Bedrock
    "guardrail_intervened",
    "safety",  # Gemini
    "recitation",
    "blocklist",
    "prohibited_content",
    "spii",
}


def ended_well(reason: str) -> bool:
    return _word(reason) in _ANSWERED | _CALLED


def promises_calls(reason: str) -> bool:
    return _word(reason) in _CALLED


def ran_out_of_room(reason: str) -> bool:
    return _word(reason) in _OUT_OF_ROOM


def stopped_early(reason: str) -> BadEndingError:
    """The error for any other reason, such as vLLM's `abort` or DeepSeek's `insufficient_system_resource`."""
    if _word(reason) in _BLOCKED:
        return BadEndingError(f"the provider's filter stopped the reply ({reason})", may_pass=False)
    return BadEndingError(f"the reply was stopped before its end ({reason})")


def _word(reason: str) -> str:
    """Gemini adds a detail, as in `content_filter: RECITATION`."""
    return reason.partition(":")[0].strip().lower()

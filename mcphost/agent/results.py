"""What the model is told about each call."""

from mcphost.agent.tokens import head, tail
from mcphost.catalog.names import alias
from mcphost.content import Image, images_among
from mcphost.content.results import Content
from mcphost.data import dumps
from mcphost.servers.resources import resource_tool
from mcphost.steps import ToolOutput, ToolResult
from mcphost.tools import Call

_MAX_IMAGES = 8
_MAX_IMAGE_BASE64 = 5 * 2**20  # the lowest limit among the providers


def whole_text(result: ToolResult) -> str:
    call = result.call
    if call is None:
        return result.text
    parts = [_outcome(call)]
    if call.edited:
        parts.insert(0, f"The user changed the arguments to {dumps(call.arguments)}.")
    if call.server and Content(call.result).has_links():
        parts.append(f'[To read a resource, call {alias(resource_tool(call.server))} with its "uri".]')
    if result.text:
        parts.append(f"[{result.text}]")
    return "\n".join(parts)


def output(result: ToolResult, position: int, budget: int) -> ToolOutput:
    """The result within `budget` tokens."""
    text = _head_and_tail(whole_text(result), position, budget)
    images = _images(result)
    shown = [image for image in images if len(image.data) <= _MAX_IMAGE_BASE64][:_MAX_IMAGES]
    if len(shown) < len(images):
        text += "\n[Some images are too many or too large to show.]"
    return ToolOutput(result.request_id, text, shown)


def left_out(result: ToolResult, position: int) -> ToolOutput:
    return ToolOutput(result.request_id, f"[Left out to save room. read_result with id={position} shows it.]")


def lost(request_id: str) -> ToolOutput:
    return ToolOutput(request_id, "Outcome unknown: the record of this call is lost.")


def _outcome(call: Call) -> str:
    if call.result is not None:
        text = call.whole_text or "(no output)"
        if call.outcome == "error":
            return f"The tool failed: {text}"
        return text
    reason = ""
    if call.error:
        reason = call.error.message
    if call.outcome == "unknown":
        return f"Outcome unknown. {reason} Do not repeat it: check its effect, or tell the user."
    if call.decision == "denied" and not call.words:  # the user's own words may well ask for another way
        return f"Not run. {reason}\nDo not try to get around this."
    return f"Not run. {reason}"


def _images(result: ToolResult) -> list[Image]:
    if result.call and result.call.result:
        return images_among(Content(result.call.result).blobs())
    return []


def _head_and_tail(text: str, position: int, budget: int) -> str:
    if head(text, budget) == text:
        return text
    first = head(text, budget * 3 // 5)
    last = tail(text, budget // 5)
    marker = (
        f"[… cut: characters {len(first):,} to {len(text) - len(last):,} of {len(text):,}."
        f" Call read_result with id={position}, and offset={len(first)} or search=TEXT. …]"
    )
    return f"{first}\n{marker}\n{last}"

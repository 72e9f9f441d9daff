"""What the model is told about each call, and how it reads on in a result that was too long."""

import re
from collections.abc import Sequence

from mcphost.agent.host_tools import Output, Workspace
from mcphost.agent.tokens import characters
from mcphost.content import block_images, result_blocks
from mcphost.data import Json, dumps
from mcphost.steps import Step, ToolOutput, ToolResult
from mcphost.tools import Call

_READ_RESULT: Json = {
    "name": "read_result",
    "description": "Read on in a tool result that was cut or left out, or search it.",
    "parameters": {
        "type": "object",
        "properties": {
            "id": {"type": "integer", "description": "The result's number."},
            "offset": {"type": "integer", "description": "The character to start from."},
            "search": {"type": "string", "description": "Show only the places that hold this text."},
        },
        "required": ["id"],
    },
}
_MAX_IMAGES = 8
_MAX_IMAGE_BASE64 = 5 * 2**20  # the lowest limit among the providers


def whole_text(reply: ToolResult) -> str:
    return _describe(reply.call) if reply.call else reply.text


def _describe(call: Call) -> str:
    edit = f"The user changed the arguments to {dumps(call.arguments)}.\n" if call.edited else ""
    if call.result is not None:
        return f"{edit}{'The tool failed: ' if call.outcome == 'error' else ''}{call.text or '(no output)'}"
    reason = call.error.message if call.error else ""
    if call.outcome == "unknown":
        return f"{edit}Outcome unknown. {reason} Do not repeat it: check its effect, or tell the user."
    if call.decision == "denied":
        return f"{edit}Not run. {reason} Do not try to get around this."
    return f"{edit}Not run. {reason}"


def output(reply: ToolResult, position: int, budget: int, *, sees: bool) -> tuple[ToolOutput, bool]:
    """The reply within `budget` tokens, and whether it had to be cut."""
    text = whole_text(reply)
    images = block_images(result_blocks(reply.call.result or {})) if reply.call else []
    shown = [image for image in images if len(image.data) <= _MAX_IMAGE_BASE64][:_MAX_IMAGES] if sees else []
    if cut := characters(text, budget) < len(text):
        head = characters(text, budget * 3 // 5)
        tail = len(text) - characters(text[-4 * budget :][::-1], budget // 5)
        marker = (
            f"\n[… cut: characters {head:,} to {tail:,} of {len(text):,}."
            f" Call read_result with id={position}, and offset={head} or search=TEXT. …]\n"
        )
        text = text[:head] + marker + text[tail:]
    if len(shown) < len(images):
        text += "\n[Some images are too many or too large to show.]" if sees else "\n[You cannot see images.]"
    return ToolOutput(reply.request_id, text, shown), cut


def left_out(reply: ToolResult, position: int) -> ToolOutput:
    return ToolOutput(reply.request_id, f"[Left out to save room. read_result with id={position} shows it.]")


class ReadResult:
    definition = _READ_RESULT

    async def run(self, arguments: Json, workspace: Workspace) -> Output:
        id = int(arguments["id"])
        offset = int(arguments.get("offset", 0))
        return Output(_read(workspace.steps, id, offset, arguments.get("search", ""), workspace.budget))


def _read(steps: Sequence[Step], id: int, offset: int, search: str, budget: int) -> str:
    if not (0 <= id < len(steps) and isinstance(reply := steps[id], ToolResult)):
        return f"There is no result {id}."
    text, offset = whole_text(reply), max(offset, 0)
    budget = budget * 4 // 5  # with its closing note, a page must not need cutting itself
    if not search:
        end = offset + characters(text[offset : offset + 4 * budget], budget)
        rest = f"Go on with offset={end}." if end < len(text) else "This is the end."
        return f"{text[offset:end]}\n[Characters {offset:,} to {min(end, len(text)):,} of {len(text):,}. {rest}]"
    found = ""
    for match in re.compile(re.escape(search), re.IGNORECASE).finditer(text, offset):
        place = f"{found}[offset {match.start()}] {text[max(match.start() - 100, 0) : match.end() + 200]}\n"
        if found and characters(place, budget) < len(place):
            return f"{found}[There are more: search again with offset={match.start()}.]"
        found = place
    return found or f"Result {id} does not hold that text."

"""A conversation as Markdown or as JSON."""

import re
from collections.abc import Sequence

import msgspec

from mcphost.content.blobs import Blob
from mcphost.content.results import Content
from mcphost.data import Json, dumps
from mcphost.steps import Assistant, Step, ToolResult, User
from mcphost.text import count
from mcphost.tools import Call


def transcript(id: str | None, steps: Sequence[Step], *, as_json: bool) -> str:
    if as_json:
        messages = list(filter(None, map(_as_json, steps)))
        return dumps({"conversation": id, "messages": messages}, indent=2) + "\n"
    return "\n\n".join(filter(None, map(_as_markdown, steps))) + "\n"


def _as_json(step: Step) -> Json | None:
    match step:
        case User():
            return {"role": "user", "text": step.text, "images": msgspec.to_builtins(step.images)}
        case Assistant():
            return {"role": "assistant", "text": step.text, "usage": step.usage.as_json()}
        case ToolResult(call=Call() as call):
            return {"role": "tool"} | call.as_json()
    return None


def _as_markdown(step: Step) -> str | None:
    match step:
        case User() if step.images:
            return f"## You\n\n{step.text}\n\n({count(len(step.images), 'image')})"
        case User():
            return f"## You\n\n{step.text}"
        case Assistant() if step.text.strip():
            return f"## Assistant\n\n{step.text}"
        case ToolResult(call=Call() as call):
            return _call_as_markdown(call)
    return None


def _call_as_markdown(call: Call) -> str:
    verdict = ", ".join(filter(None, [call.decision, call.outcome.replace("_", " ")]))
    result = "\n".join(Content(call.result).parts(Blob.as_note))
    if call.error:
        result = call.error.message
    return f"### Call {call.label} ({verdict})\n\n{_fenced(dumps(call.arguments), 'json')}\n\n{_fenced(result)}"


def _fenced(text: str, language: str = "") -> str:
    longest_inside = max(map(len, re.findall("```+", text)), default=2)
    fence = "`" * (longest_inside + 1)
    return f"{fence}{language}\n{text}\n{fence}"

"""A conversation as Markdown or as JSON."""

import re
from collections.abc import Sequence

import msgspec

from mcphost.content.blobs import Blob
from mcphost.content.results import Content
from mcphost.data import Json, dumps
from mcphost.steps import Assistant, ScriptEnd, ScriptStart, Step, ToolResult, User, UserCall, undone_positions
from mcphost.text import count
from mcphost.tools import Call


def transcript(id: str | None, steps: Sequence[Step], *, as_json: bool) -> str:
    undone = undone_positions(steps)
    if as_json:
        messages = []
        for position, step in enumerate(steps):
            message = _as_json(step)
            if message and position in undone and not isinstance(step, UserCall):
                message["undone"] = True
            if message:
                messages.append(message)
        return dumps({"conversation": id, "messages": messages}, indent=2) + "\n"
    sections = [_as_markdown(step, is_undone=position in undone) for position, step in enumerate(steps)]
    return "\n\n".join(filter(None, sections)) + "\n"


def _as_json(step: Step) -> Json | None:
    match step:
        case User():
            return _question_as_json(step)
        case Assistant():
            return {"role": "assistant", "text": step.text, "usage": step.usage.as_json()}
        case ToolResult(call=Call() as call):
            return {"role": "tool"} | call.as_json()
        case UserCall():
            return {"role": "tool", "by_user": True} | step.call.as_json()
        case ScriptStart():
            return {"role": "script", "id": step.id, "code": step.code}
        case ScriptEnd():
            return {"role": "script_output", "id": step.id, "output": step.output, "error": step.error}
    return None


def _question_as_json(question: User) -> Json:
    message: Json = {"role": "user", "text": question.text, "images": msgspec.to_builtins(question.images)}
    if question.pdfs:
        message["pdfs"] = [{"name": pdf.name, "data": pdf.data} for pdf in question.pdfs]
    return message


def _question_as_markdown(question: User) -> str:
    parts = [question.text]
    if question.images:
        parts.append(f"({count(len(question.images), 'image')})")
    if question.pdfs:
        parts.append(f"({count(len(question.pdfs), 'PDF')})")
    return "\n\n".join(parts)


def _as_markdown(step: Step, *, is_undone: bool) -> str | None:
    """A call or a script is never marked as undone, since what it did still stands."""
    mark = ""
    if is_undone:
        mark = " (undone)"
    match step:
        case User():
            return f"## You{mark}\n\n{_question_as_markdown(step)}"
        case Assistant() if step.text.strip():
            return f"## Assistant{mark}\n\n{step.text}"
        case ToolResult(call=Call() as call):
            return _call_as_markdown("Call", call)
        case UserCall():
            return _call_as_markdown("Your call", step.call)
        case ScriptStart():
            return f"### Script\n\n{_fenced(step.code, 'python')}"
        case ScriptEnd():
            return _script_end_as_markdown(step)
    return None


def _call_as_markdown(title: str, call: Call) -> str:
    verdict = ", ".join(filter(None, [call.decision, call.outcome.replace("_", " ")]))
    result = "\n".join(Content(call.result).parts(Blob.as_note))
    if call.error:
        result = call.error.message
    return f"### {title} {call.label} ({verdict})\n\n{_fenced(dumps(call.arguments), 'json')}\n\n{_fenced(result)}"


def _script_end_as_markdown(end: ScriptEnd) -> str:
    output = "(none)"
    if end.output:
        output = _fenced(end.output.removesuffix("\n"))
    parts = ["### Script output", output]
    if end.error:
        parts += ["It failed:", _fenced(end.error)]
    return "\n\n".join(parts)


def _fenced(text: str, language: str = "") -> str:
    longest_inside = max(map(len, re.findall("```+", text)), default=2)
    fence = "`" * (longest_inside + 1)
    return f"{fence}{language}\n{text}\n{fence}"

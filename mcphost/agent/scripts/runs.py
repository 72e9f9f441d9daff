"""The scripts that a conversation's steps tell of."""

from collections.abc import Iterable

from mcphost.answers import ScriptRun
from mcphost.steps import ScriptEnd, ScriptStart, Step, ToolResult

_CUT_OFF = "The script was cut off, and its output is lost."


def scripts_in(steps: Iterable[Step]) -> list[ScriptRun]:
    """Those that have ended, in their order."""
    scripts = []
    running: dict[str, ScriptStart] = {}  # by the id of the request
    for step in steps:
        match step:
            case ScriptStart():
                running[step.request_id] = step
            case ScriptEnd() if step.request_id in running:  # its start may be damaged
                start = running.pop(step.request_id)
                scripts.append(ScriptRun(start.id, start.code, step.output, step.error))
            case ToolResult(cut_off=True) if step.request_id in running:
                start = running.pop(step.request_id)
                scripts.append(ScriptRun(start.id, start.code, "", _CUT_OFF))
    return scripts

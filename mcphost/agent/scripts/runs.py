"""The scripts that a conversation's steps tell of."""

from collections.abc import Iterable

from mcphost.agent.host_tools import checked_arguments
from mcphost.agent.scripts import RUN_SCRIPT
from mcphost.agent.tool_search import unwrapped
from mcphost.answers import ScriptRun
from mcphost.steps import Assistant, ScriptEnd, Step, ToolRequest, ToolResult
from mcphost.tools import Call

_CUT_OFF = "The script was cut off, and its output is lost."


def scripts_in(steps: Iterable[Step]) -> list[ScriptRun]:
    """Those that have ended, in their order."""
    scripts = []
    requests: dict[str, ToolRequest] = {}  # the open ones of the latest reply, since a provider may reuse ids
    script_ids: dict[str, str] = {}  # the id of each script that has made a call, by that of its request
    for step in steps:
        match step:
            case Assistant():
                requests = {request.id: request for request in step.requests}
                script_ids.clear()
            case ToolResult(call=Call(script=str() as id)):
                script_ids[step.request_id] = id
            case ScriptEnd() if step.request_id in requests:  # a damaged reply has none
                code = _code(requests.pop(step.request_id))
                scripts.append(ScriptRun(step.id, code, step.output, step.error))
            case ToolResult(cut_off=True) if step.request_id in requests and step.request_id in script_ids:
                code = _code(requests.pop(step.request_id))
                scripts.append(ScriptRun(script_ids[step.request_id], code, "", _CUT_OFF))
    return scripts


def _code(request: ToolRequest) -> str:
    code: str = checked_arguments(RUN_SCRIPT, unwrapped(request))["code"]
    return code

"""Where a failed row goes on from, so that no call that ran is made again."""

from mcphost.batch.output import Record
from mcphost.steps import Assistant, NotSent, Retried, ScriptEnd, ScriptStart, Sending, Step, ToolResult
from mcphost.tools import Call

_OF_A_REQUEST = (Sending, NotSent, ScriptStart, ScriptEnd, ToolResult)
_TRY_AGAIN = "Not run at the time. Make this call again if it is still needed."
_GO_ON_WITH_THE_REST = "That was at the time. What was not run may be allowed now, so try what is left again."


def can_go_on(record: Record, *, has_conversation: bool) -> bool:
    """Whether a failed row could end better without repeating a call that ran, or may have."""
    if not record.calls_sent:
        return True
    if any(call.outcome == "unknown" for call in record.tool_calls):
        return False
    return has_conversation


def rewind(steps: list[Step]) -> list[Step]:
    """A conversation up to its last good step. Every call that ran stays, and those that were held back are open."""
    rounds = _rounds(steps)
    last = _last_round_to_keep(rounds)
    if last == 0:
        return []
    rounds = list(map(_with_scripts_left_to_the_model, rounds))
    kept: list[Step] = []
    for earlier in rounds[:last]:
        kept += map(_without_refusal, earlier)
    held_back = _requests_held_back(rounds[last])
    reply, *rest = rounds[last]
    kept.append(reply)
    for step in rest:
        if isinstance(step, _OF_A_REQUEST) and step.request_id not in held_back:
            kept.append(step)
    return [*kept, Retried()]


def _rounds(steps: list[Step]) -> list[list[Step]]:
    """The question, and then each of the model's replies with what followed it."""
    rounds: list[list[Step]] = [[]]
    for step in steps:
        if isinstance(step, Assistant):
            rounds.append([])
        rounds[-1].append(step)
    return rounds


def _last_round_to_keep(rounds: list[list[Step]]) -> int:
    last_that_ran = max((at for at, steps in enumerate(rounds) if any(map(_ran, steps))), default=0)
    for at in range(last_that_ran, len(rounds)):
        if any(map(_held_back, rounds[at])):
            return at
    return last_that_ran


def _without_refusal(step: Step) -> Step:
    """The model has made other calls since this one, so it must judge whether this one is still needed."""
    if isinstance(step, ToolResult) and _held_back(step):
        return ToolResult(step.request_id, text=_TRY_AGAIN)
    return step


def _with_scripts_left_to_the_model(steps: list[Step]) -> list[Step]:
    """A script is never run again, so the model must write another for the calls that were held back."""
    held_back = _requests_held_back(steps)
    changed: list[Step] = []
    for step in steps:
        if not isinstance(step, ToolResult) or step.request_id not in held_back:
            changed.append(step)
        elif step.call is None:
            changed.append(ToolResult(step.request_id, text=f"{step.text}\n{_GO_ON_WITH_THE_REST}"))
        elif step.answers_its_request or not _held_back(step):
            changed.append(step)
    return changed


def _requests_held_back(steps: list[Step]) -> set[str]:
    return {step.request_id for step in steps if isinstance(step, ToolResult) and _held_back(step)}


def _ran(step: Step) -> bool:
    call = _ended_call(step)
    return call is not None and call.outcome != "not_run"


def _held_back(step: Step) -> bool:
    """Denied, or not delivered. A call that the model got wrong would only be wrong again."""
    call = _ended_call(step)
    if call is None or call.outcome != "not_run":
        return False
    return call.error is None or call.error.kind != "usage"


def _ended_call(step: Step) -> Call | None:
    if isinstance(step, ToolResult):
        return step.call
    return None

"""Putting a conversation in order after Ctrl-C, a crash or a full disk cut a turn off."""

from contextlib import suppress

from mcphost.agent.conversation import Conversation
from mcphost.agent.tool_search import unwrapped
from mcphost.errors import Failure
from mcphost.steps import ToolResult
from mcphost.tools import Call, new_id


def end_calls_in_flight(conversation: Conversation) -> list[Call]:
    """Close all that had begun, so that none of it runs again. Returns the calls whose outcome is unknown."""
    unknown = []
    for sending in list(conversation.in_flight.values()):
        unknown.append(sending.call.interrupted())
        conversation.add(ToolResult(sending.request_id, unknown[-1]))
    for request in conversation.open_requests():
        calls = conversation.calls_under(request.id)
        if calls:
            outcomes = "\n".join(f"{call.label}: {call.outcome}" for call in calls)
            text = f"This was cut off, and will not run again. It had made these calls:\n{outcomes}"
            conversation.add(ToolResult(request.id, text=text))
    return unknown


def drop_open_requests(conversation: Conversation) -> None:
    """Providers demand a result for every request, also for one that was never begun."""
    error = Failure("interrupted", "The turn was interrupted first.")
    for request in conversation.open_requests():
        with suppress(ValueError):
            request = unwrapped(request)
        conversation.add(ToolResult(request.id, Call(None, request.name, request.arguments, error=error, id=new_id())))

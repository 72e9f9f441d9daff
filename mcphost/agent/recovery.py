"""Putting a conversation in order after Ctrl-C, a crash or a full disk cut a turn off."""

from contextlib import suppress

from mcphost.agent.conversation import Conversation
from mcphost.agent.scripts import report
from mcphost.agent.together import run_each_to_its_end
from mcphost.agent.tool_search import unwrapped
from mcphost.agent.words import pass_on_words
from mcphost.calls.host import Host
from mcphost.calls.scope import Scope
from mcphost.errors import Failure
from mcphost.steps import Retried, Sending, ToolResult
from mcphost.tools import Call, TaskHandle, new_id


async def start_servers_of_tasks(conversation: Conversation, host: Host) -> None:
    """Raises UnavailableError, which leaves the tasks to be taken up when their servers are back."""
    names = {sending.call.server for sending, _ in conversation.tasks_in_flight()}
    if names:
        await host.servers.start_required(server for server in host.servers.active if server.name in names)


async def take_up_tasks(conversation: Conversation, host: Host, scope: Scope) -> None:
    """Wait for the calls that were left running as tasks, and record how each ended."""

    async def take_up(sending: Sending, task: TaskHandle) -> None:
        call = await host.take_up(sending.call, task, scope)
        conversation.keep(ToolResult(sending.request_id, call))

    await run_each_to_its_end(take_up(sending, task) for sending, task in conversation.tasks_in_flight())


def end_calls_in_flight(conversation: Conversation) -> list[Call]:
    """Close all that had begun, so that none of it runs again. Returns the calls whose outcome is unknown."""
    conversation.save_the_rest()
    unknown = []
    for sending in list(conversation.in_flight.values()):
        call = sending.call.interrupted()
        conversation.add(ToolResult(sending.request_id, call))
        unknown.append(call)
    for request in conversation.open_requests():
        calls = conversation.calls_under(request.id)
        if calls:
            conversation.add(ToolResult(request.id, text=report.cut_off(calls), cut_off=True))
    return unknown


def guard_a_lost_script(conversation: Conversation) -> None:
    """The model is likely to write it again, and nobody is there to deny the calls that ran before."""
    last_round = conversation.steps[conversation.round_start :]
    if any(isinstance(step, ToolResult) and step.cut_off for step in last_round):
        conversation.add(Retried())


def drop_open_requests(conversation: Conversation) -> None:
    """Providers demand a result for every request, also for one that was never begun."""
    error = Failure("interrupted", "The turn was interrupted first.")
    for request in conversation.open_requests():
        with suppress(ValueError):
            request = unwrapped(request)
        never_begun = Call(None, request.name, request.arguments, error=error, id=new_id())
        conversation.add(ToolResult(request.id, never_begun))
    pass_on_words(conversation)

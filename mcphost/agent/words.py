"""What the user said in denying a call. It is saved with that call, so that not even a crash can lose it."""

from mcphost.agent.conversation import Conversation
from mcphost.steps import ToolResult, User
from mcphost.tools import Call


def denied_with_words(conversation: Conversation) -> list[Call]:
    """The calls of the last reply whose words have yet to be passed on."""
    if conversation.last_reply is None:
        return []
    steps = conversation.steps[conversation.round_start :]
    return [step.call for step in steps if isinstance(step, ToolResult) and step.call and step.call.words]


def pass_on_words(conversation: Conversation) -> None:
    """As the user's own message, since models distrust orders in a result. Call it once no request is open."""
    for call in denied_with_words(conversation):
        conversation.add(User(call.words, mid_turn=True))

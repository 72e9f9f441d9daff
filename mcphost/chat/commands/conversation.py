"""The conversation itself: going on with it, shortening it, leaving it for another, and writing it out."""

import os
from pathlib import Path

from mcphost.answers import Usage
from mcphost.chat.commands.table import command
from mcphost.chat.completion import Suggestions
from mcphost.chat.resuming import choose_conversation
from mcphost.chat.session import Session
from mcphost.errors import UsageError
from mcphost.files import write_new
from mcphost.steps import Assistant, Spent, ToolResult, User, without_undone
from mcphost.terminal import records
from mcphost.terminal.clipboard import send_to_clipboard
from mcphost.terminal.costs import describe_cost, describe_tokens
from mcphost.terminal.plain import can_ask, out
from mcphost.terminal.transcript import transcript
from mcphost.text import count, shorten


@command("/usage")
async def usage(session: Session, words: list[str]) -> None:
    """Show the tokens and the cost of this conversation."""
    chat = session.chat
    requests = count(sum(isinstance(step, Assistant | Spent) for step in chat.steps), "request")
    out(f"{describe_tokens(chat.usage)}, over {requests}.")
    if chat.usage != Usage():
        out(f"Cost: {describe_cost(chat.usage, 'unknown')}.")
    out(f"The last request filled about {chat.context_used:.0%} of the window.")


@command("/retry", most_words=0)
async def retry(session: Session, words: list[str]) -> None:
    """Go on with a turn that failed, or else ask the last question again."""
    await session.retry()


@command("/undo", most_words=0)
async def undo(session: Session, words: list[str]) -> None:
    """Take the last turn out of what the model gets. Its calls are not undone."""
    with session.screen.busy():
        steps = await session.chat.undo()
    question = next(step.typed for step in steps if isinstance(step, User))
    session.say(f"The model no longer gets this turn: {shorten(question, 40)}", "dim")
    calls = [step.call for step in steps if isinstance(step, ToolResult) and step.call]
    sent = [call for call in calls if call.outcome != "not_run"]
    if not sent:
        session.say("Calls are not undone, but this turn made none.", "dim")
        return
    labels = ", ".join(dict.fromkeys(call.label for call in sent))
    session.say(f"Calls are not undone, and this turn made {len(sent)}: {shorten(labels, 200)}", "yellow")
    for call in sent:
        if call.outcome == "unknown":
            session.say(f"The outcome of {call.label} is still unknown.", "yellow")


@command("/copy", most_words=0)
async def copy(session: Session, words: list[str]) -> None:
    """Copy the last answer to the clipboard."""
    steps = without_undone(session.chat.steps)
    answers = [step.text for step in steps if isinstance(step, Assistant) and step.text.strip()]
    if not answers:
        raise UsageError("There is no answer to copy yet.")
    await send_to_clipboard(answers[-1])
    session.say(f"Asked the terminal to copy the last answer ({count(len(answers[-1]), 'character')}).", "dim")
    session.say("If it does not paste, allow OSC 52 in the terminal or tmux, or use /export.", "dim")


@command("/compact", most_words=0)
async def compact(session: Session, words: list[str]) -> None:
    """Give the model a summary in place of the conversation so far."""
    session.require_model()
    with session.screen.busy():
        if not await session.chat.compact():
            raise UsageError("There is nothing to summarise.")


@command("/new", most_words=0)
async def new(session: Session, words: list[str]) -> None:
    """Start a new conversation."""
    session.start_new_chat()
    session.say("Started a new conversation.", "dim")


async def _saved_ids(session: Session, words: list[str]) -> Suggestions:
    if words:
        return {}
    return {saved.id: saved.title for saved in session.client.history.search(limit=30)}


@command("/resume [ID]", _saved_ids, most_words=1)
async def resume(session: Session, words: list[str]) -> None:
    """Choose a saved conversation, and go on with it."""
    if words:
        await session.resume(words[0])
    elif can_ask():
        saved = await choose_conversation(session.client, other_than=session.chat.id)
        if saved is None:
            return
        await session.resume(saved.id)
    else:
        records.show_history(session.client.history.search(limit=15))
        session.say("To go on with one, write /resume ID.", "dim")


@command("/export [FILE]", most_words=1)
async def export(session: Session, words: list[str]) -> None:
    """Write the conversation as Markdown, or as JSON to a .json file."""
    chat = session.chat
    path = Path(f"mcphost-{chat.id}-{len(chat.steps)}.md")
    if words:
        path = Path(os.path.expanduser(words[0]))
    write_new(path, transcript(chat.id, chat.steps, as_json=path.suffix == ".json"))
    session.say(f"Wrote {path}.", "dim")

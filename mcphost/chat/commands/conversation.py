"""The conversation itself: going on with it, shortening it, leaving it for another, and writing it out."""

from pathlib import Path

from mcphost.answers import Usage
from mcphost.chat.commands.table import command
from mcphost.chat.completion import Suggestions
from mcphost.chat.session import Session
from mcphost.errors import UsageError
from mcphost.files import write_new
from mcphost.steps import Assistant, Spent
from mcphost.terminal import records
from mcphost.terminal.costs import describe_cost, describe_tokens
from mcphost.terminal.plain import out
from mcphost.terminal.transcript import transcript
from mcphost.text import count


@command("/usage")
async def usage(session: Session, words: list[str]) -> None:
    """Show the tokens and the cost of this conversation."""
    chat = session.chat
    requests = count(sum(isinstance(step, Assistant | Spent) for step in chat.steps), "request")
    out(f"{describe_tokens(chat.usage)}, over {requests}.")
    if chat.usage != Usage():
        out(f"Cost: {describe_cost(chat.usage, 'unknown')}.")
    out(f"The last request filled about {chat.context_used:.0%} of the window.")


@command("/retry")
async def retry(session: Session, words: list[str]) -> None:
    """Go on with a turn that failed, or else ask the last question again."""
    await session.retry()


@command("/compact")
async def compact(session: Session, words: list[str]) -> None:
    """Give the model a summary in place of the conversation so far."""
    session.require_model()
    with session.screen.busy():
        if not await session.chat.compact():
            raise UsageError("There is nothing to summarise.")


@command("/new")
async def new(session: Session, words: list[str]) -> None:
    """Start a new conversation."""
    session.start_new_chat()
    session.say("A new conversation.", "dim")


async def _saved_ids(session: Session, words: list[str]) -> Suggestions:
    if words:
        return {}
    return {saved.id: saved.title for saved in session.client.history.search(limit=30)}


@command("/resume [ID]", _saved_ids)
async def resume(session: Session, words: list[str]) -> None:
    """List saved conversations, or resume one."""
    if words:
        session.resume(words[0])
    else:
        records.show_history(session.client.history.search(limit=15))


@command("/export [FILE]")
async def export(session: Session, words: list[str]) -> None:
    """Write the conversation as Markdown, or as JSON to a .json file."""
    chat = session.chat
    path = Path(f"mcphost-{chat.id}-{len(chat.steps)}.md")
    if words:
        path = Path(words[0]).expanduser()
    write_new(path, transcript(chat.id, chat.steps, as_json=path.suffix == ".json"))
    session.say(f"Wrote {path}.", "dim")

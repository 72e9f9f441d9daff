"""Help, the model, the config and leaving."""

from mcphost.chat import completion, welcome
from mcphost.chat.commands.table import COMMANDS, command, wrong_usage
from mcphost.chat.session import Session
from mcphost.errors import UsageError
from mcphost.terminal.plain import can_ask, table
from mcphost.terminal.setup import NO_MODEL_IN_CHAT
from mcphost.text import count

_KEYS = (
    ("/SERVER:PROMPT [KEY=VALUE ...]", "Run a server's prompt"),
    ("@SERVER:URI, @PATH", "Attach a resource or a file; \\@ stays text"),
    ("!COMMAND", "Run it in your shell, and send its output with your next message"),
    ("Up", "Take back what is queued, or recall what you typed before"),
    ("Alt-Enter, or \\ and Enter", "Start a new line"),
    ("Ctrl-R", "Search what you typed before"),
    ("Ctrl-O", "Go from your draft to a question"),
    ("Ctrl-X Ctrl-E", "Write in $EDITOR"),
    ("Esc, Ctrl-C", "Stop the answer or the call"),
    ("Ctrl-D", "Leave"),
)


@command("/help")
async def show_help(session: Session, words: list[str]) -> None:
    """Show the commands and keys."""
    commands = sorted((entry.usage, entry.about) for entry in COMMANDS.values())
    table(("command or key", "effect"), [*commands, *_KEYS])


@command("/model [PROVIDER/MODEL]", completion.models, most_words=1)
async def choose_model(session: Session, words: list[str]) -> None:
    """Choose the model of this chat."""
    chat = session.chat
    if words:
        _use_model(session, words[0])
        return
    if chat.model:
        session.say(f"The model is {chat.model}.", "dim")
    if not can_ask():
        raise wrong_usage("/model")
    picked = await welcome.pick_model(session.client)
    if picked:
        _use_model(session, picked)
    elif not chat.model:
        session.say(NO_MODEL_IN_CHAT, "yellow")


@command("/agents")
async def agents(session: Session, words: list[str]) -> None:
    """Choose whether the model gets this folder's AGENTS.md."""
    if not can_ask():
        raise UsageError("There is no terminal to ask in. Open the chat at a terminal, and type /agents there.")
    await welcome.ask_about_instructions(session.client)


@command("/reload")
async def reload(session: Session, words: list[str]) -> None:
    """Read the config again. Servers whose entry is the same keep running."""
    client = session.client
    if can_ask():
        await welcome.offer_trust(client)
    model_before = client.model
    await client.reload()
    session.forget_model_names()
    model = session.chat.model
    if client.model != model_before and not (model and session.keeps_its_model):
        model = client.model or model
    session.start_servers()
    if model:
        session.chat.use_model(model)
    switched_on = [server for server in client.servers.status() if server.state != "off"]
    rules = client.approvals.rules()
    session.say(f"Reloaded: {count(len(switched_on), 'server')}, {count(len(rules), 'rule')}.", "dim")


@command("/quit")
async def leave(session: Session, words: list[str]) -> None:
    """Leave."""
    session.done = True


def _use_model(session: Session, name: str) -> None:
    session.chat.use_model(name)
    session.keeps_its_model = True
    session.say(f"The model is now {session.chat.model}.", "dim")

"""The slash commands. One table feeds dispatch, help and completion."""

import os
import re
import shlex
from collections.abc import Awaitable, Callable
from pathlib import Path

from msgspec import Struct

from mcphost.agent.sampling import as_message
from mcphost.chat import completion
from mcphost.chat.completion import Complete, Options
from mcphost.chat.session import Session
from mcphost.content import block_data
from mcphost.data import dumps
from mcphost.errors import UsageError
from mcphost.schema.arguments import json_arguments, typed_pairs
from mcphost.steps import Assistant, User
from mcphost.terminal import listings, records
from mcphost.terminal.plain import can_ask, out, result_parts, table
from mcphost.terminal.welcome import NO_MODEL, choose_model, offer_trust
from mcphost.text import count, suggest
from mcphost.tools import Call

Run = Callable[[Session, list[str]], Awaitable[object]]
_KEYS = (
    ("/SERVER:PROMPT [KEY=VALUE ...]", "Run a server's prompt"),
    ("@SERVER:URI, @PATH", "Attach a resource or a file; \\@ stays text"),
    ("Alt-Enter, or \\ and Enter", "Start a new line"),
    ("Ctrl-R", "Search what you typed before"),
    ("Ctrl-X Ctrl-E", "Write in $EDITOR"),
    ("Ctrl-C", "Stop the answer or the call"),
    ("Ctrl-D", "Leave"),
)


class Command(Struct, frozen=True):
    run: Run
    usage: str
    about: str
    complete: Complete | None


COMMANDS: dict[str, Command] = {}


def command(usage: str, complete: Complete | None = None) -> Callable[[Run], Run]:
    def register(run: Run) -> Run:
        COMMANDS[usage.split()[0]] = Command(run, usage, (run.__doc__ or "").rstrip("."), complete)
        return run

    return register


def is_command(line: str) -> bool:
    """A message may start with a path, such as /etc/hosts."""
    return re.match(r"/[\w?-]+(\s|$)|/[^/:\n]+:\S", line) is not None


async def run_command(session: Session, line: str) -> None:
    server = next((name for name in session.host.servers if line.startswith(f"/{name}:")), None)
    name, rest = re.split(r"\s+|$", line.removeprefix(f"/{server}:").strip(), maxsplit=1)
    if brace := re.search(r"(?:^|\s)(?:--args\s+)?(\{.*\})\s*$", rest, re.DOTALL):  # JSON needs no quoting here
        rest = f"{rest[: brace.start()]} {shlex.quote(brace[1])}"
    if "\0" in line:
        raise UsageError("The line holds a NUL character. Remove it.")
    try:
        words = shlex.split(rest)
    except ValueError:
        raise UsageError("A quote is not closed. Close it, or put a backslash before it.") from None
    name = {"/exit": "/quit", "/?": "/help", "/clear": "/new"}.get(name, name)
    if server:
        await _run_prompt(session, server, name, words)
    elif name in COMMANDS:
        await COMMANDS[name].run(session, words)
    elif ":" in name:
        session.host.server(name[1:].partition(":")[0])
    else:
        raise UsageError(f"There is no command {name}. {suggest(name, COMMANDS)}")


def _need(words: list[str], least: int, name: str) -> None:
    if len(words) < least:
        raise UsageError(f"Write: {COMMANDS[name].usage}")


async def _run_prompt(session: Session, name: str, prompt: str, pairs: list[str]) -> None:
    server = session.host.server(name)
    with session.screen.busy(f"asking {name}"):
        given, left_out = await listings.find_prompt(server, prompt, pairs)
        # Optional arguments are asked for only when the prompt was run bare.
        for argument in [a for a in left_out if a.get("required") or not pairs] if can_ask() else ():
            about = [argument.get("description"), None if argument.get("required") else "optional"]
            label = f"{argument['name']} ({'; '.join(filter(None, about))})".removesuffix(" ()")
            ref = {"type": "ref/prompt", "name": prompt}
            if value := await completion.ask_argument(session, name, ref, argument["name"], label, given):
                given[argument["name"]] = value
        result = await listings.get_prompt(server, prompt, given, left_out)
        await session.agent()
    messages: list[User | Assistant] = []
    for message in map(as_message, result["messages"]):
        session.say(message.text[:2000], "dim")
        if isinstance(message, User) and messages and isinstance(last := messages[-1], User):
            message = User(f"{messages.pop().text}\n\n{message.text}", last.images + message.images)
        messages.append(message)
    question = messages.pop() if messages and isinstance(messages[-1], User) else None
    for message in messages:
        session.conversation.add(message)
    if isinstance(question, User):
        await session.turn(question)


@command("/help")
async def _help(session: Session, words: list[str]) -> None:
    """Show the commands and keys."""
    table(("command or key", "effect"), [*((entry.usage, entry.about) for entry in COMMANDS.values()), *_KEYS])


async def _server_words(session: Session, words: list[str]) -> Options:
    return await completion.servers(session, words[1:]) if words else dict.fromkeys(("restart", "on", "off"), "")


@command("/servers [restart|on|off SERVER]", _server_words)
async def _servers(session: Session, words: list[str]) -> None:
    """Show the servers, restart one, or switch one on or off."""
    if not words:
        return await listings.show_servers(session.client)
    _need(words if words[0] in ("restart", "on", "off") else [], 2, "/servers")
    server = session.host.server(words[1])
    with session.screen.busy(f"{words[0]} {server.name}"):
        if words[0] != "on" or server.state != "ready":
            await server.close(even_if_kept=words[0] == "restart")
        server.off = words[0] == "off"
        session.start_servers()
        await session.host.start([] if server.off else [server])
    return session.say(f"{server.name} is off.", "dim") if server.off else None


@command("/tools [SERVER [TOOL] | WORDS]", completion.tools)
async def _tools(session: Session, words: list[str]) -> None:
    """List tools, explain one, or search them."""
    if words and words[0] not in session.host.servers:
        await listings.show_tools(session.client, None, " ".join(words))
    elif len(words) > 1:
        await listings.explain_tool(session.client, words[0], words[1])
    else:
        await listings.show_tools(session.client, words[0] if words else None)


@command("/resources [SERVER [URI]]", completion.resources)
async def _resources(session: Session, words: list[str]) -> None:
    """List resources, or show one."""
    if len(words) > 1:
        await _call(session, [words[0], "@resource", f"uri={words[1]}"])
    else:
        await listings.show_resources(session.client, words[0] if words else None)


@command("/prompts [SERVER]", completion.servers)
async def _prompts(session: Session, words: list[str]) -> None:
    """List the servers' prompts."""
    await listings.show_prompts(session.client, words[0] if words else None)


@command("/call SERVER TOOL [KEY=VALUE ... | JSON]", completion.call_words)
async def _call(session: Session, words: list[str]) -> None:
    """Call a tool yourself."""
    words = [word for word in ([*words[0].split(":", 1), *words[1:]] if words else words) if word != "--args"]
    _need(words, 2, "/call")
    server, name, *pairs = words
    with session.screen.busy(f"waiting for {server}"):
        tool = await session.host.tool(server, name)
        arguments = json_arguments(pairs.pop()) if pairs and pairs[-1].startswith("{") else {}
        call = Call(server, name, arguments | typed_pairs(pairs, tool.schema))
        await session.host.call(call, session.own_act())
    session.exit_codes.add(call.failure.exit_code if call.failure else 0)
    if call.outcome == "ok" and not session.screen.view:
        out("\n".join(result_parts(call, session.conversation.id)))
    elif call.result and any(map(block_data, call.result["content"])):
        session.say("/last saves what is binary, and shows where.", "dim")


@command("/last")
async def _last(session: Session, words: list[str]) -> None:
    """Show the whole of the last call and its result."""
    if not (call := session.last_call):
        raise UsageError("No call has been made yet.")
    session.say(f"{call.label} {dumps(call.arguments, indent=2)}", "dim")
    out(call.error.message if call.error else "\n".join(result_parts(call, session.conversation.id)))


@command("/model [PROVIDER/MODEL]")
async def _model(session: Session, words: list[str]) -> None:
    """Choose the model."""
    if not words and session.client.model_name:
        session.say(f"The model is {session.client.model_name}.", "dim")
    if name := words[0] if words else await choose_model(session.host.config, session.host.store.memory):
        session.say(f"The model is now {session.client.use_model(name).model.label}.", "dim")
    elif not session.client.model_name:
        session.say("\n".join(NO_MODEL), "yellow")


@command("/approvals [revoke SERVER:TOOL]")
async def _approvals(session: Session, words: list[str]) -> None:
    """Show the rules and grants, or revoke a grant."""
    if not words:
        return records.show_approvals(session.host)
    _need(words if words[0] == "revoke" else [], 2, "/approvals")
    return records.revoke(session.host, words[1])


@command("/logs SERVER", completion.servers)
async def _logs(session: Session, words: list[str]) -> None:
    """Show what a server has logged."""
    _need(words, 1, "/logs")
    records.show_log(session.host, words[0], 40)


@command("/login SERVER", completion.servers)
async def _login(session: Session, words: list[str]) -> None:
    """Log in to a remote server."""
    from mcphost.terminal.login import log_in

    _need(words, 1, "/login")
    await log_in(session.host, words[0], session.screen)


@command("/usage")
async def _usage(session: Session, words: list[str]) -> None:
    """Show the tokens of this conversation."""
    replies = [step.usage for step in session.conversation.steps if isinstance(step, Assistant)]
    sent, received = sum(u.input_tokens for u in replies), sum(u.output_tokens for u in replies)
    out(f"{sent:,} tokens in and {received:,} out, over {count(len(replies), 'request')}.")
    out(f"The last request filled about {session.context_used:.0%} of the window.")


@command("/retry")
async def _retry(session: Session, words: list[str]) -> None:
    """Go on with a turn that failed, or else ask the last question again."""
    turn = session.conversation.turn
    if not turn or not isinstance(question := turn[0], User):
        raise UsageError("Nothing has been asked yet.")
    answered = any(isinstance(step, Assistant) and not step.requests for step in turn)
    await session.turn(question if answered else None)


@command("/compact")
async def _compact(session: Session, words: list[str]) -> None:
    """Give the model a summary in place of the conversation so far."""
    with session.screen.busy():
        agent = await session.agent()
        await agent.setting.model.prepare(session.emit)
        if not await agent.context.compact(len(session.conversation.steps)):
            raise UsageError("There is nothing to summarise.")


@command("/new")
async def _new(session: Session, words: list[str]) -> None:
    """Start a new conversation."""
    session.open()
    session.say("A new conversation.", "dim")


async def _saved(session: Session, words: list[str]) -> Options:
    return {} if words else {saved.id: saved.title for saved in session.host.store.conversations.search("", 30)}


@command("/resume [ID]", _saved)
async def _resume(session: Session, words: list[str]) -> None:
    """List saved conversations, or take one up."""
    if words:
        session.open(words[0])
    else:
        records.show_history(session.host.store.conversations.search("", 15))


@command("/export [FILE]")
async def _export(session: Session, words: list[str]) -> None:
    """Write the conversation as Markdown, or as JSON to a .json file."""
    conversation = session.conversation
    path = Path(os.path.expanduser(words[0]) if words else f"mcphost-{conversation.id}-{len(conversation.steps)}.md")
    records.export(path, records.transcript(conversation.id, conversation.steps, as_json=path.suffix == ".json"))


@command("/reload")
async def _reload(session: Session, words: list[str]) -> None:
    """Read the config again. Servers whose entry is the same keep running."""
    host, config = session.host, session.reload()
    if config.untrusted and can_ask() and await offer_trust(config.untrusted, host.store.memory):
        config = session.reload()
    changed = config.model != host.config.model
    await host.reload(config)
    if name := (config.model if changed else None) or session.client.model_name:
        session.client.use_model(name)
    session.start_servers()
    session.say(f"Reloaded: {count(len(host.active), 'server')}, {count(len(host.gate.rules), 'rule')}.", "dim")


@command("/quit")
async def _quit(session: Session, words: list[str]) -> None:
    """Leave."""
    session.done = True

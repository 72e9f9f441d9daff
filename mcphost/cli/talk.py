"""chat and ask."""

from typing import TYPE_CHECKING, Annotated

import typer

from mcphost.cli.options import AsJson, Asking, Common, Resuming, Schema

if TYPE_CHECKING:
    from mcphost.api import Client
    from mcphost.store.conversations import Saved

_STDIN_PATIENCE = 3.0


async def chat(common: Common, asking: Asking, resuming: Resuming) -> int:
    """Chat with a model that can use your servers' tools."""
    import sys
    from contextlib import closing
    from functools import partial

    from mcphost.chat.repl import Repl, run_piped
    from mcphost.chat.session import Session
    from mcphost.cli.running import load_config, opened
    from mcphost.store import Store
    from mcphost.terminal import welcome
    from mcphost.terminal.plain import can_ask
    from mcphost.terminal.screen import Screen

    if can_ask():
        with closing(Store()) as store:
            config = load_config(common, store, quiet=True)
            if config.untrusted:
                await welcome.offer_trust(config.untrusted, store.memory)
            elif not (config.files or config.servers):
                await welcome.offer_import(store.memory)
    interactive, screen = sys.stdin.isatty() and sys.stdout.isatty(), Screen("all")
    async with opened("chat", common, asking, screen) as client:
        saved = _resumed(client, asking, resuming)
        if client.model_name:
            client.use_model()
        elif can_ask():
            client.model_name = await welcome.choose_model(client.host.config, client.host.store.memory)
        reload = partial(load_config, common, client.host.store)
        with closing(Session(client, screen, reload, save=not resuming.no_save)) as session:
            repl = Repl(session) if interactive else None
            if repl:
                repl.greet(demo=common.demo)
            if saved:
                session.open(saved.id, keep_model=True)
            return await (repl.run() if repl else run_piped(session))


async def ask(
    common: Common,
    asking: Asking,
    resuming: Resuming,
    prompt: Annotated[list[str] | None, typer.Argument(metavar="PROMPT", show_default=False)] = None,
    schema: Schema = None,
    no_stdin: Annotated[bool, typer.Option("--no-stdin", help="Do not read standard input.")] = False,
    as_json: AsJson = False,
) -> int:
    """Ask one question. Piped input is appended to it."""
    import asyncio
    import sys

    from mcphost.answers import Answer
    from mcphost.cli.running import opened, read_schema
    from mcphost.data import dumps
    from mcphost.errors import Failure, McphostError
    from mcphost.steps import User
    from mcphost.terminal.plain import out, out_json
    from mcphost.terminal.screen import Screen

    screen, streamed = Screen("all" if common.verbose else "refused"), False

    def report(answer: Answer) -> int:
        if as_json:
            out_json(answer.as_json())
        elif (answer.answer is not None or (schema and not answer.error)) and not streamed:
            out(dumps(answer.answer) if schema else answer.answer, is_json=bool(schema))
        if error := answer.own_error:
            screen.plain.say(f"Error: {error.message}")
        return answer.exit_code

    agent, answer = None, None
    try:
        wanted = read_schema(schema)
        question = await _question(" ".join(prompt or ()), read=not (no_stdin or sys.stdin.isatty()))
        async with opened("ask", common, asking, screen) as client:
            saved = _resumed(client, asking, resuming)
            await require_model(client)
            if sys.stderr.isatty():
                streamed = sys.stdout.isatty() and not (as_json or schema)
                screen.go_live(answers=streamed)
            with screen.busy("starting"):
                conversation = client.conversation(saved.id if saved else None, save=not resuming.no_save)
                agent = await client.agent(conversation, screen, wanted)
                answer = await agent.ask(User(question))
            return report(answer)
    except asyncio.CancelledError:
        why = Failure("interrupted", "Interrupted.")
        if not answer:
            report(agent.answer(why) if agent else Answer(error=why))
        raise
    except McphostError as error:
        return report(Answer(error=error.failure))


async def require_model(client: "Client", *, ask: bool = True) -> None:
    from mcphost.errors import UsageError
    from mcphost.terminal.welcome import NO_MODEL, choose_model

    client.model_name = client.model_name or await choose_model(client.host.config, client.host.store.memory, ask=ask)
    if not client.model_name:
        raise UsageError("\n".join([*NO_MODEL[:2], "Then name it with --model PROVIDER/MODEL."]))


def _resumed(client: "Client", asking: Asking, resuming: Resuming) -> "Saved | None":
    """The conversation to go on with. It keeps its own model, unless --model names another."""
    conversations = client.host.store.conversations
    if not (resuming.resume or resuming.latest):
        return None
    saved = conversations.find(resuming.resume) if resuming.resume else conversations.latest(client.host.command)
    client.model_name = asking.model or saved.model or client.model_name
    return saved


async def _question(prompt: str, *, read: bool) -> str:
    import asyncio

    from mcphost.errors import UsageError
    from mcphost.files import read_text
    from mcphost.terminal.plain import note
    from mcphost.threads import in_thread

    piped = ""
    if read:
        waiting = "Waiting for standard input to end. If there is none to come, use --no-stdin."
        reminder = asyncio.get_running_loop().call_later(_STDIN_PATIENCE, note, waiting)
        piped = await in_thread(lambda: read_text("-"))
        reminder.cancel()
    if not (question := "\n\n".join(part for part in (prompt, piped) if part.strip() not in ("", "-"))):
        raise UsageError("There is no question. Write: mcphost ask 'your question'")
    return question

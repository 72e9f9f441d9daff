"""chat and ask."""

from typing import TYPE_CHECKING, Annotated

import typer

from mcphost.cli.options import AsJson, Asking, Common, Resuming, Schema

if TYPE_CHECKING:
    from mcphost.answers import Answer
    from mcphost.api.chats import Chat
    from mcphost.api.client import Client
    from mcphost.data import Json
    from mcphost.terminal.screen import Screen

_STDIN_PATIENCE = 3.0


async def chat(common: Common, asking: Asking, resuming: Resuming) -> int:
    """Chat with a model that can use your servers' tools."""
    import sys
    from contextlib import closing

    from mcphost.chat import welcome
    from mcphost.chat.repl import Repl, run_piped
    from mcphost.chat.session import Session
    from mcphost.cli.exit_codes import exit_code
    from mcphost.cli.running import opened
    from mcphost.terminal.plain import can_ask
    from mcphost.terminal.screen import Screen

    screen = Screen("all")
    async with opened("chat", common, asking, screen) as client:
        if can_ask() and not await welcome.offer_trust(client):
            await welcome.offer_import(client)
        opened_chat, resumed = await _open_chat(client, asking, resuming)
        with closing(Session(client, screen, opened_chat)) as session:
            if sys.stdin.isatty() and sys.stdout.isatty():
                await Repl(session).run(demo=common.demo, resumed=resumed)
                return 0
            if resumed:
                session.show_resumed(resumed)
            await run_piped(session)
            return exit_code(session.failures)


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
    from mcphost.errors import Failure, McphostError
    from mcphost.events import Event, TurnEnded
    from mcphost.terminal.screen import Screen

    screen = Screen("all" if common.verbose else "refused")
    is_streamed = sys.stderr.isatty() and sys.stdout.isatty() and not (as_json or schema)
    latest = Answer(turn_error=Failure("interrupted", "Interrupted."))
    is_printed = False

    def keep_the_end(event: Event) -> None:
        nonlocal latest
        if isinstance(event, TurnEnded):
            latest = event.answer

    def report(answer: Answer) -> int:
        nonlocal is_printed
        is_printed = True
        return _print_answer(answer, as_json=as_json, has_schema=bool(schema), was_streamed=is_streamed)

    try:
        wanted = read_schema(schema)
        question = await _question(" ".join(prompt or ()), read=not (no_stdin or sys.stdin.isatty()))
        async with opened("ask", common, asking, screen) as client:
            opened_chat, _ = await _open_chat(client, asking, resuming)
            async with opened_chat:
                await _require_model(client, opened_chat)
                with opened_chat.events.subscribe(keep_the_end):
                    answer = await _ask_on_screen(opened_chat, screen, question, wanted, streamed=is_streamed)
            return report(answer)
    except asyncio.CancelledError:
        if not is_printed:
            report(latest)
        raise
    except McphostError as error:
        return report(Answer(turn_error=error.failure))


async def _ask_on_screen(
    chat: "Chat", screen: "Screen", question: str, schema: "Json | None", *, streamed: bool
) -> "Answer":
    import sys

    if not sys.stderr.isatty():
        return await chat.ask(question, schema=schema)
    with screen.live(answers=streamed), screen.busy("starting"):
        return await chat.ask(question, schema=schema)


def _print_answer(answer: "Answer", *, as_json: bool, has_schema: bool, was_streamed: bool) -> int:
    from mcphost.cli.exit_codes import exit_code
    from mcphost.data import dumps
    from mcphost.terminal.plain import note, out, out_json

    if as_json:
        out_json(answer.as_json())
    elif has_schema and (answer.answer is not None or not answer.error):
        out(dumps(answer.answer), is_json=True)
    elif answer.answer is not None and not was_streamed:
        out(answer.answer)
    if answer.turn_error:  # a call's error was shown when that call ended
        note(f"Error: {answer.turn_error.message}")
    return exit_code([answer.error])


async def _open_chat(client: "Client", asking: Asking, resuming: Resuming) -> "tuple[Chat, str | None]":
    """The chat, and the id of the conversation that it goes on with. That keeps its model, unless --model is given."""
    from mcphost.chat.welcome import pick_model
    from mcphost.terminal.plain import can_ask

    resumed = None
    model = client.model
    if resuming.resume or resuming.latest:
        saved = client.history.find(resuming.resume) if resuming.resume else client.history.latest()
        resumed = saved.id
        model = asking.model or saved.model or model
    if not model and can_ask():
        model = await pick_model(client)
    chat = client.chat(resumed, save=not resuming.no_save)
    try:
        if model:
            chat.use_model(model)
    except BaseException:
        chat.close()
        raise
    return chat, resumed


async def _require_model(client: "Client", chat: "Chat") -> None:
    from mcphost.chat.welcome import explain_no_model

    if not chat.model:
        raise await explain_no_model(client)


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

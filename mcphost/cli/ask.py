"""ask. Its work is in `answering`."""

from typing import Annotated

import typer

from mcphost.cli.options import AsJson, Asking, Common, Resuming, Schema


async def ask(
    common: Common,
    asking: Asking,
    resuming: Resuming,
    prompt: Annotated[list[str] | None, typer.Argument(metavar="PROMPT", show_default=False)] = None,
    attach: Annotated[
        list[str] | None,
        typer.Option(
            "--attach", "-a", metavar="PATH|SERVER:URI", help="Send a file or a resource with it. Repeatable."
        ),
    ] = None,
    server_prompt: Annotated[
        str | None,
        typer.Option("--prompt", metavar="SERVER:NAME", help="Ask a server's prompt. The words are then KEY=VALUE."),
    ] = None,
    schema: Schema = None,
    timeout: Annotated[
        float | None, typer.Option(min=0, max=10**9, metavar="SECONDS", help="Give up after this long.")
    ] = None,
    no_stdin: Annotated[bool, typer.Option("--no-stdin", help="Do not read standard input.")] = False,
    as_json: AsJson = False,
) -> int:
    """Ask one question.

    Piped input is added to the end of it.
    """
    from asyncio import CancelledError
    from contextlib import AsyncExitStack

    from msgspec import structs

    from mcphost.answers import Answer
    from mcphost.api.asking import TimeLimit
    from mcphost.cli.answering import Answering
    from mcphost.cli.conversation import open_chat
    from mcphost.cli.inquiring import read_inquiry
    from mcphost.cli.running import opened, read_schema
    from mcphost.errors import McphostError

    answering = Answering(verbose=common.verbose, as_json=as_json)
    async with AsyncExitStack() as until_printed:  # the answer does not wait for the servers to stop
        try:
            wanted = read_schema(schema)
            limit = TimeLimit(timeout)
            inquiry = await read_inquiry(prompt or [], attach or [], server_prompt, limit, no_stdin=no_stdin)
            inquiry = structs.replace(inquiry, schema=wanted)
            client = await until_printed.enter_async_context(opened("ask", common, asking, answering.screen))
            chat, resumed = await open_chat(client, asking, resuming)
            async with chat:
                inquiry = inquiry.framed(client, resumes=bool(resumed))
                answer = await answering.ask(client, chat, inquiry, limit)
        except CancelledError:
            answering.print(answering.so_far())
            raise
        except McphostError as error:
            answer = Answer(turn_error=error.failure)
        return answering.print(answer)

"""ask. Its work is in `answering`."""

from typing import Annotated

import typer

from mcphost.cli.options import AsJson, Asking, Common, Resuming, Schema


async def ask(
    common: Common,
    asking: Asking,
    resuming: Resuming,
    prompt: Annotated[list[str] | None, typer.Argument(metavar="PROMPT", show_default=False)] = None,
    schema: Schema = None,
    no_stdin: Annotated[bool, typer.Option("--no-stdin", help="Do not read standard input.")] = False,
    as_json: AsJson = False,
) -> int:
    """Ask one question.

    Piped input is added to the end of it.
    """
    from asyncio import CancelledError
    from contextlib import AsyncExitStack

    from mcphost.answers import Answer
    from mcphost.cli.answering import Answering, read_question
    from mcphost.cli.conversation import open_chat
    from mcphost.cli.running import opened, read_schema
    from mcphost.errors import McphostError

    answering = Answering(verbose=common.verbose, as_json=as_json)
    async with AsyncExitStack() as until_printed:  # the answer does not wait for the servers to stop
        try:
            wanted = read_schema(schema)
            question = await read_question(prompt or [], no_stdin=no_stdin)
            client = await until_printed.enter_async_context(opened("ask", common, asking, answering.screen))
            chat, resumed = await open_chat(client, asking, resuming)
            async with chat:
                question, wanted = client.framed(question, wanted, resumes=bool(resumed))
                answer = await answering.ask(client, chat, question, wanted)
        except CancelledError:
            answering.print(answering.so_far())
            raise
        except McphostError as error:
            answer = Answer(turn_error=error.failure)
        return answering.print(answer)

"""Reading one answer from the person at the terminal."""

import asyncio
import sys
from collections.abc import Callable, Iterable

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import Completer, WordCompleter
from prompt_toolkit.formatted_text import ANSI, AnyFormattedText, StyleAndTextTuples, to_formatted_text
from prompt_toolkit.input.typeahead import clear_typeahead
from prompt_toolkit.output import create_output
from prompt_toolkit.output.vt100 import Vt100_Output

from mcphost import platform
from mcphost.platform import lending
from mcphost.platform.terminal import raise_interrupt
from mcphost.text import visible


class _InterruptError(Exception):
    """Ctrl-C. A KeyboardInterrupt inside a task would end the whole event loop."""


async def ask_line(
    message: AnyFormattedText,
    *,
    default: str = "",
    secret: bool = False,
    choices: Iterable[str] | Completer = (),
    fresh: bool = True,
    above: Callable[[int, int], str] | None = None,
) -> str | None:
    """None at the end of input. With `fresh`, keys that were typed before the question appeared cannot answer it.

    `above` takes the columns and rows that it may fill, and gives ANSI text to show over the question. Such a
    question leaves nothing on the screen once it is answered.
    """
    output = create_output(sys.stderr)
    if isinstance(output, Vt100_Output):
        output.enable_cpr = False  # the terminal's answer would be thrown away too
    session: PromptSession[str] = PromptSession(
        output=output,
        is_password=secret,
        completer=_completer(choices),
        enable_open_in_editor=not secret,
        interrupt_exception=_InterruptError,
        erase_when_done=above is not None,
    )
    shown: StyleAndTextTuples = [(part[0], visible(part[1])) for part in to_formatted_text(message)]

    def whole_message() -> StyleAndTextTuples:
        if above is None:
            return shown
        size = output.get_size()
        return [*to_formatted_text(ANSI(above(size.columns, size.rows - 1) + "\n")), *shown]

    try:
        async with lending.turn():
            if fresh:
                clear_typeahead(session.input)
                platform.discard_typed_input()
            return await session.prompt_async(
                whole_message, default=default, handle_sigint=False, set_exception_handler=False
            )
    except EOFError:
        return None
    except _InterruptError:
        raise_interrupt()  # Ctrl-C means here what it means a moment before or after
        await asyncio.sleep(0)  # lets the cancellation land
        return None


async def confirm(question: str) -> bool:
    """Only a yes is a yes."""
    answer = await ask_line([("bold", question), ("", " [y/N] ")])
    if answer is None:
        return False
    return answer.strip().lower() in ("y", "yes")


def _completer(choices: Iterable[str] | Completer) -> Completer | None:
    if isinstance(choices, Completer):
        return choices
    if not choices:
        return None
    return WordCompleter(list(choices), match_middle=True, WORD=True)

"""Reading one answer from the person at the terminal."""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager

from msgspec import Struct
from prompt_toolkit import PromptSession
from prompt_toolkit.completion import Completer, WordCompleter
from prompt_toolkit.formatted_text import ANSI, AnyFormattedText, StyleAndTextTuples, to_formatted_text
from prompt_toolkit.input.typeahead import clear_typeahead
from prompt_toolkit.utils import is_dumb_terminal

from mcphost import platform
from mcphost.platform import lending
from mcphost.platform.terminal import raise_interrupt
from mcphost.terminal.redrawing import ResizeProofSplit, terminal_output
from mcphost.text import visible

Panel = Callable[[int, int], str]
"""Takes the columns and the rows that it may fill, and gives ANSI text."""


class LineQuestion(Struct, frozen=True, kw_only=True):
    """The arguments of `ask_line`."""

    message: StyleAndTextTuples
    default: str
    secret: bool
    completer: Completer | None
    fresh: bool
    follows_up: bool
    above: Panel | None
    is_answer: Callable[[str], bool] | None

    def panel(self, columns: int, rows: int) -> StyleAndTextTuples:
        if self.above is None:
            return []
        return to_formatted_text(ANSI(self.above(columns, rows)))


Asker = Callable[[LineQuestion], Awaitable[str | None]]
_askers: list[Asker] = []


@contextmanager
def asking_through(asker: Asker) -> Iterator[None]:
    """For whatever reads the keys all the time, and so has to put the questions too."""
    _askers.append(asker)
    try:
        yield
    finally:
        _askers.remove(asker)


async def ask_line(
    message: AnyFormattedText,
    *,
    default: str = "",
    secret: bool = False,
    choices: Iterable[str] | Completer = (),
    fresh: bool = True,
    follows_up: bool = False,
    above: Panel | None = None,
    is_answer: Callable[[str], bool] | None = None,
) -> str | None:
    """None at the end of input. With `fresh`, keys that were typed before the question appeared cannot answer it.

    A question with a panel `above` it leaves nothing on the screen once it is answered. In the chat, a line that
    fails `is_answer` is sent as a message, and the question goes on waiting. There it takes the keys from a draft
    only if it `follows_up` at once on an answer, as the next field of a form does.
    """
    question = LineQuestion(
        message=[(part[0], visible(part[1])) for part in to_formatted_text(message)],
        default=default,
        secret=secret,
        completer=_completer(choices),
        fresh=fresh,
        follows_up=follows_up,
        above=above,
        is_answer=is_answer,
    )
    async with lending.turn():
        if _askers:
            return await _askers[-1](question)
        return await _ask_alone(question)


async def confirm(question: str) -> bool:
    """Only a yes is a yes."""
    answer = await ask_line([("bold", question), ("", " [y/N] ")])
    if answer is None:
        return False
    return answer.strip().lower() in ("y", "yes")


class _InterruptError(Exception):
    """Ctrl-C. A KeyboardInterrupt inside a task would end the whole event loop."""


async def _ask_alone(question: LineQuestion) -> str | None:
    output = None  # prompt_toolkit has its own for a terminal that cannot move its cursor
    if not is_dumb_terminal():
        output = terminal_output(sys.stderr)

    def message() -> StyleAndTextTuples:
        size = session.output.get_size()
        panel = question.panel(size.columns, size.rows - 1)
        if panel:
            return [*panel, ("", "\n"), *question.message]
        return question.message

    session: PromptSession[str] = PromptSession(
        message,
        output=output,
        is_password=question.secret,
        completer=question.completer,
        enable_open_in_editor=not question.secret,
        interrupt_exception=_InterruptError,
        erase_when_done=question.above is not None,
    )
    if question.above:
        layout = session.layout
        layout.container = ResizeProofSplit([layout.container], is_parked=lambda: not session.default_buffer.text)
    if question.fresh:
        clear_typeahead(session.input)
        platform.discard_typed_input()
    try:
        return await session.prompt_async(default=question.default, handle_sigint=False, set_exception_handler=False)
    except EOFError:
        return None
    except _InterruptError:
        raise_interrupt()  # Ctrl-C means here what it means a moment before or after
        await asyncio.sleep(0)  # lets the cancellation land
        return None


def _completer(choices: Iterable[str] | Completer) -> Completer | None:
    if isinstance(choices, Completer):
        return choices
    if not choices:
        return None
    return WordCompleter(list(choices), match_middle=True, WORD=True)

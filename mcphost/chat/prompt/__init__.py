"""The bottom of the screen, for as long as the chat lasts: the work under way, the queue, the draft and the toolbar.

It reads every key, and so it also puts the questions. That is how it can tell an answer from the rest of a message.
"""

import asyncio
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import TYPE_CHECKING

from prompt_toolkit.application import Application, in_terminal
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition, has_completions, has_focus, is_searching
from prompt_toolkit.formatted_text import ANSI, StyleAndTextTuples, to_formatted_text
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import (
    AnyContainer,
    CompletionsMenu,
    ConditionalContainer,
    DynamicContainer,
    FormattedTextControl,
    HSplit,
    Layout,
    Window,
)

from mcphost.chat.backlog import Backlog, Line, listed
from mcphost.chat.prompt.asking import Asking
from mcphost.chat.prompt.draft import Draft
from mcphost.chat.prompt.question import DRAFT_ROWS
from mcphost.chat.prompt.scrollback import Scrollback
from mcphost.chat.prompt.toolbar import toolbar
from mcphost.chat.session import Session
from mcphost.platform import lending
from mcphost.terminal.lines import asking_through
from mcphost.terminal.redrawing import ResizeProofSplit, terminal_output
from mcphost.text import count

if TYPE_CHECKING:
    from rich.console import RenderableType

_PAUSE_IN_A_DRAFT = 1.5  # seconds. People stop to think in the middle of a message
_FAINT = "ansibrightblack"


class Prompt:
    """It is the `Footer` of each turn."""

    def __init__(self, session: Session, backlog: Backlog) -> None:
        self._work: asyncio.Task[object] | None = None
        self._editing: asyncio.Task[None] | None = None
        self.is_shown = asyncio.Event()
        self._session = session
        self._backlog = backlog
        self._draft = Draft(session, backlog.add)
        self._activity: StyleAndTextTuples = []
        self._app: Application[None] = Application(
            key_bindings=self._keys(),
            output=terminal_output(sys.stdout),
            include_default_pygments_style=False,
            erase_when_done=True,
            refresh_interval=0.5,
            max_render_postpone_time=None,
            terminal_size_polling_interval=None,  # it would erase the screen of a pager or picker after a resize
        )
        self._app.ttimeoutlen = 0.05  # how long Esc may be the start of another key
        self._app.after_render += lambda _: self.is_shown.set()
        self._scrollback = Scrollback(self._app)
        self._asking = Asking(self._app, self._draft, self._scrollback)
        self._app.key_processor.before_key_press += lambda _: self._asking.note_key()
        self._app.layout = self._layout()

    async def run(self) -> None:
        """Until it is cancelled, or the terminal has gone."""
        with (
            self._scrollback.in_place(),
            lending.using(self._stepping_aside),
            asking_through(self._asking.ask),
            suppress(EOFError),
        ):
            await self._app.run_async(handle_sigint=False, set_exception_handler=False)

    def stop_editor(self) -> None:
        """`run` cannot end while the editor has the terminal."""
        if self._editing:
            self._editing.cancel()

    @contextmanager
    def working_on(self, work: asyncio.Task[object]) -> Iterator[None]:
        """Meanwhile Esc and Ctrl-C cancel `work`."""
        self._work = work
        try:
            yield
        finally:
            self._work = None
            self._app.invalidate()

    def show(self, lines: "RenderableType") -> None:
        from mcphost.terminal.console import as_ansi

        self._activity = to_formatted_text(ANSI(as_ansi(lines, self._width)))
        self._app.invalidate()

    def hide(self) -> None:
        self._activity = []
        self._app.invalidate()

    def take_back(self) -> None:
        self._draft.put_back(self._backlog.take_back())

    @asynccontextmanager
    async def _stepping_aside(self, just_asked_for: bool) -> AsyncIterator[None]:
        if self._draft.buffer.text and not just_asked_for:
            # Or the rest of the draft would go to a program that asks for a password.
            await self._asking.pause(_PAUSE_IN_A_DRAFT)
        with self._scrollback.held():
            async with in_terminal():
                yield

    async def _write_in_editor(self) -> None:
        draft = self._draft.buffer
        before = draft.text
        if self._asking.question:  # which holds the turn until it is answered
            await self._edit(draft)
        else:
            async with lending.turn():
                await self._edit(draft)
        if draft.text != before:
            self._draft.send()

    async def _edit(self, buffer: Buffer) -> None:
        from mcphost.terminal.editor import EDITOR_FAILED, edited

        with self._scrollback.held():
            async with in_terminal():
                text = await edited(buffer.text, "message.md")
        self._asking.note_key()  # the one that closed the editor
        if text is None:
            self._session.say(EDITOR_FAILED, "yellow")
            return
        buffer.document = Document(text)

    def _interrupt(self) -> None:
        if self._work:
            self._work.cancel()
        if self._asking.question:
            self._asking.question.end(None)

    def _keys(self) -> KeyBindings:
        keys = KeyBindings()
        is_busy = Condition(lambda: self._work is not None or self._asking.question is not None)
        is_empty = Condition(lambda: not self._app.current_buffer.text) & ~is_searching
        is_last_key = Condition(lambda: not self._app.key_processor.input_queue)  # and so not the start of Alt-Enter
        has_queue = Condition(lambda: bool(self._backlog.lines))

        @keys.add("escape", filter=is_busy & is_last_key & ~is_searching, eager=True)
        @keys.add("c-c", filter=is_busy & ~is_searching)
        def interrupt(event: KeyPressEvent) -> None:
            self._interrupt()

        @keys.add("escape", filter=has_completions & is_last_key, eager=True)
        def close_menu(event: KeyPressEvent) -> None:
            event.current_buffer.cancel_completion()

        @keys.add("c-c", filter=~is_busy & ~is_searching)
        def clear(event: KeyPressEvent) -> None:
            if not self._draft.buffer.text:
                self._session.say("To leave, press Ctrl-D or type /quit.", "dim")
            self._draft.clear()

        @keys.add("up", filter=has_queue & is_empty & has_focus(self._draft.buffer))
        def take_back(event: KeyPressEvent) -> None:
            self.take_back()

        @keys.add("c-d", filter=is_empty)
        def end_of_input(event: KeyPressEvent) -> None:
            if self._asking.question:
                self._asking.question.end(None)
            else:
                self._backlog.add(Line("/quit"))

        @keys.add("c-x", "c-e", filter=~is_searching)
        def edit(event: KeyPressEvent) -> None:
            question = self._asking.question
            if not (question and question.has_keys):
                self._editing = self._app.create_background_task(self._write_in_editor())
            elif not question.is_secret:  # which must not be written to a file
                self._editing = self._app.create_background_task(self._edit(question.buffer))

        @keys.add("c-o")  # it means nothing in a draft, so it is never pressed for one
        def go_to_question(event: KeyPressEvent) -> None:
            self._asking.give_keys()

        @keys.add("c-z")
        def suspend(event: KeyPressEvent) -> None:
            self._app.suspend_to_background()

        return keys

    def _layout(self) -> Layout:
        draft = HSplit([self._draft.window, _text_lines(self._taken_back), self._draft.search])
        writing = HSplit([_text_lines(lambda: self._activity), _text_lines(self._queue), draft])
        short_draft = HSplit([self._draft.window, self._draft.search], height=self._height_of_short_draft)

        def question_or_draft() -> AnyContainer:
            question = self._asking.question
            if not question:
                return writing
            if question.has_keys:
                return question.container
            return HSplit([question.container_beside_draft, short_draft])

        parts = [DynamicContainer(question_or_draft), CompletionsMenu(max_height=6), _text_lines(self._toolbar)]
        return Layout(ResizeProofSplit(parts, self._is_only_watching), focused_element=self._draft.window)

    def _height_of_short_draft(self) -> int:
        rows = self._draft.window.preferred_height(self._width, DRAFT_ROWS).preferred
        if self._app.layout.is_searching:
            rows += 1
        return min(rows, DRAFT_ROWS)

    def _is_only_watching(self) -> bool:
        question = self._asking.question
        if question:
            return question.has_panel and not self._app.current_buffer.text
        is_in_empty_draft = self._app.current_buffer is self._draft.buffer and not self._draft.buffer.text
        return bool(self._activity) and is_in_empty_draft

    def _queue(self) -> StyleAndTextTuples:
        if not (self._work and self._backlog.lines):
            return []
        return [(_FAINT, listed("queued", self._backlog.lines, self._width))]

    def _taken_back(self) -> StyleAndTextTuples:
        if not self._draft.later:
            return []
        return [(_FAINT, listed("next", self._draft.later, self._width))]

    def _toolbar(self) -> StyleAndTextTuples:
        hint = self._hint()
        if not hint:
            return [(_FAINT, toolbar(self._session, self._width))]
        room = self._width - len(hint)
        figures = toolbar(self._session, room - 3) + " · "
        if len(figures) > room:
            figures = ""
        return [(_FAINT, figures), ("ansicyan", hint)]

    def _hint(self) -> str:
        queued = len(self._backlog.lines)
        if self._asking.is_waiting and self._draft.buffer.text:
            return "Stop typing to see a question"
        if self._asking.has_keys and self._draft.buffer.text:
            return "Your draft is kept · Esc interrupts"
        if self._asking.question and queued:
            return f"{count(queued, 'message')} queued · Esc interrupts"
        if self._work and queued:
            return "↑ takes back · Esc interrupts"
        if self._work:
            return "Esc interrupts"
        return ""

    @property
    def _width(self) -> int:
        return self._app.output.get_size().columns


def _text_lines(get: Callable[[], StyleAndTextTuples]) -> AnyContainer:
    """Lines that take no room while there are none."""
    window = Window(FormattedTextControl(get), dont_extend_height=True)
    return ConditionalContainer(window, Condition(lambda: bool(get())))

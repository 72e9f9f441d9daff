"""A question on the screen. It stands over the draft, or in its place once it has the keys."""

import asyncio
from collections.abc import Callable
from functools import lru_cache, partial

from prompt_toolkit.application import get_app
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document
from prompt_toolkit.formatted_text import StyleAndTextTuples, fragment_list_to_text
from prompt_toolkit.layout import BufferControl, FormattedTextControl, HSplit, UIControl, Window
from prompt_toolkit.layout.processors import BeforeInput, PasswordProcessor, Processor

from mcphost.terminal.lines import LineQuestion
from mcphost.text import visible

_OTHER_ROWS = 2  # the question's own line, and the toolbar
DRAFT_ROWS = 3  # the most that a draft gets below a question
_WAY_IN = "Press Ctrl-O to answer. You are in your draft."


class OpenQuestion:
    """`on_other_line` gets each line that is no answer to it. `on_end` is called before the next key is read."""

    def __init__(
        self, question: LineQuestion, on_other_line: Callable[[str], None], on_end: Callable[[], None]
    ) -> None:
        self.answer: asyncio.Future[str | None] = asyncio.get_running_loop().create_future()
        self.has_keys = False
        self._question = question
        self._on_other_line = on_other_line
        self._on_end = on_end
        self._panel_of_size = lru_cache(maxsize=2)(question.panel)
        self.buffer = Buffer(
            document=Document(question.default),
            completer=question.completer,
            complete_while_typing=True,
            multiline=False,
            accept_handler=self._accept,
        )
        processors: list[Processor] = [BeforeInput(question.message)]
        if question.secret:
            processors.insert(0, PasswordProcessor())
        control = BufferControl(self.buffer, input_processors=processors)
        self.container = self._with_panel(control, beside_draft=False)
        way_in = FormattedTextControl([*question.message, ("bold ansiyellow", _WAY_IN)])
        self.container_beside_draft = self._with_panel(way_in, beside_draft=True)

    def _with_panel(self, line: UIControl, *, beside_draft: bool) -> HSplit:
        parts = [Window(line, wrap_lines=True, dont_extend_height=True)]
        if self._question.above:
            panel = FormattedTextControl(partial(self.panel, beside_draft=beside_draft))
            parts.insert(0, Window(panel, dont_extend_height=True))
        return HSplit(parts)

    @property
    def has_panel(self) -> bool:
        return self._question.above is not None

    @property
    def is_secret(self) -> bool:
        return self._question.secret

    @property
    def unsent_message(self) -> str:
        """What has been typed at it, if that is no answer."""
        is_answer = self._question.is_answer
        if is_answer is None or is_answer(self.buffer.text):
            return ""
        return self.buffer.text

    def end(self, answer: str | None) -> None:
        if self.answer.done():
            return
        self.answer.set_result(answer)
        self._on_end()
        if not self._question.above:
            self._leave_on_the_screen(answer or "")
        # Keys that came together with the answer may be for the next field of a form, which has yet to open.
        processor = get_app().key_processor
        later = processor.empty_queue()

        def go_on() -> None:
            processor.feed_multiple(later, first=True)
            processor.process_keys()

        asyncio.get_running_loop().call_soon(go_on)

    def _accept(self, buffer: Buffer) -> bool:
        """Returns whether the text stays."""
        is_answer = self._question.is_answer
        if is_answer is None or is_answer(buffer.text):
            self.end(buffer.text)
        else:
            self._on_other_line(buffer.text)
        return False

    def _leave_on_the_screen(self, answer: str) -> None:
        if self._question.secret:
            answer = "*" * len(answer)
        print(fragment_list_to_text(self._question.message) + visible(answer))

    def panel(self, *, beside_draft: bool) -> StyleAndTextTuples:
        """It is laid out once for each size of the screen."""
        size = get_app().output.get_size()
        rows = size.rows - _OTHER_ROWS
        if beside_draft:
            rows -= DRAFT_ROWS
        return self._panel_of_size(size.columns, rows)

"""When a question appears, and whether the keys go to it or to the draft."""

import asyncio
import time

from prompt_toolkit.application import Application
from prompt_toolkit.search import stop_search

from mcphost.chat.prompt.draft import Draft
from mcphost.chat.prompt.question import OpenQuestion
from mcphost.chat.prompt.scrollback import Scrollback
from mcphost.platform.terminal import has_unread_keys
from mcphost.terminal.lines import LineQuestion

_PAUSE = 0.5  # seconds without a key that end a run of keys
_POLL_SECONDS = 0.05


class Asking:
    """No pause proves that a draft is finished. So a question leaves the keys with one, until it is given them."""

    def __init__(self, app: Application[None], draft: Draft, scrollback: Scrollback) -> None:
        self.question: OpenQuestion | None = None  # the one on the screen
        self.is_waiting = False  # for a pause, to show one
        self._app = app
        self._draft = draft
        self._scrollback = scrollback
        self._last_key = 0.0
        self._was_last_key_for_a_question = False

    @property
    def has_keys(self) -> bool:
        return self.question is not None and self.question.has_keys

    async def ask(self, asked: LineQuestion) -> str | None:
        question = OpenQuestion(asked, self._draft.send_apart, self._close)
        try:
            if asked.fresh:
                await self._open_in_a_pause(question, asked)
            else:
                self._open(question, asked)
            await self._give_keys_once_the_draft_is_gone(question)
            return await question.answer
        finally:
            self._close()
            self._draft.add_as_text(question.unsent_message)

    def give_keys(self) -> None:
        """To the question, if there is one."""
        if not self.question:
            return
        layout = self._app.layout
        if layout.is_searching:
            stop_search()
        self.question.has_keys = True
        layout.focus(self.question.buffer)
        self._app.invalidate()

    def note_key(self) -> None:
        self._last_key = time.monotonic()
        self._was_last_key_for_a_question = self.has_keys

    async def pause(self, seconds: float = _PAUSE) -> None:
        """Returns once no key has come for that long."""
        self.is_waiting = True
        try:
            while self._seconds_to_a_pause(seconds) > 0:
                await asyncio.sleep(self._seconds_to_a_pause(seconds))
        finally:
            self.is_waiting = False

    async def _open_in_a_pause(self, question: OpenQuestion, asked: LineQuestion) -> None:
        """Nothing that takes time may come between the pause and the question's being on the screen."""
        question.panel(beside_draft=self._is_writing())
        await self.pause()
        self._open(question, asked)
        self._app.renderer.render(self._app, self._app.layout)

    def _open(self, question: OpenQuestion, asked: LineQuestion) -> None:
        self.question = question
        is_still_answering = asked.follows_up and self._was_last_key_for_a_question
        if is_still_answering or not self._is_writing():
            self.give_keys()
        self._app.invalidate()

    async def _give_keys_once_the_draft_is_gone(self, question: OpenQuestion) -> None:
        while not (question.has_keys or question.answer.done()):
            if not self._is_writing() and self._seconds_to_a_pause(_PAUSE) <= 0:
                self.give_keys()
                return
            await asyncio.wait([question.answer], timeout=_POLL_SECONDS)

    def _close(self) -> None:
        had_keys = self.has_keys
        self.question = None
        if had_keys:
            self._app.layout.focus(self._draft.buffer)
        self._app.invalidate()

    def _is_writing(self) -> bool:
        return bool(self._draft.buffer.text) or self._app.layout.is_searching

    def _seconds_to_a_pause(self, pause: float) -> float:
        if has_unread_keys() or self._scrollback.is_held:
            return pause
        return self._last_key + pause - time.monotonic()

"""Choosing a saved conversation from a list that narrows as you type."""

import sys
import time
from collections.abc import Callable

from prompt_toolkit import Application
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import BufferControl, FormattedTextControl, HSplit, Layout, Window
from prompt_toolkit.layout.processors import BeforeInput
from prompt_toolkit.utils import get_cwidth

from mcphost.api.records import Saved
from mcphost.platform import lending, working_folder
from mcphost.terminal.records import cost_of, short_folder
from mcphost.terminal.redrawing import terminal_output
from mcphost.text import visible

Find = Callable[[str], list[Saved]]  # from the words typed so far to the conversations, in their order

_DIM = "ansibrightblack"
_MOST_ROWS = 20
_OTHER_ROWS = 6  # the search line, the details, the keys, and the line that led here
_AGE_WIDTH = 11
_AGES = (("y", 365 * 86400), ("d", 86400), ("h", 3600), ("min", 60))


async def pick_conversation(find: Find) -> Saved | None:
    """None if the person chooses none. It leaves nothing on the screen."""
    async with lending.borrowed():
        return await _Picker(find).app.run_async(handle_sigint=False, set_exception_handler=False)


class _Picker:
    def __init__(self, find: Find) -> None:
        self._find = find
        self._folder = working_folder()
        self._words = ""
        self._found = find("")
        self._chosen = 0
        self._top = 0  # the first row that is in sight
        self._search = Buffer(multiline=False)
        label = BeforeInput([("bold ansicyan", "Resume: ")])
        windows = [
            Window(BufferControl(self._search, input_processors=[label]), height=1),
            Window(FormattedTextControl(self._draw), dont_extend_height=True),
        ]
        # Not `sys.stderr`, where the chat holds back all text while its terminal is borrowed.
        output = terminal_output(sys.__stderr__ or sys.stderr)
        self.app: Application[Saved | None] = Application(
            Layout(HSplit(windows)), key_bindings=self._keys(), erase_when_done=True, output=output
        )
        self.app.ttimeoutlen = 0.05  # or Esc would take half a second

    def _keys(self) -> KeyBindings:
        keys = KeyBindings()

        @keys.add("up")
        @keys.add("c-p")
        def up(event: KeyPressEvent) -> None:
            self._move(-1)

        @keys.add("down")
        @keys.add("c-n")
        def down(event: KeyPressEvent) -> None:
            self._move(1)

        @keys.add("pageup")
        def page_up(event: KeyPressEvent) -> None:
            self._move(-self._height())

        @keys.add("pagedown")
        def page_down(event: KeyPressEvent) -> None:
            self._move(self._height())

        @keys.add("enter")
        def choose(event: KeyPressEvent) -> None:
            self._catch_up()
            if self._found:
                event.app.exit(result=self._found[self._chosen])

        @keys.add("escape", eager=True)
        @keys.add("c-c")
        @keys.add("c-d")
        def leave(event: KeyPressEvent) -> None:
            event.app.exit(result=None)

        @keys.add("c-z")
        def suspend(event: KeyPressEvent) -> None:
            event.app.suspend_to_background()

        return keys

    def _catch_up(self) -> None:
        """Search only when the result is needed, so that a run of keys costs one search."""
        if self._search.text != self._words:
            self._words = self._search.text
            self._found = self._find(self._words[:200])
            self._chosen = 0

    def _move(self, by: int) -> None:
        self._catch_up()
        self._chosen = max(min(self._chosen + by, len(self._found) - 1), 0)

    def _height(self) -> int:
        return min(max(self.app.output.get_size().rows - _OTHER_ROWS, 2), _MOST_ROWS)

    def _draw(self) -> StyleAndTextTuples:
        self._catch_up()
        if not self._found:
            return [(_DIM, "No conversation holds those words. Esc leaves.")]
        width = self.app.output.get_size().columns - 1
        saved = self._found[self._chosen]
        details = [saved.id, saved.model or "no model", cost_of(saved), short_folder(saved.folder, width // 3)]
        keys = f"{self._chosen + 1}/{len(self._found)} · Type to search · ↑ ↓ move · Enter resumes · Esc leaves"
        text: StyleAndTextTuples = []
        for row in self._rows_in_sight(width):
            text += [*row, ("", "\n")]
        text.append(("", "\n" + _fitted(" · ".join(details), width) + "\n"))
        text.append((_DIM, _fitted(keys, width)))
        return text

    def _rows_in_sight(self, width: int) -> list[StyleAndTextTuples]:
        """The conversations under the heading of each group, scrolled to the chosen one."""
        entries: list[str | Saved] = []
        heading = ""
        for saved in self._found:
            if self._group(saved) != heading:
                heading = self._group(saved)
                entries.append(heading)
            entries.append(saved)
        at = entries.index(self._found[self._chosen])
        self._top = max(min(self._top, at - 1), at - self._height() + 1)
        return [self._row(entry, width) for entry in entries[self._top : self._top + self._height()]]

    def _group(self, saved: Saved) -> str:
        if saved.command != "chat":
            return "One-shot questions"
        if saved.folder == self._folder:
            return "Chats in this folder"
        return "Chats in other folders"

    def _row(self, entry: str | Saved, width: int) -> StyleAndTextTuples:
        if isinstance(entry, str):
            return [("bold", entry)]
        beside = _age(entry.updated).rjust(_AGE_WIDTH)
        if entry.folder != self._folder:
            beside = f"  {_one_line(short_folder(entry.folder, max(width // 4, 2)))}{beside}"
        title = _fitted(entry.title or "(no title)", width - 2 - get_cwidth(beside))
        if entry is self._found[self._chosen]:
            return [("reverse", f"> {title}{beside}")]
        return [("", f"  {title}"), (_DIM, beside)]


def _one_line(text: str) -> str:
    return visible(" ".join(text.split()))


def _fitted(text: str, width: int) -> str:
    """Cut or padded to fill exactly so many cells."""
    text = _one_line(text)
    if get_cwidth(text) > width:
        while text and get_cwidth(text) >= width:
            text = text[:-1]
        text += "…"
    return text + " " * (width - get_cwidth(text))


def _age(moment: float) -> str:
    seconds = time.time() - moment
    for unit, length in _AGES:
        if seconds >= length:
            return f"{seconds // length:.0f} {unit} ago"
    return "just now"

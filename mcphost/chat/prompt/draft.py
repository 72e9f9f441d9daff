"""The message that is being written: its keys, its history and its completion."""

import asyncio
import re
from collections.abc import Callable, Iterable

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition, has_completions, has_focus
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.history import History
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.key_binding.bindings.completion import generate_completions
from prompt_toolkit.keys import Keys
from prompt_toolkit.layout import BufferControl, Window
from prompt_toolkit.widgets import SearchToolbar

from mcphost.chat.backlog import Line
from mcphost.chat.commands import COMMANDS
from mcphost.chat.completion import AsyncCompleter, Candidates, CommandHint, complete_line
from mcphost.chat.mention_syntax import escape_pasted, find_mentions
from mcphost.chat.session import Session

_COMMAND_OR_MENTION = re.compile(r"^/|(^|\s)@\S*$")
_MENU_POLL_SECONDS = 0.02


class _SavedHistory(History):
    """Kept with the conversations, so that deleting one deletes what was typed in it."""

    def __init__(self, session: Session, pasted: set[str]) -> None:
        super().__init__()
        self._session = session
        self._pasted = pasted

    def load_history_strings(self) -> Iterable[str]:
        return self._session.client.history.typed_lines()

    def append_string(self, string: str) -> None:
        super().append_string(escape_pasted(string, self._pasted))

    def store_string(self, string: str) -> None:
        chat = self._session.chat
        if chat.id and not chat.private:
            self._session.client.history.add_typed_line(chat.id, string)


class Draft:
    def __init__(self, session: Session, send: Callable[[Line], None]) -> None:
        self._send = send
        self._pasted: set[str] = set()  # the mentions that came by paste
        self.later: list[Line] = []  # taken back from the queue; each becomes the draft once the one before is sent
        self._session = session
        self._finding = asyncio.Lock()  # held while the menu is worked out
        self._commands = {name: CommandHint(command.about, command.complete) for name, command in COMMANDS.items()}
        self.buffer = Buffer(
            history=_SavedHistory(session, self._pasted),
            completer=AsyncCompleter(self._find_candidates),
            complete_while_typing=Condition(self._is_typing_command_or_mention),
        )
        self.search = SearchToolbar(forward_search_prompt="Search: ", backward_search_prompt="Search: ")
        control = BufferControl(
            self.buffer, search_buffer_control=self.search.control, preview_search=True, key_bindings=self._keys()
        )
        self.window = Window(control, wrap_lines=True, dont_extend_height=True, get_line_prefix=_line_prefix)

    def send(self) -> None:
        line = self._line()
        if line.text:
            self._send(line)
            self.buffer.append_to_history()
        self.clear()

    def send_apart(self, text: str) -> None:
        """A message that was typed at a question. It attaches no file, runs in no shell, and leaves the draft alone."""
        mentions = frozenset(find_mentions(text))
        line = Line(_without_shell(text).strip(), mentions)
        self._send(line)
        self.buffer.history.append_string(escape_pasted(line.text, mentions))
        if not self.buffer.text:
            self.buffer.reset()  # only then does Up find the new line

    def clear(self) -> None:
        self.buffer.reset()
        self._pasted.clear()
        self._take_up_next()

    def add_as_text(self, text: str) -> None:
        """For what was not typed at the prompt, and so neither attaches a file nor runs in a shell."""
        if not text:
            return
        if not self.buffer.document.text_before_cursor.strip():
            text = _without_shell(text)
        self._pasted.update(find_mentions(text))
        self.buffer.insert_text(text)

    def put_back(self, lines: list[Line]) -> None:
        """They go before what has been typed since."""
        if not lines:
            return
        if self.buffer.text.strip():
            lines = [*lines, Line(self.buffer.text.lstrip(), frozenset(self._pasted))]
        self.later = [*_with_messages_joined(lines), *self.later]
        self.clear()

    def _take_up_next(self) -> None:
        if not self.later:
            return
        line = self.later.pop(0)
        self._pasted.update(line.pasted)
        self.buffer.document = Document(line.text)

    def _line(self) -> Line:
        return Line(self.buffer.text.strip(), frozenset(self._pasted))

    async def _find_candidates(self, text: str) -> Candidates:
        async with self._finding:
            return await complete_line(self._session, self._commands, text)

    async def _complete_when_ready(self, event: KeyPressEvent, text: str) -> None:
        """prompt_toolkit drops a Tab that comes while it works out the menu."""
        while self._finding.locked():
            await asyncio.sleep(_MENU_POLL_SECONDS)
        if self.buffer.text == text and event.current_buffer is self.buffer:
            generate_completions(event)

    def _is_typing_command_or_mention(self) -> bool:
        end_of_text = self.buffer.text[-999:]  # a long paste must not slow down every key
        return _COMMAND_OR_MENTION.search(end_of_text) is not None

    def _keys(self) -> KeyBindings:
        keys = KeyBindings()
        is_writing = has_focus(self.buffer)

        @keys.add("escape", "enter", filter=is_writing)
        def new_line(event: KeyPressEvent) -> None:
            self.buffer.insert_text("\n")

        @keys.add("enter", filter=is_writing)
        def send(event: KeyPressEvent) -> None:
            if self.buffer.document.text_before_cursor.endswith("\\"):
                self.buffer.delete_before_cursor()
                self.buffer.insert_text("\n")
            else:
                self.send()

        @keys.add("tab", filter=is_writing & ~has_completions)
        def complete(event: KeyPressEvent) -> None:
            event.app.create_background_task(self._complete_when_ready(event, self.buffer.text))

        @keys.add(Keys.BracketedPaste, filter=is_writing)
        def paste(event: KeyPressEvent) -> None:
            self.add_as_text(event.data.replace("\r\n", "\n").replace("\r", "\n"))

        return keys


def _without_shell(text: str) -> str:
    if text.lstrip().startswith("!"):
        return "\\" + text.lstrip()
    return text


def _with_messages_joined(lines: list[Line]) -> list[Line]:
    """A command stays by itself, or it would take the lines after it for its own."""
    joined = lines[:1]
    for line in lines[1:]:
        last = joined[-1]
        if last.is_message and line.is_message:
            joined[-1] = Line(f"{last.text}\n{line.message}", last.pasted | line.pasted)
        else:
            joined.append(line)
    return joined


def _line_prefix(line: int, wrap: int) -> StyleAndTextTuples:
    if line == wrap == 0:
        return [("bold ansicyan", "> ")]
    return [("", "  ")]

"""The input line: its keys, its history and its toolbar."""

import asyncio
import re
from collections.abc import Callable, Iterable
from functools import partial

from prompt_toolkit import PromptSession
from prompt_toolkit.application import get_app, in_terminal
from prompt_toolkit.filters import Condition, is_searching
from prompt_toolkit.history import History
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys
from prompt_toolkit.styles import Style

from mcphost.chat.commands import COMMANDS
from mcphost.chat.completion import AsyncCompleter, CommandHint, complete_line
from mcphost.chat.mentions import escape_pasted, find_mentions
from mcphost.chat.session import Session
from mcphost.platform import lending
from mcphost.terminal.costs import brief_figures
from mcphost.text import count, visible

_STYLE = Style.from_dict({"prompt": "bold ansicyan", "bottom-toolbar": "noreverse ansibrightblack"})
_COMMAND_OR_MENTION = re.compile(r"^/|(^|\s)@\S*$")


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


class Prompt:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.pasted: set[str] = set()
        self._printing: set[asyncio.Task[None]] = set()
        commands = {name: CommandHint(command.about, command.complete) for name, command in COMMANDS.items()}
        self._input: PromptSession[str] = PromptSession(
            [("class:prompt", "> ")],
            style=_STYLE,
            multiline=True,
            history=_SavedHistory(session, self.pasted),
            completer=AsyncCompleter(partial(complete_line, session, commands)),
            complete_while_typing=Condition(_is_typing_command_or_mention),
            reserve_space_for_menu=6,
            key_bindings=self._keys(),
            bottom_toolbar=partial(_toolbar, session),
            refresh_interval=0.5,
            enable_open_in_editor=True,
            enable_suspend=True,
            tempfile_suffix=".md",
        )

    async def read(self) -> str:
        """Raises EOFError for Ctrl-D."""
        self.pasted.clear()
        async with lending.turn():  # a password that is being typed for another program must not land here
            pass
        with lending.using(in_terminal):
            return await self._input.prompt_async(handle_sigint=False, set_exception_handler=False)

    def once_shown(self, then: Callable[[], object]) -> None:
        def first(_: object) -> None:
            self._input.app.after_render -= first
            then()

        self._input.app.after_render += first

    def above(self, write: Callable[[], None]) -> None:
        """Print without breaking the line that is being typed."""
        app = self._input.app
        if not app.is_running or app.is_done or lending.turn().locked():
            write()
            return

        async def between_frames() -> None:
            # Unlike `run_in_terminal`, this stays in raw mode, so a key that is pressed meanwhile is not mangled.
            await app.renderer.wait_for_cpr_responses()
            drawn = app.is_running and not app.is_done
            if drawn:
                app.renderer.erase()
            write()
            if drawn:
                app.renderer.request_absolute_cursor_position()
                app.invalidate()

        task = asyncio.create_task(between_frames())
        self._printing.add(task)
        task.add_done_callback(self._printing.discard)

    def _keys(self) -> KeyBindings:
        keys = KeyBindings()

        @keys.add("escape", "enter")
        def new_line(event: KeyPressEvent) -> None:
            event.current_buffer.insert_text("\n")

        @keys.add("enter", filter=~is_searching)
        def send(event: KeyPressEvent) -> None:
            buffer = event.current_buffer
            if buffer.document.text_before_cursor.endswith("\\"):
                buffer.delete_before_cursor()
                buffer.insert_text("\n")
            else:
                buffer.validate_and_handle()

        @keys.add("c-c", filter=~is_searching)
        def clear(event: KeyPressEvent) -> None:
            if not event.current_buffer.text:
                self._session.say("To leave, press Ctrl-D or type /quit.", "dim")
            event.current_buffer.reset()
            self.pasted.clear()

        @keys.add(Keys.BracketedPaste)
        def paste(event: KeyPressEvent) -> None:
            text = event.data.replace("\r\n", "\n").replace("\r", "\n")
            self.pasted.update(find_mentions(text))
            event.current_buffer.insert_text(text)

        return keys


def _is_typing_command_or_mention() -> bool:
    end_of_text = get_app().current_buffer.text[-999:]  # a long paste must not slow down every key
    return _COMMAND_OR_MENTION.search(end_of_text) is not None


def _toolbar(session: Session) -> str:
    servers = [server for server in session.client.servers.status() if server.state != "off"]
    ready = sum(server.state == "ready" for server in servers)
    model = visible(session.chat.model or "no model")
    tools = count(sum(len(server.tools) for server in servers), "tool")
    context = f"{session.chat.context_used:.0%}"
    readiness = f"{ready}/{len(servers)} servers"
    for state in ("idle", "failed"):
        number = sum(server.state == state for server in servers)
        if number:
            readiness += f" ({number} {state})"

    width = get_app().output.get_size().columns
    spending = brief_figures(session.chat.usage)
    full = " · ".join([model, readiness, tools, f"context {context}", *spending])
    if len(full) < width:
        return full
    figures = f" · {ready}/{len(servers)} · {tools} · {context}"
    if session.chat.usage.known_cost:
        figures += f" · {spending[-1]}"
    room_for_model = max(width - len(figures) - 1, 4)
    return model[-room_for_model:] + figures

"""One run of the REPL: the chat that is open in it, and how each turn of it is shown."""

import asyncio
import shutil
import textwrap
import time
from collections.abc import Awaitable
from contextlib import ExitStack

from mcphost.answers import Answer, Usage
from mcphost.api.chats import Chat
from mcphost.api.client import Client
from mcphost.api.records import Saved
from mcphost.api.results import saved_files
from mcphost.chat.resuming import restore_surroundings
from mcphost.errors import Failure, McphostError, UsageError
from mcphost.events import CallEnded, Event, Notice, ServerStarted, ServerStatus
from mcphost.steps import Assistant, User, without_undone
from mcphost.terminal.costs import describe_cost, describe_tokens
from mcphost.terminal.plain import out
from mcphost.terminal.screen import Screen
from mcphost.terminal.setup import NO_MODEL_IN_CHAT
from mcphost.text import count, duration, shorten
from mcphost.tools import Call


class Session:
    def __init__(self, client: Client, screen: Screen, chat: Chat) -> None:
        self.client = client
        self.screen = screen
        self.failures: list[Failure] = []  # the first of each kind
        self.done = False
        self.keeps_its_model = _has_a_model_of_its_own(chat, client)  # or else it follows the config's
        self._stopped_at_max_cost = False
        self._finding_models: asyncio.Task[list[str]] | None = None
        self._while_open = ExitStack()
        self._starts: set[asyncio.Task[None]] = set()
        self._switch_to(chat)

    def close(self) -> None:
        self._while_open.close()

    def say(self, text: str, style: str = "") -> None:
        self.screen.say(text, style)

    def note_failure(self, failure: Failure | None) -> None:
        if failure and all(failure.kind != known.kind for known in self.failures):
            self.failures.append(failure)

    def start_new_chat(self) -> None:
        self._switch_to(self.client.chat(model=self.chat.model, save=not self.chat.private))

    async def resume(self, id: str) -> None:
        """Take up a saved conversation, with the profile, the model and the servers that it had."""
        saved = self.client.history.find(id)
        profile_before = self.client.options.profile
        if saved.id != self.chat.id:
            self._switch_to(await self._open_with_its_profile(saved))
        self.use_model_or_none(self.chat.model)
        self.keeps_its_model = _has_a_model_of_its_own(self.chat, self.client)
        self.show_resumed(saved.id)
        for remark in await restore_surroundings(self.client, self.chat, saved):
            self.say(remark, "yellow")
        if self.client.options.profile != profile_before:
            self.say(f"The profile is now {self.client.options.profile or 'none'}.", "yellow")

    async def _open_with_its_profile(self, saved: Saved) -> Chat:
        before = self.client.options.profile
        try:
            await self.client.profiles.restore(saved.id)
            return self.client.chat(saved.id, model=saved.model, save=not self.chat.private)
        except BaseException:  # the chat that stays open must stay under its own rules
            if self.client.options.profile != before:
                await self.client.profiles.use(before or "")
            raise

    def use_model_or_none(self, name: str | None) -> None:
        self.chat.model = name
        try:
            self.chat.use_model(self.chat.model_label)
        except McphostError as error:  # another model must not get this conversation unasked
            self.chat.model = None
            self.say(f"{error} Choose a model with /model.", "yellow")

    def show_profile(self) -> None:
        options = self.client.options
        if not options.profile:
            return
        self.say(f"The profile is {options.profile}. {self.set_up_in_words()}", "dim")
        unused = [key for key in ("template", "schema") if getattr(options, key)]
        if unused:
            self.say(f"A chat does not use its {' or its '.join(unused)}. `ask` and `batch` do.", "dim")

    def set_up_in_words(self) -> str:
        servers = [server.name for server in self.client.servers.status() if server.state != "off"]
        return f"Model: {self.chat.model or 'none'}. Servers: {shorten(', '.join(servers), 200) or 'none'}."

    def show_resumed(self, id: str) -> None:
        steps = [step for step in without_undone(self.chat.steps) if isinstance(step, User | Assistant)]
        questions = [step.typed for step in steps if isinstance(step, User) and step.begins_a_turn]
        line = f"Resumed {id}, {count(len(questions), 'question')}."
        if questions:
            line += f" Last: {shorten(questions[-1], 60)}"
        self.say(line, "dim")
        if steps and isinstance(steps[-1], Assistant):
            self.say(shorten(steps[-1].text, 400), "dim")
        self.chat.recover()

    def start_servers(self) -> asyncio.Task[None]:
        """Those that cannot wait, in the background. Each is announced when it is ready, or has failed."""
        idle = self.client.servers.recall()
        if idle:
            names = ", ".join(f"{server.name} ({count(len(server.tools), 'tool')})" for server in idle)
            self.say(f"○ Idle until needed: {shorten(names, 500)}", "dim")
        task = asyncio.create_task(self.client.servers.warm_up())
        self._starts.add(task)
        task.add_done_callback(self._starts.discard)
        return task

    async def model_names(self) -> list[str]:
        """For completion. The providers are asked once, and that goes on if the caller stops waiting."""
        if self._finding_models is None:
            self._finding_models = asyncio.create_task(self._find_models())
        return await asyncio.shield(self._finding_models)

    def forget_model_names(self) -> None:
        self._finding_models = None

    async def _find_models(self) -> list[str]:
        names = []
        for offer in await self.client.setup.models():
            names += offer.models
        return names

    def require_model(self) -> None:
        if not self.chat.model:
            raise UsageError(NO_MODEL_IN_CHAT)

    async def ask(self, question: User) -> None:
        self.require_model()
        await self._show_turn(self.chat.ask(question))

    async def retry(self) -> None:
        self.require_model()
        if self._stopped_at_max_cost:
            self.client.renew_max_cost()
        await self._show_turn(self.chat.retry())

    async def _show_turn(self, turn: Awaitable[Answer]) -> None:
        began = time.monotonic()
        with self.screen.busy():
            answer = await turn
        self.note_failure(answer.error)
        if answer.answer is not None and not self.screen.view.shows_answers:
            out(answer.answer)
        if answer.turn_error:
            self.say(answer.turn_error.message, "red")
        self._stopped_at_max_cost = answer.turn_error is not None and answer.turn_error.kind == "max_cost"
        if self._stopped_at_max_cost:
            self.say("/retry goes on, and may spend as much again.", "yellow")
        figures = []
        if answer.usage != Usage():
            figures += [describe_tokens(answer.usage), describe_cost(answer.usage)]
        figures.append(duration(time.monotonic() - began))
        self.say(" · ".join(figures), "dim")

    def _switch_to(self, chat: Chat) -> None:
        self._while_open.close()
        self.chat = chat
        self._while_open.callback(chat.close)
        self._while_open.enter_context(chat.events.subscribe(self._on_event))

    def _on_event(self, event: Event) -> None:
        if isinstance(event, CallEnded):
            self._show_saved_files(event.call)
        elif isinstance(event, ServerStarted):
            self._announce(event.status)

    def _show_saved_files(self, call: Call) -> None:
        if not self.screen.view.shows_answers or self.chat.calls[-1:] == [call]:  # /call shows the paths itself
            return
        try:
            lines = [f"  Saved as {path}" for path in saved_files(call, self.chat.id)]
        except OSError as error:
            lines = [f"  A file of this result could not be saved: {error.strerror}."]
        for line in lines:
            self.screen(Notice(line))  # as an event, so that it waits its turn while a question is open

    def _announce(self, server: ServerStatus) -> None:
        if server.error:
            self.say(f"✗ {server.error.message}", "red")
            return
        line = f"● {server.name}: {count(len(server.tools), 'tool')}"
        if server.tools:
            line += f": {', '.join(server.tools)}"
        width = max(shutil.get_terminal_size().columns - 1, 30)
        self.say(textwrap.shorten(line, width, placeholder=" …"), "dim")


def _has_a_model_of_its_own(chat: Chat, client: Client) -> bool:
    """A resumed conversation has, and so has a chat whose model was picked from a list."""
    if not chat.model:
        return False
    return bool(chat.steps) or not client.model

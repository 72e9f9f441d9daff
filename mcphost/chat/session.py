"""The state of one chat, and a turn of it."""

import asyncio
import shutil
import textwrap
import time
from collections.abc import Callable

from mcphost.agent.conversation import Conversation
from mcphost.agent.loop import Agent
from mcphost.answers import Usage
from mcphost.api import Client
from mcphost.calls.host import Origin
from mcphost.config.settings import Config
from mcphost.errors import McphostError, UsageError
from mcphost.events import CallEnded, Event, Waiting
from mcphost.servers.server import Server
from mcphost.steps import Assistant, User
from mcphost.store.files import remove_files
from mcphost.terminal.plain import note, out
from mcphost.terminal.screen import Screen
from mcphost.terminal.welcome import NO_MODEL
from mcphost.text import count, duration, shorten
from mcphost.tools import Call


class Session:
    def __init__(self, client: Client, screen: Screen, reload: Callable[[], Config], *, save: bool) -> None:
        self.client, self.host, self.screen, self.reload = client, client.host, screen, reload
        self.save = save
        self.conversation: Conversation = client.conversation(save=save)
        self.last_call: Call | None = None
        self.exit_codes: set[int] = set()
        self.done = False
        self.say: Callable[[str, str], None] = lambda text, _style: note(text)
        self._agent: Agent | None = None
        self._announcing: dict[Server, asyncio.Task[None]] = {}

    def open(self, resume: str | None = None, *, keep_model: bool = False) -> None:
        """Begin a new conversation, or take up a saved one with the model that it had."""
        conversation = self.client.conversation(resume, save=self.save)
        self.close()
        self.conversation, self._agent = conversation, None
        self.host.gate.for_this_chat.clear()
        if not resume:
            return
        saved = self.host.store.conversations.find(resume)
        if not keep_model and saved.model != self.client.model_name:
            try:
                self.client.use_model(saved.model)
            except McphostError as error:  # another model must not get this conversation unasked
                self.client.forget_model()
                self.say(f"{error} Choose a model with /model.", "yellow")
        questions = [step.text for step in conversation.steps if isinstance(step, User)] or [""]
        self.say(f"Resumed {saved.id}, {count(len(questions), 'question')}. Last: {shorten(questions[-1], 60)}", "dim")
        if isinstance(last := conversation.steps[-1], Assistant):
            self.say(shorten(last.text, 400), "dim")
        self.settle()

    def close(self) -> None:
        if not self.save and self.conversation.id:
            remove_files(self.conversation.id)

    def settle(self) -> None:
        for call in self.conversation.settle():
            self.say(f"{call.label} was under way when the turn stopped. Its outcome is unknown.", "yellow")

    def start_servers(self) -> None:
        """Each server is announced when it is ready, or has failed."""
        for server in self.host.active:
            if server.state == "idle":
                server.start()
                self._announcing[server] = asyncio.create_task(self._announce(server))

    async def _announce(self, server: Server) -> None:
        await self.host.start([server])
        if server.error:
            self.say(f"✗ {server.error}", "red")
        elif server.info:
            line = f"● {server.name}: {count(len(server.tools), 'tool')}: {', '.join(server.tools)}".removesuffix(": ")
            self.say(textwrap.shorten(line, max(shutil.get_terminal_size().columns - 1, 30), placeholder=" …"), "dim")

    async def agent(self) -> Agent:
        """The agent, once every server is ready or has failed."""
        if not self.client.model_name:
            raise UsageError("\n".join(NO_MODEL))
        setting = self.client.use_model()
        self.start_servers()
        if starting := [server.name for server in self.host.active if server.state == "starting"]:
            self.screen(Waiting(f"waiting for {', '.join(starting)}"))
        if self._announcing:
            await asyncio.wait(self._announcing.values())
            await self.host.survey()
            self._announcing.clear()
        if not self._agent or self._agent.setting is not setting:
            self._agent = Agent(setting, self.conversation, self.emit)
        return self._agent

    @property
    def context_used(self) -> float:
        if self._agent and self._agent.context.used:
            return self._agent.context.used / self._agent.setting.model.window
        counted = [step.usage.input_tokens for step in self.conversation.turn if isinstance(step, Assistant)]
        return counted[-1] / self.client.use_model().model.window if counted and self.client.model_name else 0.0

    def own_act(self) -> Origin:
        return Origin(own=True, conversation=self.conversation.id, private=not self.save, emit=self.emit)

    def emit(self, event: Event) -> None:
        if isinstance(event, CallEnded):
            self.last_call = event.call
        self.screen(event)

    async def turn(self, question: User | None) -> None:
        """Without a question, go on with the turn that was cut short."""
        began = time.monotonic()
        with self.screen.busy():
            agent = await self.agent()
            try:
                answer = await (agent.ask(question) if question else agent.try_again())
            except asyncio.CancelledError:
                self.conversation.settle()
                raise
        self.exit_codes.add(answer.exit_code)
        if answer.answer is not None and not self.screen.view:
            out(answer.answer)
        if error := answer.own_error:
            self.say(error.message, "red")
        usage = answer.usage
        counted = f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out · " if usage != Usage() else ""
        self.say(f"{counted}{duration(time.monotonic() - began)}", "dim")

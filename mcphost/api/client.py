"""The client: calls, questions and chats, and the way to all else. See docs/python.md."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from mcphost.answers import Answer
from mcphost.api.core import Core
from mcphost.api.options import Options
from mcphost.data import Json
from mcphost.events import Emit, Event, ignore
from mcphost.questions import Answerers, Choice, Question
from mcphost.tools import RESOURCE_TOOL, Call, CallRequest, Tool

if TYPE_CHECKING:
    from mcphost.api.approvals import Approvals
    from mcphost.api.asking import ServerPrompt
    from mcphost.api.attachments import Name
    from mcphost.api.batch import Batch, Tally
    from mcphost.api.chats import Chat
    from mcphost.api.offers import Offers
    from mcphost.api.profiles import Profiles
    from mcphost.api.records import Audit, DailyUsage, History
    from mcphost.api.servers import Servers
    from mcphost.api.setup import Setup
    from mcphost.models.backend import OpenBackend


class Client:
    """Use it in `async with`. The config is read, and each server started, when it is first needed.

    `command` is its name in the history and the audit log. `open_backend` is for tests.
    """

    def __init__(
        self,
        options: Options | None = None,
        *,
        answerers: Answerers | None = None,
        on_event: Emit = ignore,
        in_process: Mapping[str, object] | None = None,
        command: str = "api",
        open_backend: "OpenBackend | None" = None,
    ) -> None:
        self._core = Core(
            options or Options(),
            command,
            answerers or Answerers(),
            on_event,
            in_process or {},
            open_backend,
        )
        self.events = self._core.events  # those of its own calls, and the servers' notices

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        closing = asyncio.create_task(self._core.close())
        try:
            await asyncio.shield(closing)
        finally:
            await closing  # a signal that comes now must not leave a server running

    @property
    def offers(self) -> "Offers":
        from mcphost.api.offers import Offers

        return Offers(self._core)

    @property
    def servers(self) -> "Servers":
        from mcphost.api.servers import Servers

        return Servers(self._core)

    @property
    def approvals(self) -> "Approvals":
        from mcphost.api.approvals import Approvals

        return Approvals(self._core)

    @property
    def history(self) -> "History":
        from mcphost.api.records import History

        return History(self._core)

    @property
    def audit(self) -> "Audit":
        from mcphost.api.records import Audit

        return Audit(self._core)

    @property
    def setup(self) -> "Setup":
        from mcphost.api.setup import Setup

        return Setup(self._core)

    @property
    def profiles(self) -> "Profiles":
        from mcphost.api.profiles import Profiles

        return Profiles(self._core)

    @property
    def options(self) -> Options:
        """Those that it was given, with the profile's in place of the ones that were left out."""
        return self._core.resolved.options

    @property
    def model(self) -> str | None:
        """The model of a new chat: that of the options, or else of the profile, or else of the config."""
        return self._core.model

    async def reload(self) -> None:
        """Read the config again. Servers whose entry is the same keep running, and those switched by hand stay so."""
        await self._core.reload()

    async def tools(self, server: str | None = None) -> list[Tool]:
        """The tools of one server, or of all. Raises McphostError if a server that is needed does not start."""
        return (await self.offers.tools(server)).whole()

    async def resources(self, server: str | None = None) -> list[Json]:
        """As `tools`. Each is an MCP resource or resource template, with its `server`."""
        return (await self.offers.resources(server)).whole()

    async def prompts(self, server: str | None = None) -> list[Json]:
        """As `tools`. Each is an MCP prompt, with its `server`."""
        return (await self.offers.prompts(server)).whole()

    async def call(self, server: str, tool: str, arguments: Json | None = None) -> Call:
        """Call a tool as the program's own act, which only a `deny` rule stops. Check the `outcome` of the result."""
        from mcphost.schema.arguments import plain_arguments

        request = CallRequest(server, tool, plain_arguments(arguments), by_user=True)
        return await self._core.host.call(request, self._core.scope)

    async def read_resource(self, server: str, uri: str) -> Call:
        return await self.call(server, RESOURCE_TOOL, {"uri": uri})

    def chat(self, resume: str | None = None, *, model: str | None = None, save: bool = True) -> "Chat":
        """A new conversation, or the saved one whose id starts with `resume`. Close it when you are done."""
        from mcphost.api.chats import open_chat

        return open_chat(self._core, resume, model or self.model, save=save, on_event=self._core.on_event)

    async def restore_servers(self, conversation: str) -> list[str]:
        """Switch this client to the servers that a conversation used, unless its options name some.

        Returns sentences for the user, on what has changed and what is gone.
        """
        from mcphost.api.resuming import restore_servers

        return await restore_servers(self._core, conversation)

    async def ask(
        self,
        prompt: str,
        *,
        schema: Json | None = None,
        resume: str | None = None,
        attach: "Sequence[Name]" = (),
        server_prompt: "ServerPrompt | None" = None,
        timeout: float | None = None,
    ) -> Answer:
        """One question in a chat of its own. `resume` takes the `conversation` of an earlier answer."""
        from mcphost.api.asking import Inquiry, TimeLimit, ask

        limit = TimeLimit(timeout)
        inquiry = Inquiry(prompt, attach, server_prompt, schema).framed(self, resumes=bool(resume))
        async with self.chat(resume) as chat:
            return await ask(self, chat, inquiry, limit)

    async def stream(
        self, prompt: str, *, schema: Json | None = None, resume: str | None = None, attach: "Sequence[Name]" = ()
    ) -> AsyncIterator[Event | Answer]:
        """As `ask`, but yields each event as it happens. The last item is the answer."""
        from mcphost.api.asking import with_attachments
        from mcphost.api.chats import open_chat

        prompt, schema = self.framed(prompt, schema, resumes=bool(resume))
        async with (
            open_chat(self._core, resume, self.model, save=True, on_event=ignore) as chat,
            aclosing(chat.stream(await with_attachments(chat, prompt, attach), schema=schema)) as items,
        ):
            async for item in items:
                if isinstance(item, Answer):
                    chat.close()  # a caller may stop here, and resume the conversation at once
                yield item

    def framed(self, prompt: str, schema: Json | None, *, resumes: bool) -> tuple[str, Json | None]:
        """What `ask` sends, given the profile's template and schema. A follow-up is not put in the template."""
        if self.options.template and not resumes:
            prompt = self.profiles.question(prompt)
        if self.options.schema and schema is None:
            schema = self.profiles.schema()
        return prompt, schema

    def usage(self, since: float | None = None) -> "list[DailyUsage]":
        """What every command has used, by day and model, oldest first. `since` is in seconds since the epoch."""
        return self._core.store.usage.by_day(since)

    def renew_max_cost(self) -> None:
        """If `max_cost` is spent, allow as much again."""
        self._core.meter.renew()

    def batch(self, source: str | Path, **options: Any) -> "AbstractAsyncContextManager[Batch]":
        """Read and check a file of rows. The `options` are the fields of `BatchOptions`."""
        from mcphost.api.batch import BatchOptions, open_batch

        if options.get("schema") is None:
            options["schema"] = self.profiles.schema()
        return open_batch(self._core, os.path.expanduser(source), BatchOptions(**options))

    def join(self, runs: Iterable[str | Path], output: str | Path | None = None, *, overwrite: bool = False) -> "Tally":
        """Write finished batches again as one. `runs` are their outputs. Nothing is asked or called."""
        from mcphost.batch.destination import output_path
        from mcphost.batch.joining import join

        outputs = [Path(os.path.expanduser(run)) for run in runs]
        return join(outputs, output_path(output), overwrite=overwrite)


@asynccontextmanager
async def open_host(
    config: str | Path | None = None,
    *,
    servers: Mapping[str, object] | None = None,
    profile: str | None = None,
    model: str | None = None,
    system: str | None = None,
    max_steps: int | None = None,
    max_cost: float | None = None,
    allow: Iterable[str] = (),
    deny: Iterable[str] = (),
    approve: Callable[[Question], Awaitable[bool | Choice]] | None = None,
    on_event: Emit = ignore,
) -> AsyncIterator[Client]:
    """A client on a config file, or on the files that the `mcphost` command would use.

    `servers` adds the SDK's `MCPServer` objects, by name, which run in this process. A call that the model makes
    runs only if a rule or a saved grant allows it, or `approve` returns True.
    """
    options = Options(
        config=config,
        profile=profile,
        model=model,
        system=system,
        max_steps=max_steps,
        max_cost=max_cost,
        allow=_rule_list(allow),
        deny=_rule_list(deny),
    )
    async with Client(options, answerers=Answerers(approve), on_event=on_event, in_process=servers) as client:
        client.servers.status()  # reads the config, so that a wrong one raises here
        yield client


def _rule_list(rules: Iterable[str]) -> Sequence[str]:
    if isinstance(rules, str):
        return rules  # for `Options` to refuse. As a list, each letter would be a rule
    return list(rules)

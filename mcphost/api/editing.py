"""Changing one config file. Each change is drafted first, so that it can be shown and tried before it is written."""

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path

from msgspec import Struct, structs

from mcphost.api.core import Core
from mcphost.config.launch import target
from mcphost.config.masking import masked
from mcphost.config.settings import Config, ServerSettings
from mcphost.errors import UsageError
from mcphost.events import Notice, ServerStatus
from mcphost.servers.keeper.control import ask_keepers
from mcphost.setup import adding
from mcphost.setup.adding import AskFor, Needed, names_a_command
from mcphost.setup.edit import Editor, Servers, as_toml
from mcphost.setup.importing import Plan, Source, find_sources, plan
from mcphost.setup.sandboxing import Reach, check_hosts, folders_in_arguments, is_worth_offering, with_sandbox
from mcphost.setup.sharing import Variables
from mcphost.text import shorten, suggest

__all__ = [
    "ConfigEditor",
    "Draft",
    "Import",
    "Needed",
    "Plan",
    "Reach",
    "Source",
    "check_hosts",
    "folders_in_arguments",
    "is_worth_offering",
    "names_a_command",
    "shown_target",
]


def shown_target(settings: ServerSettings) -> str:
    """An imported server's command or address, with only what is known to be harmless."""
    return target(masked(settings))


class Draft(Struct, frozen=True):
    """Entries that have yet to be written. `for_consent` shows those of the registry, which a stranger wrote."""

    servers: Servers
    variables: Variables | None
    for_consent: str | None = None

    @property
    def notes(self) -> list[str]:
        """What the user has to export."""
        if self.variables is None:
            return []
        return self.variables.notes(*self.servers)


class Import(Struct, frozen=True):
    plans: list[Plan]

    @property
    def servers(self) -> Servers:
        return {name: settings for step in self.plans for name, settings in step.servers.items()}

    def preview(self) -> tuple[str, bool]:
        """The TOML without secrets, and whether anything in it is masked."""
        shown = {name: masked(settings) for name, settings in self.servers.items()}
        return as_toml(shown), shown != self.servers


class ConfigEditor:
    def __init__(self, core: Core, *, project: bool) -> None:
        self._core = core
        self._emit = core.notices.emit
        self._is_shared = project  # a project's file is often committed
        self._file = Editor(core.options.config, core.store.memory, project=project)

    @property
    def path(self) -> Path:
        return self._file.path

    def draft(self, words: list[str], env: Mapping[str, str] = {}, headers: Mapping[str, str] = {}) -> Draft:
        """`words` are those of `mcphost add`: a name and a command, a name and a URL, or a README's JSON."""
        variables = self._variables(env, headers)
        servers = adding.from_words(words, self._emit, portable=self._is_shared)
        servers = adding.completed(servers, dict(env), dict(headers))
        if variables:
            servers = variables.share(servers)
        self._require_free_names(servers)
        return Draft(servers, variables)

    async def draft_from_registry(
        self,
        wanted: str,
        name: str | None = None,
        env: Mapping[str, str] = {},
        headers: Mapping[str, str] = {},
        ask_for: AskFor | None = None,
    ) -> Draft:
        """`wanted` is NAME or NAME@VERSION. `env` also gives the values that the entry requires."""
        from mcphost.setup import registry

        variables = self._variables(env, headers)
        entry = await registry.fetch(self._core.host.config.registry_url, wanted)
        self._emit(Notice(f"{entry.name} {entry.version}: {shorten(entry.about, 400)}"))
        name = name or entry.name.rpartition("/")[2]
        own_env, own_headers = dict(env), dict(headers)
        settings = await adding.from_registry(entry, name, own_env, variables, ask_for)
        if variables:
            own_env, own_headers = variables.refer_to_tables(name, own_env, own_headers)
        servers = adding.completed({name: settings}, own_env, own_headers)
        self._require_free_names(servers)
        return Draft(servers, variables, adding.for_consent(servers, [*own_env.values(), *own_headers.values()]))

    def sandboxed(self, draft: Draft, name: str, reach: Reach) -> Draft:
        """The draft with that server in a sandbox."""
        settings = with_sandbox(name, draft.servers[name], reach, portable=self._is_shared)
        return structs.replace(draft, servers=draft.servers | {name: settings})

    async def try_out(self, draft: Draft) -> list[ServerStatus]:
        """Run or reach each server once."""
        config = Config()
        if any(settings.sandbox for settings in draft.servers.values()):
            config = self._core.read_config()  # for the places that its rules deny
        with ExitStack() as stack:
            if draft.variables:
                stack.callback(_remove_added_variables, dict(os.environ))
                draft.variables.export()
            return await adding.try_out(draft.servers, self.path, config, self._core.store.memory, self._emit)

    def plan_import(self, file: str | Path | None = None) -> Import:
        """From one file, or else from each other host's config in the home folder."""
        sources = find_sources(in_folder=False)
        if file:
            sources = [Source("File", Path(os.path.expanduser(file)).absolute())]
        return Import(plan(sources, self._file.servers(), named=bool(file), shared=self._is_shared))

    def sources(self) -> tuple[list[Source], list[Source]]:
        """Other hosts' configs: the user's own, and those in this folder, which a stranger may have written."""
        own = find_sources(in_folder=False)
        return own, [source for source in find_sources(in_folder=True) if source not in own]

    async def add(self, entries: Draft | Import) -> None:
        await self._file.add(entries.servers)

    async def remove(self, name: str) -> None:
        is_declared_here = name in self._file.servers()  # and not only switched
        await self._file.remove(name)
        if is_declared_here:
            await ask_keepers("stop", name)

    async def switch(self, name: str, *, on: bool) -> None:
        """Write `disabled`. In a project's file, the server may be one of the user's."""
        if name not in self._file.servers():
            self._require_switchable(name)
        await self._file.switch(name, on=on)
        if not on and not self._is_shared:
            await ask_keepers("stop", name)

    def edit_by_hand(self, run_editor: Callable[[Path], None]) -> None:
        """Have a person edit the file, and check it. Raises ConfigError, and leaves the file as they saved it."""
        self._file.edit_by_hand(run_editor)
        self._core.read_config()

    async def set_model(self, name: str) -> None:
        await self._file.set_model(name)

    def _require_switchable(self, name: str) -> None:
        known = self._core.read_config().servers
        if name not in known:
            raise UsageError(f"There is no server '{name}'. {suggest(name, known)}")
        if not self._is_shared:
            raise UsageError(f"'{name}' is declared in {known[name].source}, not in {self.path}. Add --project.")

    def _variables(self, env: Mapping[str, str], headers: Mapping[str, str]) -> Variables | None:
        existing = self._file.servers()  # a file that does not parse raises here, before anything runs
        if not self._is_shared:
            return None
        return Variables(existing, dict(env), dict(headers))

    def _require_free_names(self, servers: Servers) -> None:
        taken = servers.keys() & self._file.servers().keys()
        if taken:
            raise self._file.taken(min(taken))


def _remove_added_variables(before: dict[str, str]) -> None:
    for name in os.environ.keys() - before.keys():
        del os.environ[name]

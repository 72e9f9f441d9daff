"""Getting set up: adding and importing servers, trusting a project's file, choosing a model, and checking it all."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from mcphost.api.core import Core
from mcphost.config.file import ConfigFile
from mcphost.config.layers import project_config
from mcphost.data import Json
from mcphost.errors import McphostError, UsageError
from mcphost.threads import preload

if TYPE_CHECKING:
    from mcphost.agent.instructions import Instructions, InstructionsFile
    from mcphost.api.editing import ConfigEditor
    from mcphost.models.discover import Download, Offer
    from mcphost.models.pulling import PullProgress
    from mcphost.setup.doctor import Check
    from mcphost.setup.registry import Entry

__all__ = ["Check", "Download", "Entry", "InstructionsFile", "Offer", "ProjectFile", "PullProgress", "Setup"]


class ProjectFile(Struct, frozen=True):
    path: Path
    text: str


class Setup:
    """`editor`, `config_schema` and the methods of trust work also where the config has an error."""

    def __init__(self, core: Core) -> None:
        self._core = core

    def editor(self, *, project: bool = False) -> "ConfigEditor":
        """For the project's file, or else the one that the options name, or else the user's."""
        from mcphost.api.editing import ConfigEditor

        return ConfigEditor(self._core, project=project)

    def in_effect(self) -> Json:
        """The files in use, and the settings that come of them, without secrets. Nothing is started."""
        from mcphost.setup.in_effect import describe

        return describe(self._core.host.config)

    def is_enabled(self, server: str) -> bool:
        """By the config's files as they are now."""
        entry = self._core.read_config().servers.get(server)
        return entry is not None and not entry.settings.disabled

    def config_schema(self) -> Json:
        from mcphost.config.schema import config_schema

        return config_schema()

    def project_file(self) -> ProjectFile:
        path = project_config()
        if not path.is_file():
            raise UsageError(f"There is no {path} to trust. `mcphost add --project` makes one.")
        return ProjectFile(path, ConfigFile(path).text)

    def untrusted_file(self) -> ProjectFile | None:
        """The project's file, if it would be in use but for the lack of trust."""
        if self._core.read_config().untrusted:
            return self.project_file()
        return None

    def trust(self, file: ProjectFile) -> None:
        """Let this very text take effect, until the file changes."""
        self._core.store.memory.trust(file.path, file.text)

    def revoke_trust(self) -> Path:
        self._core.store.memory.trust(project_config(), None)
        return project_config()

    @property
    def instructions(self) -> "Instructions":
        """The working folder's AGENTS.md, and the user's answer about it."""
        from mcphost.agent.instructions import Instructions

        return Instructions(self._core.store.memory, self._core.notices.emit)

    def should_offer_import(self) -> bool:
        """Whether there is no config yet, and the user has not been asked about an import."""
        config = self._core.read_config()
        return not (config.files or config.servers or self._core.store.memory.get("offered", "import"))

    def note_import_offered(self) -> None:
        self._core.store.memory.set("offered", "import", "yes")

    async def search_registry(self, text: str, limit: int = 20) -> "list[Entry]":
        from mcphost.setup import registry

        return await registry.search(self._core.host.config.registry_url, text, limit)

    async def models(self) -> "list[Offer]":
        """Those of the local servers that run, and of the providers whose keys are set."""
        await preload("mcphost.models.discover")  # a person may be typing
        from mcphost.models.discover import discover

        return await discover(self._core.host.config.providers)

    async def pull_model(self, model: str, on_progress: "Callable[[PullProgress], None]") -> str:
        """Have Ollama download a model. Returns it as `PROVIDER/MODEL`, or raises UnavailableError."""
        from mcphost.models.providers import resolve_provider
        from mcphost.models.pulling import pull

        ollama = resolve_provider("ollama", self._core.host.config.providers)
        await pull(ollama, model, on_progress)
        return f"ollama/{model}"

    @property
    def configured_model(self) -> str | None:
        return self._core.host.config.model

    @property
    def last_picked_model(self) -> str | None:
        """What a picker may suggest. No script ever uses it."""
        return self._core.store.memory.get("model")

    def note_picked_model(self, name: str) -> None:
        """Raises UsageError if it names no known provider."""
        from mcphost.models.providers import split_model

        split_model(name, self._core.host.config.providers)
        self._core.store.memory.set("model", "", name)

    async def doctor(self) -> "list[Check]":
        """Every server is really started. No question is asked, so the check costs nothing."""
        from mcphost.setup.doctor import examine, failed_to_open

        try:
            agents = self._core.agents
        except McphostError as error:
            return [failed_to_open(error)]
        return await examine(agents, self._core.model, self._core.store)

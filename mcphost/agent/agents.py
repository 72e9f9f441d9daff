"""The agents of one client, one for each model that its chats have named."""

import asyncio

from mcphost.agent.agent import Agent, AgentOptions
from mcphost.calls.host import Host
from mcphost.config.settings import ProviderSettings
from mcphost.config.variables import expand
from mcphost.errors import ConfigError, UsageError
from mcphost.models.apis import open_real_backend
from mcphost.models.backend import Backend, OpenBackend
from mcphost.models.meter import Meter, MeteredBackend
from mcphost.models.model import Model
from mcphost.models.prices import Price
from mcphost.models.providers import Provider


class Agents:
    def __init__(
        self, host: Host, options: AgentOptions, meter: Meter, open_backend: OpenBackend | None = None
    ) -> None:
        self.host = host
        self.meter = meter
        self._options = options
        self._open_backend = open_backend or open_real_backend
        self._by_name: dict[str, Agent] = {}
        self._models: list[Model] = []
        self._metered: dict[str, MeteredBackend] = {}

    def get(self, name: str | None) -> Agent:
        """Nothing is contacted. Raises McphostError if the model cannot be used."""
        if not name:
            raise UsageError("No model is chosen. Name one as PROVIDER/MODEL; `mcphost models` lists them.")
        if name not in self._by_name:
            model = Model(
                _expanded(name), self.host.config.providers, self._open_metered, retries=self._options.retries
            )
            self._models.append(model)
            if model.label not in self._by_name:  # two names may stand for one model
                self._by_name[model.label] = Agent(self.host, model, self._options)
            self._by_name[name] = self._by_name[model.label]
        return self._by_name[name]

    async def price(self, model: Model) -> Price | None:
        await model.load()
        return await self._metered[model.label].price()

    def start_over(self, options: AgentOptions, meter: Meter) -> None:
        """The config or the profile has changed, so each model is set up anew at its next use."""
        self._options = options
        self.meter = meter
        self._by_name.clear()

    async def close(self) -> None:
        await asyncio.gather(*(model.close() for model in self._models))

    async def _open_metered(self, provider: Provider, model: str) -> Backend:
        settings = self.host.config.providers.get(provider.name, ProviderSettings())
        backend = MeteredBackend(await self._open_backend(provider, model), self.meter, provider, settings, model)
        try:
            await backend.require_a_price()
        except BaseException:
            await backend.close()
            raise
        self._metered[f"{provider.name}/{model}"] = backend
        return backend


def _expanded(name: str) -> str:
    try:
        return expand(name)
    except ConfigError as error:
        raise ConfigError(f"The model {name} cannot be used: {error}.") from None

"""Posting through the `openai` package. It is slow to import, so it loads while the connection is made."""

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import quote

import httpx2
import msgspec

from mcphost.data import Json
from mcphost.models.http import Poster, bearer
from mcphost.models.providers import BUILT_IN, Provider
from mcphost.threads import preload

if TYPE_CHECKING:
    import openai

_NEUTRAL_HEADERS = ("host", "accept", "accept-encoding", "connection", "content-length", "content-type", "user-agent")


class OpenAIPoster(Poster):
    def __init__(self, provider: Provider, model: str) -> None:
        super().__init__(provider, model, bearer(provider))
        self.http.event_hooks = {"request": [self._set_headers]}
        self._client = asyncio.create_task(self._new_client())

    async def connect_while_loading(self) -> None:
        """Spare the first request its TLS handshake. This never takes longer than the import."""
        if self._client.done():
            return
        connecting = asyncio.create_task(self._connect())
        try:
            await asyncio.shield(self._client)
        finally:
            connecting.cancel()

    async def close(self) -> None:
        self._client.cancel()
        await super().close()

    async def _new_client(self) -> "openai.AsyncOpenAI":
        await preload("openai")
        import openai

        key = self._provider.key or "none"
        return openai.AsyncOpenAI(api_key=key, base_url=self._provider.base_url, max_retries=0, http_client=self.http)

    async def _connect(self) -> None:
        """Any answer leaves a connection in the pool. The first real request will report any trouble."""
        with suppress(httpx2.HTTPError):
            await self.http.get(f"{self._provider.base_url}/models/{quote(self._model, safe='')}")

    async def _post(self, path: str, body: Json) -> httpx2.Response:
        client = await asyncio.shield(self._client)
        import openai

        try:
            # The typed methods cost more than the rest of a turn together, and their stream hides whether it ended.
            return await client.post(
                path,
                content=msgspec.json.encode(body),
                cast_to=httpx2.Response,
                stream=True,
                options={"headers": {"Content-Type": "application/json"}},
            )
        except openai.APIStatusError as error:
            raise self._refusal(error.response) from error
        except (openai.APIConnectionError, httpx2.RequestError) as error:
            raise self._unreachable(error) from error

    async def _set_headers(self, request: httpx2.Request) -> None:
        """`openai` adds headers from OPENAI_* variables whatever the address. They go to OpenAI alone."""
        if self._provider.base_url != BUILT_IN["openai"].base_url:
            for name in list(request.headers):
                if name.lower() not in _NEUTRAL_HEADERS:
                    del request.headers[name]
        request.headers.update(self._headers)

"""Posting through the `openai` package."""

import httpx2
import msgspec
import openai

from mcphost.data import Json
from mcphost.models.http import Poster, bearer
from mcphost.models.providers import BUILT_IN, Provider

_NEUTRAL_HEADERS = ("host", "accept", "accept-encoding", "connection", "content-length", "content-type", "user-agent")


class OpenAIPoster(Poster):
    def __init__(self, provider: Provider, model: str) -> None:
        super().__init__(provider, model, bearer(provider))
        self.http.event_hooks = {"request": [self._set_headers]}
        self._client = openai.AsyncOpenAI(
            api_key=provider.key or "none", base_url=provider.base_url, max_retries=0, http_client=self.http
        )

    async def _post(self, path: str, body: Json) -> httpx2.Response:
        try:
            # The typed methods cost more than the rest of a turn together, and their stream hides whether it ended.
            return await self._client.post(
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

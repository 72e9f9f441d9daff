"""One provider's HTTP endpoint, through the `openai` client."""

import json
from typing import Any

import httpx2
import msgspec
import openai

from mcphost import network
from mcphost.data import MAX_MESSAGE_BYTES, Json, without_surrogates
from mcphost.errors import ModelError
from mcphost.models.faults import UnreachableError, interpret
from mcphost.models.providers import BUILT_IN, Provider
from mcphost.models.wire import Reader, StreamError

_NEUTRAL_HEADERS = ("host", "accept", "accept-encoding", "connection", "content-length", "content-type", "user-agent")


class Endpoint:
    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        self.http = httpx2.AsyncClient(
            timeout=httpx2.Timeout(provider.timeout, connect=15),
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=1024, keepalive_expiry=4),
            event_hooks={"request": [self._set_headers]},
            **network.route(provider.base_url),
        )
        self._client = openai.AsyncOpenAI(
            api_key=provider.key or "none", base_url=provider.base_url, max_retries=0, http_client=self.http
        )

    async def stream(self, path: str, body: Json, reader: Reader) -> None:
        """Feed `reader` one whole reply. Raises McphostError."""
        provider, model = self._provider, body["model"]
        label = f"{provider.name}/{model}"
        try:
            # The typed methods cost more than the rest of a turn together, and their stream hides whether it ended.
            response = await self._client.post(
                path,
                content=msgspec.json.encode(body),
                cast_to=httpx2.Response,
                stream=True,
                options={"headers": {"Content-Type": "application/json"}},
            )
        except openai.APIStatusError as error:
            raise interpret(provider, model, error.status_code, error.body, error.response.headers) from error
        except openai.APIConnectionError as error:
            hint = "Check the network and any proxy." if provider.hosted else "Start it, or correct its `base_url`."
            reason = network.explain(error)
            raise UnreachableError(f"{label} cannot be reached at {provider.base_url}: {reason}. {hint}") from error
        try:
            await self._read(response, reader)
        except StreamError as error:
            raise interpret(provider, model, None, error.body, {}) from error
        except (httpx2.SSEError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise ModelError(
                f"{label} sent what is no stream of its API ({error}). Check `base_url` and `api`."
            ) from error
        except httpx2.RequestError as error:
            if not reader.finished:
                raise ModelError(f"The reply of {label} was cut short: {network.explain(error)}. Try again.") from error
        finally:
            await response.aclose()
        if not reader.finished:
            raise ModelError(f"The reply of {label} was cut short. Try again.")

    async def _read(self, response: httpx2.Response, reader: Reader) -> None:
        async for event in httpx2.EventSource(response, max_event_size=MAX_MESSAGE_BYTES):
            if response.num_bytes_downloaded > MAX_MESSAGE_BYTES:
                raise StreamError(f"the reply is over the limit of {MAX_MESSAGE_BYTES // 2**20} MB")
            if event.data.startswith("[DONE]"):
                reader.finished = reader.finished or self._provider.api == "chat"
            elif event.data.strip():
                reader.feed(_decode(event.data))

    async def _set_headers(self, request: httpx2.Request) -> None:
        """`openai` adds headers from OPENAI_* variables whatever the address. They go to OpenAI alone."""
        if self._provider.base_url != BUILT_IN["openai"].base_url:
            for name in [name for name in request.headers if name.lower() not in _NEUTRAL_HEADERS]:
                del request.headers[name]
        if self._provider.key:
            request.headers["Authorization"] = f"Bearer {self._provider.key}"
        request.headers.update(self._provider.headers)


def _decode(data: str) -> Any:
    try:
        return msgspec.json.decode(data)
    except msgspec.DecodeError:  # msgspec refuses half a surrogate pair
        return without_surrogates(json.loads(data))

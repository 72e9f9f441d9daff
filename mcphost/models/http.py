"""Posting JSON to a model's server, and reading the events that it answers with."""

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

import httpx2
import msgspec

from mcphost import network
from mcphost.answers import Usage
from mcphost.data import MAX_MESSAGE_BYTES, Json, without_surrogates
from mcphost.errors import McphostError, ModelError
from mcphost.models.faults import UnreachableError, interpret, interpret_ending
from mcphost.models.providers import Provider
from mcphost.models.wire import DONE, BadEndingError, Reader, StreamError
from mcphost.steps import Assistant

_WRONG_SHAPE = (ValueError, LookupError, TypeError, AttributeError)  # what reading unexpected JSON raises


def bearer(provider: Provider) -> dict[str, str]:
    """The usual way to send a key."""
    if not provider.key:
        return {}
    return {"Authorization": f"Bearer {provider.key}"}


class Poster:
    """Every request of `http` carries `headers`, and over them those of the provider's entry in the config."""

    def __init__(self, provider: Provider, model: str, headers: dict[str, str]) -> None:
        self._provider = provider
        self._model = model
        self._label = f"{provider.name}/{model}"
        self._headers = httpx2.Headers(headers)
        self._headers.update(provider.headers)
        self.http = httpx2.AsyncClient(
            headers=self._headers,
            timeout=httpx2.Timeout(provider.timeout, connect=15),
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=1024, keepalive_expiry=4),
            **network.route(provider.base_url),
        )

    async def ask(self, path: str, body: Json, reader: Reader) -> Assistant:
        """One whole reply, as `reader` gathers it. Raises the errors of `faults`."""
        response = await self._post(path, body)
        try:
            return await self._read(response, reader)
        except McphostError as error:
            if reader.usage != Usage():
                error.usage = reader.usage
            raise
        finally:
            await response.aclose()

    async def close(self) -> None:
        await self.http.aclose()

    async def _post(self, path: str, body: Json) -> httpx2.Response:
        """A successful response, whose body is still to be read."""
        request = self.http.build_request(
            "POST",
            self._provider.base_url + path,
            content=msgspec.json.encode(body),
            headers={"Content-Type": "application/json"},
        )
        try:
            response = await self.http.send(request, stream=True)
            if response.is_success:
                return response
            async with aclosing(response):
                await response.aread()
        except httpx2.RequestError as error:
            raise self._unreachable(error) from error
        raise self._refusal(response)

    async def _read(self, response: httpx2.Response, reader: Reader) -> Assistant:
        try:
            await self._feed(reader, response)
            return reader.reply()
        except StreamError as error:
            raise interpret(self._provider, self._model, None, error.body, response.headers) from error
        except BadEndingError as ending:
            raise interpret_ending(self._label, ending, response.headers) from ending
        except (httpx2.SSEError, *_WRONG_SHAPE) as error:
            message = f"{self._label} sent a reply that cannot be read ({error}). Check `base_url` and `api`."
            raise ModelError(message) from error

    async def _feed(self, reader: Reader, response: httpx2.Response) -> None:
        try:
            async with aclosing(events(response)) as stream:
                async for event in stream:
                    reader.feed(event)
        except httpx2.SSEError:
            raise
        except httpx2.RequestError as error:
            if not reader.finished:
                reason = network.explain(error)
                raise ModelError(f"The reply of {self._label} was cut short: {reason}. Try again.") from error
        if reader.finished:
            return
        if _is_one_document(response):
            raise ValueError("JSON that holds no reply")
        raise ModelError(f"The reply of {self._label} was cut short. Try again.")

    def _refusal(self, response: httpx2.Response) -> McphostError:
        try:
            body = _decode(response.text)
        except ValueError:
            body = response.text.strip()
        return interpret(self._provider, self._model, response.status_code, body, response.headers)

    def _unreachable(self, error: Exception) -> UnreachableError:
        hint = "Start it, or correct its `base_url`."
        if self._provider.hosted:
            hint = "Check the network and any proxy."
        reason = network.explain(error)
        return UnreachableError(f"{self._label} cannot be reached at {self._provider.base_url}: {reason}. {hint}")


async def events(response: httpx2.Response) -> AsyncGenerator[Json]:
    """The decoded events of a stream. A server that does not stream gives its whole reply as the only one."""
    if _is_one_document(response):
        yield await _whole_body(response)
        return
    async for event in httpx2.EventSource(response, max_event_size=MAX_MESSAGE_BYTES):
        _check_size(response)
        if event.data.startswith("[DONE]"):
            yield DONE
        elif event.data.strip():
            yield _decode(event.data)


def _is_one_document(response: httpx2.Response) -> bool:
    return response.headers.get("content-type", "").lower().startswith("application/json")


async def _whole_body(response: httpx2.Response) -> Any:
    chunks = []
    async for chunk in response.aiter_bytes():
        _check_size(response)
        chunks.append(chunk)
    return _decode(b"".join(chunks))


def _check_size(response: httpx2.Response) -> None:
    if response.num_bytes_downloaded > MAX_MESSAGE_BYTES:
        raise StreamError(f"the reply is over the limit of {MAX_MESSAGE_BYTES // 2**20} MB")


def _decode(data: str | bytes) -> Any:
    try:
        return msgspec.json.decode(data)
    except msgspec.DecodeError:  # msgspec refuses half a surrogate pair
        return without_surrogates(json.loads(data))

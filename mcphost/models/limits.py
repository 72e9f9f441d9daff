"""Asking a model server for its real window and abilities. Ollama and llama.cpp would fail without a word."""

import asyncio
from typing import Any
from urllib.parse import quote

import httpx2

from mcphost.data import Json
from mcphost.events import Emit, Waiting
from mcphost.models.backend import Limits
from mcphost.models.providers import GOOD_LOCAL_MODEL, Provider
from mcphost.models.wire import at


async def learn(http: httpx2.AsyncClient, provider: Provider, model: str, emit: Emit) -> Limits:
    if provider.hosted:
        return Limits()
    return await _Inquiry(http, provider, model, emit).limits()


class _Inquiry:
    def __init__(self, http: httpx2.AsyncClient, provider: Provider, model: str, emit: Emit) -> None:
        self._http = http
        self._provider = provider
        self._model = model
        self._emit = emit
        self._root = provider.base_url.removesuffix("/v1")

    async def limits(self) -> Limits:
        """A server is known by what it answers, since a config may give it any name."""
        props, running, in_studio, listed = await asyncio.gather(
            self._fetch(f"{self._root}/props"),
            self._fetch(f"{self._root}/api/ps"),
            self._lm_studio_entry(),
            self._fetch(f"{self._provider.base_url}/models"),
        )
        if "default_generation_settings" in props:
            return await self._llama_cpp(props)
        if "models" in running and "data" not in running:
            return await self._ollama(running)
        if "state" in in_studio:
            return await self._lm_studio(in_studio)
        return Limits(_window(self._entry(listed), "max_model_len"))  # vLLM

    async def _llama_cpp(self, props: Json) -> Limits:
        if not _window(props, "default_generation_settings", "n_ctx"):  # a router, which answers for one model
            props = await self._load(f"{self._root}/props?model={quote(self._model, safe='')}")
        fix = None
        if at(props, "chat_template_caps", "supports_tools") is False:
            fix = "Start llama-server with --jinja, and a model whose chat template takes tools."
        window = _window(props, "default_generation_settings", "n_ctx")
        return Limits(window, at(props, "modalities", "vision"), fix)

    async def _ollama(self, running: Json) -> Limits:
        shown = await self._fetch(f"{self._root}/api/show", {"model": self._model}, seconds=30)
        abilities = shown.get("capabilities")
        if not abilities:  # an older Ollama does not say
            return Limits(self._ollama_window(running), cuts_silently=True)
        if not self._ollama_window(running):
            await self._load(f"{self._root}/api/generate", {"model": self._model})
            running = await self._fetch(f"{self._root}/api/ps")
        fix = None
        if "tools" not in abilities:
            fix = f"Run `ollama pull {GOOD_LOCAL_MODEL}`, and use --model {self._provider.name}/{GOOD_LOCAL_MODEL}."
        return Limits(self._ollama_window(running), "vision" in abilities, fix, cuts_silently=True)

    def _ollama_window(self, running: Json) -> int | None:
        names = (self._model.lower(), f"{self._model.lower()}:latest")
        for entry in running.get("models") or ():
            if str(at(entry, "name")).lower() in names:
                return _window(entry, "context_length")
        return None

    async def _lm_studio(self, entry: Json) -> Limits:
        """Its `max_context_length` is what the model could take, not what it was loaded with."""
        if entry["state"] == "not-loaded":
            greeting = {"model": self._model, "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 1}
            await self._load(f"{self._root}/api/v0/chat/completions", greeting)
            entry = await self._lm_studio_entry()
        return Limits(_window(entry, "loaded_context_length"))

    async def _lm_studio_entry(self) -> Json:
        return self._entry(await self._fetch(f"{self._root}/api/v0/models"))

    def _entry(self, listed: Json) -> Json:
        for entry in listed.get("data") or ():
            if at(entry, "id") == self._model:
                return dict(entry)
        return {}

    async def _load(self, url: str, body: Json | None = None) -> Json:
        """A request that makes the server load the model. Only a loaded model has a window."""
        self._emit(Waiting(f"loading {self._model}"))
        return await self._fetch(url, body, self._provider.timeout)

    async def _fetch(self, url: str, body: Json | None = None, seconds: float = 3) -> Json:
        """Empty where the server has no such page."""
        method = "GET"
        if body:
            method = "POST"
        try:
            response = await self._http.request(method, url, json=body, timeout=seconds)
            data = response.raise_for_status().json()
        except (httpx2.HTTPError, ValueError):
            return {}
        if isinstance(data, dict):
            return data
        return {}


def _window(data: Any, *keys: str) -> int | None:
    value = at(data, *keys)
    if isinstance(value, int) and value > 0:
        return value
    return None

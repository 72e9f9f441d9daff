"""Asking a model server for its real window and abilities. Ollama and llama.cpp would fail without a word."""

import asyncio
from typing import Any

import httpx2

from mcphost.data import Json
from mcphost.events import Emit, Waiting
from mcphost.models.backend import Limits
from mcphost.models.providers import GOOD_LOCAL_MODEL, Provider


async def learn(http: httpx2.AsyncClient, provider: Provider, model: str, emit: Emit) -> Limits:
    """A server is known by what it answers, since a config may give it any name."""
    if provider.hosted:
        return Limits()
    root = provider.base_url.removesuffix("/v1")

    async def fetch(url: str, body: Json | None = None, seconds: float = 3) -> Json:
        try:
            response = await http.request("POST" if body else "GET", url, json=body, timeout=seconds)
            data = response.json() if response.is_success else {}
        except (httpx2.HTTPError, ValueError):
            return {}
        return data if isinstance(data, dict) else {}

    paths = (f"{root}/api/ps", f"{root}/props", f"{provider.base_url}/models")
    running, props, listed = await asyncio.gather(*map(fetch, paths))
    if "default_generation_settings" in props:
        takes_tools = _at(props, "chat_template_caps", "supports_tools") is not False
        fix = "Start llama-server with --jinja, and a model whose chat template takes tools."
        window = _at(props, "default_generation_settings", "n_ctx")
        return Limits(window or None, _at(props, "modalities", "vision"), None if takes_tools else fix)
    if "models" in running and "data" not in running:
        abilities = (await fetch(f"{root}/api/show", {"model": model}, 30)).get("capabilities")
        if abilities and not _loaded_window(running, model):  # only a loaded model has a window
            emit(Waiting(f"loading {model}"))
            await fetch(f"{root}/api/generate", {"model": model}, provider.timeout)
            running = await fetch(f"{root}/api/ps")
        fix = f"Run `ollama pull {GOOD_LOCAL_MODEL}`, and use --model {provider.name}/{GOOD_LOCAL_MODEL}."
        return Limits(
            _loaded_window(running, model),
            abilities and "vision" in abilities,
            fix if abilities and "tools" not in abilities else None,
            cuts_silently=True,
        )
    entry = next((entry for entry in listed.get("data") or () if _at(entry, "id") == model), None)
    return Limits(_at(entry, "max_model_len"))  # vLLM


def _loaded_window(running: Json, model: str) -> int | None:
    names = (model.lower(), f"{model.lower()}:latest")
    found = [entry for entry in running.get("models") or () if str(_at(entry, "name")).lower() in names]
    return _at(found[0], "context_length") or None if found else None


def _at(data: Any, *keys: str) -> Any:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data

"""Which models are at hand: local servers that run, and providers whose keys are set."""

import asyncio

import httpx
from msgspec import Struct

from mcphost import network
from mcphost.config.settings import ProviderSettings
from mcphost.errors import McphostError, UnavailableError
from mcphost.models.messages.headers import messages_headers
from mcphost.models.providers import BUILT_IN, GOOD_LOCAL_MODEL, Provider, resolve_provider, with_secrets

_NOT_FOR_CHAT = ("embed", "whisper", "tts", "dall-e", "moderation", "transcribe", "rerank", "realtime", "gpt-image")
_LARGEST_PAGE = 1000  # of Anthropic's list, which gives 20 models unless it is asked for more
_GOOD_LOCAL_MODEL_SIZE = 5_200_000_000  # Ollama cannot tell a size before it begins the download


class Download(Struct, frozen=True):
    """A model that Ollama could fetch, by Ollama's name for it, and about how many bytes that takes."""

    model: str
    size: int


class Offer(Struct):
    """One provider's models, as `PROVIDER/MODEL`. `note` says what is wrong, or what to do next."""

    provider: str
    local: bool
    models: list[str] = []
    note: str | None = None
    download: Download | None = None


async def discover(configured: dict[str, ProviderSettings]) -> list[Offer]:
    """Local ones first. A provider is sent its own key, and nothing else."""
    found = await asyncio.gather(*(_offer(name, configured) for name in BUILT_IN | configured))
    return sorted(filter(None, found), key=lambda offer: not offer.local)


async def list_models(provider: Provider) -> list[str]:
    """Raises UnavailableError."""
    provider = await with_secrets(provider)
    query = {}
    if _lists_as_anthropic_does(provider):
        query["limit"] = _LARGEST_PAGE
    try:
        async with client_for(provider) as client:
            response = await client.get(f"{provider.base_url}/models", params=query)
        listed = response.raise_for_status().json()["data"]
        return sorted(str(entry["id"]).removeprefix("models/") for entry in listed or ())
    except httpx.HTTPStatusError as error:
        status = error.response.status_code
        reason = f"HTTP {status}. Check its `base_url`"
        if status in (401, 403):
            reason = f"HTTP {status}. Check its key"
    except httpx.HTTPError as error:
        reason = f"{network.explain(error)}. Check that it runs, and its `base_url`"
    except (ValueError, LookupError, TypeError):
        reason = "the answer did not come from a model server. Check its `base_url`"
    raise UnavailableError(f"{provider.name} did not list its models at {provider.base_url}: {reason}.")


async def _offer(name: str, configured: dict[str, ProviderSettings]) -> Offer | None:
    provider = None
    try:
        provider = resolve_provider(name, configured)
        if provider.pending.commands:  # nobody should have to unlock a password manager for a mere list
            note = f"{name} is not listed, since it takes a secret from a command. Name a model as {name}/MODEL."
            return Offer(name, False, note=note)
        listed = await list_models(provider)
    except McphostError as error:
        if name in configured or (provider and provider.hosted):
            return Offer(name, False, note=str(error))
        return None  # a key that is not set, or a port on which nothing runs, is not worth a word
    names = list(filter(_is_for_chat, listed))
    offer = Offer(name, network.is_loopback(provider.base_url))
    if name == "ollama":
        names = await _those_that_take_tools(provider, names)
        if not names:
            offer.note = f"Ollama has no model that takes tools. Run `ollama pull {GOOD_LOCAL_MODEL}`."
            offer.download = Download(GOOD_LOCAL_MODEL, _GOOD_LOCAL_MODEL_SIZE)
    offer.models = [f"{name}/{model}" for model in names]
    return offer


def _is_for_chat(model: str) -> bool:
    return not any(word in model for word in _NOT_FOR_CHAT)


def client_for(provider: Provider) -> httpx.AsyncClient:
    seconds = 8
    if network.is_loopback(provider.base_url):
        seconds = 2
    headers = httpx.Headers(_usual_headers(provider))
    headers.update(provider.headers)
    return httpx.AsyncClient(headers=headers, timeout=seconds, **network.route(provider.base_url))


def _lists_as_anthropic_does(provider: Provider) -> bool:
    """Anthropic's list of models belongs to its own API, even where its chat API is used."""
    return provider.api == "messages" or provider.name == "anthropic"


def _usual_headers(provider: Provider) -> dict[str, str]:
    if _lists_as_anthropic_does(provider):
        return messages_headers(provider)
    if not provider.key:
        return {}
    return {"Authorization": f"Bearer {provider.key}"}


async def _those_that_take_tools(provider: Provider, models: list[str]) -> list[str]:
    async with client_for(provider) as client:
        able = await asyncio.gather(*(_takes_tools(client, provider, model) for model in models))
    return [model for model, takes_tools in zip(models, able, strict=True) if takes_tools]


async def _takes_tools(client: httpx.AsyncClient, provider: Provider, model: str) -> bool:
    try:
        shown = await client.post(f"{provider.base_url.removesuffix('/v1')}/api/show", json={"model": model})
        return "tools" in shown.json()["capabilities"]
    except (httpx.HTTPError, ValueError, KeyError, TypeError):
        return True  # an older Ollama does not say

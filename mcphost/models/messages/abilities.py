"""What Anthropic says that one of its models can do."""

import asyncio
from urllib.parse import quote

import httpx2
import msgspec
from msgspec import Struct

_PATIENCE = 3  # seconds, after which the question goes ahead on guesses


class Capability(Struct, frozen=True):
    supported: bool | None = None


class Capabilities(Struct, frozen=True):
    image_input: Capability = Capability()
    pdf_input: Capability = Capability()
    structured_outputs: Capability = Capability()


class Abilities(Struct, frozen=True):
    """The fields of the API's `ModelInfo` that matter here. Each is None where it did not say."""

    max_input_tokens: int | None = None
    max_tokens: int | None = None
    capabilities: Capabilities | None = None


async def look_up(http: httpx2.AsyncClient, base_url: str, model: str) -> Abilities:
    """Never fails. Whatever is wrong with the key, the name or the network, the question itself will report."""
    try:
        async with asyncio.timeout(_PATIENCE):
            response = await http.get(f"{base_url}/models/{quote(model, safe='')}")
        return msgspec.json.decode(response.raise_for_status().content, type=Abilities)
    except (TimeoutError, httpx2.HTTPError, msgspec.DecodeError):
        return Abilities()

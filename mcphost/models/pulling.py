"""Having Ollama download a model."""

from collections.abc import Callable

import httpx
import msgspec
from msgspec import Struct

from mcphost import network
from mcphost.errors import UnavailableError
from mcphost.models.discover import client_for
from mcphost.models.providers import Provider, with_secrets
from mcphost.text import shorten

_DISK_IS_FULL = ("no space left on device", "disk quota exceeded", "not enough space on the disk")


class PullProgress(Struct, frozen=True):
    """`done` and `total` are bytes, over the model's files that Ollama has begun. `status` is in Ollama's words."""

    status: str
    done: int
    total: int


class _Line(Struct, frozen=True):
    """One line of the reply. `completed` is left out until some of the file has arrived."""

    status: str = ""
    digest: str = ""
    total: int = 0
    completed: int = 0
    error: str = ""


async def pull(provider: Provider, model: str, report: Callable[[PullProgress], None]) -> None:
    """Raises UnavailableError. Cancelling it closes the connection, at which Ollama stops the download."""
    provider = await with_secrets(provider)
    url = f"{provider.base_url.removesuffix('/v1')}/api/pull"
    # Ollama is silent for as long as it takes to verify a file of several GB.
    timeout = httpx.Timeout(10, read=provider.timeout)
    try:
        async with (
            client_for(provider) as client,
            client.stream("POST", url, json={"model": model}, timeout=timeout) as response,
        ):
            await _follow(response, model, report)
    except httpx.HTTPError as error:
        raise _failure(model, f"the connection to it failed ({network.explain(error)})") from error
    except msgspec.DecodeError as error:
        raise _failure(model, f"its reply could not be read (HTTP {response.status_code})") from error


async def _follow(response: httpx.Response, model: str, report: Callable[[PullProgress], None]) -> None:
    """An error is a line like any other, both under an HTTP error and in the middle of a 200."""
    files: dict[str, _Line] = {}
    async for text in response.aiter_lines():
        line = msgspec.json.decode(text, type=_Line)
        if line.error:
            raise _failure(model, line.error)
        if line.status == "success":
            return
        if line.digest:
            files[line.digest] = line
        done = sum(file.completed for file in files.values())
        total = sum(file.total for file in files.values())
        report(PullProgress(line.status, done, total))
    raise _failure(model, f"its reply ended before the download did (HTTP {response.status_code})")


def _failure(model: str, cause: str) -> UnavailableError:
    if any(words in cause.lower() for words in _DISK_IS_FULL):
        return UnavailableError(
            f"Ollama could not download {model}, because its disk is full."
            f" Free some space, or set OLLAMA_MODELS to a folder on another disk. Then run `ollama pull {model}`."
        )
    cause = shorten(cause, 300).rstrip(".")
    return UnavailableError(f"Ollama could not download {model}: {cause}. To try again, run `ollama pull {model}`.")

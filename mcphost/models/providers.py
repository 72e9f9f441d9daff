"""Every provider as one row of data: where it is, and how it departs from OpenAI's API."""

import os
from typing import Any, Literal

from msgspec import Struct, structs

from mcphost import secrets
from mcphost.config.pending import Pending, expand_headers
from mcphost.config.settings import ProviderSettings, SecretCommand
from mcphost.config.variables import expand, expand_to_parts, expand_url
from mcphost.data import Json
from mcphost.errors import ConfigError, UnavailableError, UsageError
from mcphost.text import suggest

GOOD_LOCAL_MODEL = "qwen3"
FIVE_MINUTE_MARK = {"type": "ephemeral"}
_COMMAND_SECONDS = 60


class Provider(Struct, frozen=True):
    base_url: str
    key_variable: str | None = None
    api: Literal["chat", "responses", "messages"] = "chat"
    hosted: bool = True  # a hosted provider needs its key; any other server is asked what it can do
    assumed_window: int = 128_000  # until the config, the server or an overflow error says otherwise
    max_tools: int = 128
    vision: bool | None = None  # None: send images until they are refused
    pdf_apis: tuple[str, ...] = ()  # those that take a PDF. Another may drop it without a word

    reports_usage_on_request: bool = True  # takes `stream_options`
    takes_reasoning_back: bool = True
    demands_reasoning: bool = False  # `reasoning_content` must be on every message with calls, even if empty
    stand_in_signature: str | None = None  # for calls that another model made
    call_id: str = r".{1,40}"
    user_may_follow_tool: bool = True
    plain_schemas: bool = False  # only the OpenAPI subset of JSON Schema
    max_tokens_field: str = "max_tokens"
    encrypts_reasoning_on_request: bool = False  # it returns none unless `include` asks
    cache_marks_for: str | None = None  # models with this in their name cache nothing unless it is marked
    cost_is_in_dollars: bool = False  # a gateway's `usage.cost` may be in any unit
    # Most hold to a schema with a grammar, which would forbid calls.
    structured_output: Literal["never", "without tools", "with tools"] = "without tools"

    name: str = ""
    key: str | None = None
    context_window: int | None = None
    pdf: bool | None = None  # the user's word, which wins over `pdf_apis`
    timeout: float = 600
    headers: dict[str, str] = {}
    request: Json = {}
    pending: Pending = Pending()  # what `with_secrets` has yet to fill in

    @property
    def cache_mark(self) -> Any:
        """What Claude's cache marks hold. The user's `cache_control` says how long they last."""
        return self.request.get("cache_control", FIVE_MINUTE_MARK)

    def needs_cache_marks(self, model: str) -> bool:
        return self.cache_marks_for is not None and self.cache_marks_for in model.lower()


BUILT_IN = {
    "ollama": Provider("http://localhost:11434/v1", hosted=False),
    "llamacpp": Provider("http://127.0.0.1:8080/v1", "LLAMA_API_KEY", hosted=False),
    "vllm": Provider("http://localhost:8000/v1", "VLLM_API_KEY", hosted=False),
    "lmstudio": Provider("http://localhost:1234/v1", "LM_API_TOKEN", hosted=False),
    "openai": Provider(
        "https://api.openai.com/v1",
        "OPENAI_API_KEY",
        api="responses",
        pdf_apis=("responses", "chat"),
        max_tokens_field="max_completion_tokens",
        structured_output="with tools",
    ),
    "azure": Provider(
        "${AZURE_OPENAI_ENDPOINT}/openai/v1",
        "AZURE_OPENAI_API_KEY",
        api="responses",
        pdf_apis=("responses",),
        max_tokens_field="max_completion_tokens",
        structured_output="with tools",
    ),
    "anthropic": Provider(
        "https://api.anthropic.com/v1",
        "ANTHROPIC_API_KEY",
        api="messages",
        assumed_window=200_000,
        pdf_apis=("messages",),
    ),
    "gemini": Provider(
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "GEMINI_API_KEY",
        assumed_window=1_000_000,
        takes_reasoning_back=False,
        stand_in_signature="skip_thought_signature_validator",
        plain_schemas=True,
    ),
    "openrouter": Provider(
        "https://openrouter.ai/api/v1",
        "OPENROUTER_API_KEY",
        pdf_apis=("chat",),
        cache_marks_for="anthropic/",
        cost_is_in_dollars=True,
    ),
    "deepseek": Provider(
        "https://api.deepseek.com",
        "DEEPSEEK_API_KEY",
        vision=False,
        demands_reasoning=True,
        structured_output="never",
    ),
    "mistral": Provider(
        "https://api.mistral.ai/v1",
        "MISTRAL_API_KEY",
        reports_usage_on_request=False,
        takes_reasoning_back=False,
        call_id=r"[A-Za-z0-9]{9}",
        user_may_follow_tool=False,
    ),
    "groq": Provider("https://api.groq.com/openai/v1", "GROQ_API_KEY", takes_reasoning_back=False),
    "xai": Provider(
        "https://api.x.ai/v1",
        "XAI_API_KEY",
        api="responses",
        max_tools=200,
        encrypts_reasoning_on_request=True,
        structured_output="with tools",
    ),
}


def split_model(model: str, configured: dict[str, ProviderSettings]) -> tuple[str, str]:
    provider, _, name = model.partition("/")
    if not name:
        raise UsageError(f"A model is PROVIDER/MODEL, like ollama/{provider or 'qwen3'}. `mcphost models` lists them.")
    if provider not in configured:
        provider = provider.lower().replace("llama.cpp", "llamacpp")
    if provider not in BUILT_IN | configured:
        raise UsageError(f"There is no provider '{provider}'. {suggest(provider, BUILT_IN | configured)}")
    return provider, name


def resolve_provider(name: str, configured: dict[str, ProviderSettings]) -> Provider:
    """`with_secrets` then makes it ready to use. Raises UnavailableError if a key or variable is missing."""
    settings = configured.get(name, ProviderSettings())
    known = BUILT_IN.get(name)
    if not (known or settings.base_url):
        raise ConfigError(f"[providers.{name}] needs a `base_url`, like http://localhost:8080/v1.")
    known = known or Provider("", hosted=False)
    try:
        base_url = expand_url(settings.base_url or _usual_address(name)).rstrip("/")
        headers, pending = expand_headers(settings.headers)
        if isinstance(settings.api_key, SecretCommand):
            pending = structs.replace(pending, values={"api_key": expand_to_parts(settings.api_key)})
            known = structs.replace(known, key_variable=None)
            key = ""
        else:
            key = _key(expand(settings.api_key or ""), settings, known, base_url)
    except ConfigError as error:
        raise UnavailableError(f"Provider '{name}' cannot be used: {error}.") from error
    secrets.remember(key)
    vision = settings.vision
    if vision is None:
        vision = known.vision
    return structs.replace(
        known,
        name=name,
        base_url=base_url,
        key=key or None,
        api=settings.api or known.api,
        max_tools=settings.max_tools or known.max_tools,
        vision=vision,
        pdf=settings.pdf,
        context_window=settings.context_window,
        timeout=settings.timeout,
        headers=headers,
        request=settings.request,
        pending=pending,
    )


async def with_secrets(provider: Provider) -> Provider:
    """Runs the commands that its key and headers come from. Raises UnavailableError."""
    if not provider.pending.commands:
        return provider
    from mcphost.config.fetching import Fetcher

    fetcher = Fetcher(provider.pending, os.curdir, min(provider.timeout, _COMMAND_SECONDS))
    try:
        values = await fetcher.values()
        key = _checked_key(values.get("api_key") or provider.key or "")
        headers = await fetcher.headers(provider.headers)
    except ConfigError as error:
        fetcher.forget()
        raise UnavailableError(f"Provider '{provider.name}' cannot be used: {error}.") from error
    return structs.replace(provider, key=key or None, headers=headers, pending=Pending())


def _key(key: str, settings: ProviderSettings, known: Provider, base_url: str) -> str:
    """Empty where none is needed. Raises ConfigError."""
    is_the_usual_address = not settings.base_url or base_url == known.base_url
    if not key and known.key_variable and is_the_usual_address:  # a built-in key goes nowhere else
        key = os.environ.get(known.key_variable, "")
        if known.hosted and not key:
            raise ConfigError(f"{known.key_variable} is not set. Export your key in it")
    return _checked_key(key)


def _checked_key(key: str) -> str:
    key = key.strip()
    if "\n" in key:
        raise ConfigError("its key has more than one line. Give only the key")
    if not (key.isascii() and key.isprintable()):
        raise ConfigError("its key has a character that HTTP forbids. Copy the key again")
    return key


def _usual_address(name: str) -> str:
    ollama_host = os.environ.get("OLLAMA_HOST", "").rstrip("/")
    if name == "ollama" and ollama_host:
        return f"{_ollama_url(ollama_host)}/v1"
    azure_endpoint = os.environ.get("AZURE_OPENAI_ENDPOINT", "").rstrip("/")
    if name == "azure" and azure_endpoint:
        return f"{azure_endpoint.removesuffix('/openai/v1')}/openai/v1"
    return BUILT_IN[name].base_url


def _ollama_url(host: str) -> str:
    """As Ollama's own client reads it: a bare host gets http and the usual port."""
    if "://" in host:
        return host
    if host.rpartition(":")[2].isdigit():
        return f"http://{host}"
    return f"http://{host}:11434"

"""The settings, as they are written in a file. Variables are expanded only when a server or provider is used."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import Meta, Struct, field

if TYPE_CHECKING:
    from mcphost.config.file import ConfigFile

Seconds = Annotated[float, Meta(gt=0, le=10**9)]
Count = Annotated[int, Meta(gt=0)]
Rate = Annotated[float, Meta(ge=0, le=10**6)]
Scalar = str | int | float | bool
Words = Annotated[list[str], Meta(min_length=1)]


class SecretCommand(Struct, frozen=True):
    """A program and its arguments. What it prints is the value."""

    command: Words


Value = str | SecretCommand
# Only the key `command` may hold a list: a program that prints a JSON object of further headers.
HeaderValue = Value | Words
Env = Mapping[str, Value]
Headers = Mapping[str, HeaderValue]


class OAuthSettings(Struct, frozen=True, omit_defaults=True):
    client_id: str | None = None
    client_secret: str | None = None
    private_key: str | None = None
    signing_algorithm: str = "RS256"
    issuer: str | None = None
    scopes: list[str] | None = None
    grant: Literal["authorization_code", "client_credentials"] = "authorization_code"
    redirect_uri: str | None = None
    client_metadata_url: str | None = None


class SandboxSettings(Struct, frozen=True, omit_defaults=True):
    """What a server may reach beyond the system and its own program. `network` is all, nothing, or these hosts."""

    read: list[str] = []
    write: list[str] = []
    network: bool | list[str] = False


class Confinement(Struct, frozen=True):
    """A sandbox with its paths resolved, and what it must hide besides mcphost's own folders."""

    reach: SandboxSettings
    owner: str  # tells its private folders from those of another server of the same name
    config_files: list[str]
    denied_places: list[str]
    env_file: str | None  # its own
    env_files: list[str]  # those of all entries
    read_only_files: list[str]
    written_by_others: list[str]


class ServerSettings(Struct, frozen=True, omit_defaults=True):
    type: Literal["stdio", "http", "sse"] | None = None
    command: str | None = None
    args: list[str] = []
    env: Env = {}
    env_file: str | None = None
    pass_env: list[str] = []
    cwd: str | None = None
    url: str | None = None
    headers: Headers = {}
    oauth: OAuthSettings | None = None
    disabled: bool = False
    optional: bool = False
    eager: bool = False
    include_tools: list[str] | None = None
    exclude_tools: list[str] = []
    roots: list[str] = []
    max_concurrency: Count | None = None
    startup_timeout: Seconds = 60
    timeout: Seconds = 300
    keep_alive: Annotated[float, Meta(ge=0, le=10**9)] | None = None  # None joins a keeper that runs; 0 never does
    sandbox: bool | SandboxSettings = False  # an empty table is a sandbox too, and counts as true


class SwitchSettings(Struct, frozen=True, omit_defaults=True):
    """What a project's file may say about one of the user's servers, without repeating its entry."""

    disabled: bool | None = None
    include_tools: list[str] | None = None
    exclude_tools: list[str] = []


class PriceSettings(Struct, frozen=True, omit_defaults=True):
    """US dollars a million tokens. Without a rate of their own, cache reads and writes cost as other input does."""

    input: Rate
    output: Rate
    cached: Rate | None = None
    cache_write: Rate | None = None


class ProviderSettings(Struct, frozen=True, omit_defaults=True):
    base_url: str | None = None
    api_key: Value | None = None
    api: Literal["chat", "responses", "messages"] | None = None
    context_window: Annotated[int, Meta(ge=1000)] | None = None
    max_tools: Annotated[int, Meta(ge=3)] | None = None
    vision: bool | None = None
    pdf: bool | None = None
    timeout: Seconds = 600
    headers: Headers = {}
    request: dict[str, Any] = {}
    prices: dict[str, PriceSettings] = {}  # by the model's name


class RuleSettings(Struct, frozen=True):
    tool: str
    args: dict[str, Scalar | list[Scalar]] = {}


class ApprovalSettings(Struct, frozen=True):
    allow: list[str | RuleSettings] = []
    ask: list[str | RuleSettings] = []
    deny: list[str | RuleSettings] = []


class ProfileSettings(Struct, frozen=True, omit_defaults=True):
    """A key fills the field of its name in `Options`, or takes the place of the config's (see `config/profiles`)."""

    model: str | None = None
    servers: list[str] | None = None
    system: str | None = None
    template: str | None = None
    schema: str | None = None
    allow: list[str | RuleSettings] = []
    ask: list[str | RuleSettings] = []
    deny: list[str | RuleSettings] = []
    max_cost: Annotated[float, Meta(gt=0, le=10**9)] | None = None
    max_steps: Count | None = None
    tool_search: Literal["auto", "on", "off"] | None = None
    code_mode: Literal["auto", "on", "off"] | None = None


class FileSettings(Struct, frozen=True):
    """One config file."""

    model: str | None = None
    system: str | None = None
    max_steps: Count | None = None
    tool_search: Literal["auto", "on", "off"] | None = None
    code_mode: Literal["auto", "on", "off"] | None = None
    registry_url: str | None = None
    servers: dict[str, ServerSettings] = field(default={}, name="mcpServers")
    providers: dict[str, ProviderSettings] = {}
    approval: ApprovalSettings = ApprovalSettings()
    profiles: dict[str, ProfileSettings] = {}


class Rule(Struct, frozen=True):
    """A rule with its variables expanded. Where `servers` is set, it covers only those."""

    action: Literal["deny", "ask", "allow"]
    server: str
    tool: str
    args: dict[str, list[Scalar]]
    text: str
    origin: str
    servers: frozenset[str] | None = None

    def __str__(self) -> str:
        return f"{self.action} {self.text} ({self.origin})"


class ServerEntry(Struct, frozen=True):
    """A server's settings and the file that declares it, which is None for the demo's."""

    name: str
    settings: ServerSettings
    source: Path | None = None
    narrowed_to: list[str] | None = None  # a project's globs, which a tool must match as well as `include_tools`
    # What its sandbox must guard, if it has one:
    denied_places: list[str] = []
    config_files: list[str] = []
    env_files: list[str] = []
    read_only_files: list[str] = []
    written_by_others: list[str] = []  # where other sandboxes may leave links


class ProfileEntry(Struct, frozen=True):
    """What one file says under a profile's name."""

    settings: ProfileSettings
    source: Path
    only_restricts: bool = False  # whether only its `deny` and `ask` rules count
    allows_only: frozenset[str] | None = None  # the servers that its `allow` rules cover


class Config(Struct, frozen=True):
    """All files in use, laid over one another."""

    servers: dict[str, ServerEntry] = {}
    providers: dict[str, ProviderSettings] = {}
    rules: list[Rule] = []
    profiles: dict[str, list[ProfileEntry]] = {}  # the user's entry first
    model: str | None = None
    system: str | None = None
    max_steps: int = 50
    tool_search: str = "auto"
    code_mode: str = "auto"
    registry_url: str = "https://registry.modelcontextprotocol.io"
    files: list[Path] = []
    parsed: "list[ConfigFile]" = []  # also those that only restrict
    untrusted: Path | None = None
    left_out: list[str] = []  # what another host's file holds that matters, and that mcphost cannot do

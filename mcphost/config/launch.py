"""A server's settings, resolved against this process's environment and folder."""

import io
import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct, field, structs

from mcphost import secrets
from mcphost.config.folder import depends_on_folder
from mcphost.config.harmless import mask_command, mask_url, mask_value, masked_line, random_parts
from mcphost.config.pending import Pending, expand_headers, known_texts, secret_commands, with_commands
from mcphost.config.settings import Confinement, ServerEntry, ServerSettings
from mcphost.config.variables import (
    Own,
    Parts,
    expand,
    expand_argument,
    expand_to_parts,
    expand_url,
    names_in,
    remember_url,
)
from mcphost.data import Json, digest, dumps
from mcphost.errors import ConfigError, McphostError, RateLimitError, UnavailableError, UsageError
from mcphost.files import read_text
from mcphost.secrets.credentials import may_hold_credentials
from mcphost.secrets.names import sounds_secret

if TYPE_CHECKING:
    from mcphost.config.fetching import Fetcher

_INHERITED = frozenset(
    {
        *("HOME", "LOGNAME", "USER", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "LANG", "LANGUAGE"),
        *("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR"),
        *("DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS"),
        *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy"),
        *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
        *("GIT_SSL_CAINFO", "PIP_CERT"),
    }
)


class ResolvedSettings(ServerSettings, frozen=True, omit_defaults=True):
    """A value that comes from a command is empty here, until `with_secrets` fills it in."""

    env: dict[str, str] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)


class Launch(Struct, frozen=True, dict=True):
    """All that it takes to start or reach one server. `settings` has every variable and path resolved."""

    name: str
    settings: ResolvedSettings
    inherited: dict[str, str]
    folder: str
    pending: Pending = Pending()
    has_secrets: bool = False  # whether what is pending has been filled in
    sandbox: Confinement | None = None  # no part of the fingerprint, so that tightening it keeps grants
    source: bytes = b""  # the config file that declares it, whose name need not be UTF-8

    @cached_property
    def depends_on_folder(self) -> bool:
        """It takes a search of the disk, which a server that stays idle is spared."""
        commands = [ServerSettings(command=words[0], args=words[1:]) for words in self.pending.commands]
        return any(depends_on_folder(program, self.folder) for program in [self.settings, *commands])

    @property
    def declared(self) -> Json:
        """What the config says the server is. A grant holds only while this stays the same."""
        keys = ("command", "args", "cwd", "env", "pass_env", "url")
        declared = {key: getattr(self.settings, key) for key in keys}
        declared["env"] = self.settings.env | self.pending.values  # the command counts, and not what it prints
        if self.depends_on_folder:  # the same words would run another program in another folder
            declared["cwd"] = self.folder
        return declared

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.declared)


def resolve(entry: ServerEntry) -> Launch:
    """Raises UnavailableError, so that an unset variable costs only the server that needs it."""
    try:
        settings, pending = _expanded(entry.settings, _base_folder(entry))
        sandbox = _confinement(entry)
    except UsageError as error:
        raise UnavailableError(f"Server '{entry.name}' cannot start: {str(error).rstrip('.')}.") from error
    remember_secrets(settings)
    inherited = {name: value for name, value in os.environ.items() if _is_inherited(name, settings)}
    for name, value in inherited.items():
        secrets.remember_in(name, value)
    folder = settings.cwd or os.getcwd()
    source = b""
    if entry.source:
        source = bytes(entry.source.absolute())
    return Launch(entry.name, settings, inherited, folder, pending, sandbox=sandbox, source=source)


def _confinement(entry: ServerEntry) -> Confinement | None:
    if not entry.settings.sandbox:
        return None
    from mcphost.config.sandbox import confinement

    base = _base_folder(entry)
    own = _own_variables(entry.settings, base)
    return confinement(entry, lambda path: expand(path, own), base, _env_file(entry.settings, base))


async def with_secrets(launch: Launch) -> Launch:
    """Runs the commands that its secrets come from, so it is only for a real start. Raises UnavailableError."""
    if launch.has_secrets or not launch.pending.commands:
        return launch
    fetcher = _fetcher(launch)
    settings = launch.settings
    try:
        if settings.url:
            settings = structs.replace(settings, headers=await fetcher.headers(settings.headers))
        else:
            settings = structs.replace(settings, env=settings.env | await fetcher.values())
    except ConfigError as error:
        raise UnavailableError(f"Server '{launch.name}' cannot start: {error}.") from error
    return structs.replace(launch, settings=settings, has_secrets=True)


@contextmanager
def forgetting_secrets_on_failure(launch: Launch) -> Iterator[None]:
    """Around a start. A token may have expired, so the try after a failed one runs the commands again."""
    try:
        yield
    except RateLimitError:
        raise  # which says nothing about the token
    except McphostError:
        if launch.pending.commands:
            _fetcher(launch).forget()
        raise


def _fetcher(launch: Launch) -> "Fetcher":
    from mcphost.config.fetching import Fetcher

    return Fetcher(launch.pending, launch.folder, launch.settings.startup_timeout)


def target(settings: ServerSettings) -> str:
    """The command or address, fit to show: whatever may be a secret is masked."""
    remember_secrets(settings)
    if settings.url:
        return secrets.redact_known(mask_url(settings.url))
    return masked_line([settings.command or "", *settings.args])


def mask_target(shown: str) -> str:
    """A target that was stored earlier, masked as it would be now."""
    if shown.lower().startswith(("http://", "https://")):
        return target(ServerSettings(url=shown))
    command, *args = shlex.split(shown) or [""]
    return target(ServerSettings(command=command, args=args))


def remember_secrets(settings: ServerSettings) -> None:
    """So that they are masked where an error or the server's log repeats them."""
    for name, value in settings.env.items():
        if isinstance(value, str):
            secrets.remember_in(name, value)
            _remember_random_parts(value, mask_value(name, value))
    for program, *args in secret_commands(settings):
        _remember_in_command(program, *args)
    _remember_in_command(settings.command or "", *settings.args)
    _remember_in_unsplit_command(settings.command or "")
    if settings.url:
        remember_url(settings.url)
    for header in settings.headers.values():
        if isinstance(header, str):
            secrets.remember(header)
    if settings.oauth:
        secrets.remember(settings.oauth.client_secret or "", certain=True)
        secrets.remember_in("private_key", settings.oauth.private_key or "")


@cache  # it is asked for as written and again as resolved, which are mostly the same
def _remember_in_command(command: str, *args: str) -> None:
    if not any(map(_may_be_or_name_a_secret, [command, *args])):
        return  # as most commands do, which so never wait for the masks' patterns to compile
    flag = ""
    for word, masked in zip([command, *args], mask_command(command, list(args)), strict=True):
        if masked != word:
            secrets.remember_in(flag, word)
            _remember_random_parts(word, masked)
            name, equals, value = word.partition("=")
            if equals and " " not in name:  # --token=abc, KEY=abc
                secrets.remember_in(name, value)
        flag = ""
        if word.startswith("-") and "=" not in word:
            flag = word


def _may_be_or_name_a_secret(word: str) -> bool:
    name, _, _ = word.partition("=")
    return sounds_secret(name) or "://" in word or may_hold_credentials(word) or bool(random_parts(word))


def _remember_in_unsplit_command(command: str) -> None:
    """A whole line in `command` is a mistake, and the error that says so repeats it word by word."""
    if " " not in command.strip() or mask_command(command, []) == [command]:
        return
    try:
        words = shlex.split(command)
    except ValueError:
        words = command.split()
    for word, masked in zip(words, mask_command(words[0], words[1:]), strict=True):
        if masked != word:
            secrets.remember_as(word, masked)
            secrets.remember_as(dumps(word), dumps(masked))


def _remember_random_parts(text: str, masked: str) -> None:
    # Not the whole text: an ordinary word would then be masked in every message.
    for part in random_parts(text):
        if part not in masked:
            secrets.remember(part)


def _base_folder(entry: ServerEntry) -> Path:
    """Where the relative paths in a server's settings start from."""
    if entry.source:
        return entry.source.absolute().parent
    return Path.cwd()


def _is_inherited(variable: str, settings: ServerSettings) -> bool:
    if variable in _INHERITED or variable.startswith("LC_"):
        return True
    return any(fnmatchcase(variable, glob) for glob in settings.pass_env)


def _expanded(settings: ServerSettings, base: Path) -> tuple[ResolvedSettings, Pending]:
    own = _own_variables(settings, base)
    headers, pending = expand_headers(settings.headers, own)
    oauth = settings.oauth
    if oauth:
        texts = {key: expand(value, own) for key, value in structs.asdict(oauth).items() if isinstance(value, str)}
        oauth = structs.replace(oauth, **texts)
    resolved = structs.replace(
        ResolvedSettings(**structs.asdict(settings)),
        command=settings.command and expand(settings.command, own),
        args=[expand_argument(arg, own) for arg in settings.args],
        env=known_texts(own),
        cwd=settings.cwd and _expand_path(settings.cwd, base, own),
        url=settings.url and expand_url(settings.url, own),
        headers=headers,
        oauth=oauth,
        roots=[_root_uri(root, base, own) for root in settings.roots],
    )
    return resolved, structs.replace(pending, values=with_commands(own))


def _own_variables(settings: ServerSettings, base: Path) -> Own:
    """Each value of `env` may name those of `env_file`, and the others, in any order."""
    own: dict[str, Parts] = {}
    env_file = _env_file(settings, base)
    if env_file:
        for name, text in _read_env_file(env_file).items():
            own[name] = [text]
    waiting = dict(settings.env)

    def add(name: str) -> None:
        if name not in waiting:  # also ends a circle of names
            return
        value = waiting.pop(name)
        for needed in names_in(value):
            add(needed)
        own[name] = expand_to_parts(value, own)

    for name in settings.env:
        add(name)
    return own


def _expand_path(path: str, base: Path, own: Own) -> str:
    return os.path.normpath(base / expand(path, own))


def _root_uri(root: str, base: Path, own: Own) -> str:
    if root.startswith("file://"):
        return root
    return Path(_expand_path(root, base, own)).as_uri()


def _env_file(settings: ServerSettings, base: Path) -> str | None:
    if not settings.env_file:
        return None
    return _expand_path(settings.env_file, base, {})


def _read_env_file(path: str) -> dict[str, str]:
    from dotenv import dotenv_values

    values = dotenv_values(stream=io.StringIO(read_text(path)), interpolate=False)
    return {name: value for name, value in values.items() if value is not None}

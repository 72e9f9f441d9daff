"""Secrets from commands. Each command runs once, and its output is masked from then on and kept only in memory."""

import asyncio
import os
import shlex
from collections import defaultdict
from contextlib import suppress
from weakref import WeakKeyDictionary

from mcphost import secrets
from mcphost.config.harmless import masked_line
from mcphost.config.pending import Pending
from mcphost.config.settings import SecretCommand
from mcphost.config.variables import Parts, checked_headers
from mcphost.data import loads
from mcphost.errors import ConfigError
from mcphost.platform import capture, describe_exit

_Key = tuple[str, ...]  # the folder, then the command
_SHOWN_LINES = 5


class _Outputs:
    def __init__(self) -> None:
        self.texts: dict[_Key, str] = {}
        self.failures: dict[_Key, ConfigError] = {}
        self.locks: defaultdict[_Key, asyncio.Lock] = defaultdict(asyncio.Lock)


_by_loop: WeakKeyDictionary[asyncio.AbstractEventLoop, _Outputs] = WeakKeyDictionary()


class Fetcher:
    """Each command runs in `folder`, and has `seconds`. Raises ConfigError."""

    def __init__(self, pending: Pending, folder: str, seconds: float) -> None:
        self._pending = pending
        self._folder = os.path.abspath(folder)  # one spelling, so that a server and a provider share a run
        self._seconds = seconds
        self._outputs = _by_loop.setdefault(asyncio.get_running_loop(), _Outputs())

    async def values(self) -> dict[str, str]:
        return {name: await self._text(parts) for name, parts in self._pending.values.items()}

    async def headers(self, known: dict[str, str]) -> dict[str, str]:
        headers = dict(known)
        for name, parts in self._pending.headers.items():
            headers[name] = await self._text(parts)
        if self._pending.more_headers:
            printed = await self._printed_headers(self._pending.more_headers)
            replaced = {name.lower() for name in printed}
            headers = {name: value for name, value in headers.items() if name.lower() not in replaced}
            headers |= printed
        return checked_headers(headers)

    def forget(self) -> None:
        """The secrets did not work, so the next try runs the commands again."""
        for command in self._pending.commands:
            self._outputs.texts.pop((self._folder, *command), None)

    async def _text(self, parts: Parts) -> str:
        text = ""
        for part in parts:
            if isinstance(part, SecretCommand):
                secret = await self._output(part.command)
                _remember(secret)
                text += secret
            else:
                text += part
        return text

    async def _printed_headers(self, source: SecretCommand) -> dict[str, str]:
        try:
            headers = loads(await self._output(source.command))
        except ValueError:
            headers = None
        if not isinstance(headers, dict) or not all(isinstance(value, str) for value in headers.values()):
            example = '{"Authorization": "…"}'
            raise ConfigError(
                f"{_named(source.command)} must print a JSON object whose values are strings, like {example}"
            )
        return headers

    async def _output(self, command: list[str]) -> str:
        key = (self._folder, *command)
        outputs = self._outputs
        earlier_failure = outputs.failures.get(key)
        async with outputs.locks[key]:
            if outputs.failures.get(key) is not earlier_failure:  # the run that we waited for was ours too
                raise outputs.failures[key]
            if key not in outputs.texts:
                try:
                    outputs.texts[key] = await self._run(command)
                except ConfigError as error:
                    outputs.failures[key] = error
                    raise
            return outputs.texts[key]

    async def _run(self, command: list[str]) -> str:
        name = _named(command)
        try:
            ended = await capture.run(command, self._folder, self._seconds)
        except (OSError, ValueError) as error:
            raise ConfigError(f"{name} could not be run ({_reason(error)}). Check its program and folder") from None
        if ended.is_too_long:
            raise ConfigError(f"{name} printed over {capture.MAX_BYTES // 1024} KB. Make it print only the secret")
        if ended.status is None:
            advice = "If it waits to be unlocked, unlock it first"
            raise ConfigError(f"{name} did not end within {self._seconds:g} s{_last_words(ended)}. {advice}")
        if ended.status != 0:
            raise ConfigError(f"{name} {describe_exit(ended.status)}{_last_words(ended)}. Try it in a shell")
        try:
            text = ended.stdout.decode().rstrip("\r\n")
        except UnicodeDecodeError:
            text = None
        if text is None or "\0" in text:
            raise ConfigError(f"{name} printed something other than text. Make it print only the secret")
        if not text.strip():
            raise ConfigError(f"{name} printed nothing{_last_words(ended)}. Make it print the secret")
        return text


def _remember(text: str) -> None:
    secrets.remember(text.strip(), certain=True)
    secrets.remember_in("", text)
    if "${" in text:  # which `remember` takes for a reference
        secrets.remember_as(text.strip(), secrets.MASK)
    for line in text.splitlines():  # a log is masked as its lines come
        secrets.remember(line.strip())


def shown_command(command: list[str]) -> str:
    """A line for a shell is masked word by word. As one argument it would be masked whole, and say nothing."""
    line: list[str] = []
    if command[-3:-1] == ["sh", "-c"]:
        with suppress(ValueError):
            line = shlex.split(command[-1])
    if not line:
        return masked_line(command)
    return f"{masked_line(command[:-1])} {shlex.quote(masked_line(line))}"


def _named(command: list[str]) -> str:
    return f"the command `{shown_command(command)}`"


def _reason(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return str(error)


def _last_words(ended: capture.Ended) -> str:
    """The end of its stderr, without whatever it had printed as the secret."""
    said = ended.stderr.decode(errors="replace")
    for line in ended.stdout.decode(errors="replace").splitlines():
        if line.strip():
            said = said.replace(line.strip(), secrets.MASK)
    lines = [line.strip()[:300] for line in secrets.redact(said).splitlines() if line.strip()]
    if not lines:
        return ""
    return f" ({' '.join(lines[-_SHOWN_LINES:])})"

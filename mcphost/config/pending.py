"""Values that wait for a command. They are known by the command alone, until something really needs them."""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from mcphost.config.settings import HeaderValue, SecretCommand, ServerSettings
from mcphost.config.variables import (
    NONE_OF_ITS_OWN,
    Own,
    Parts,
    checked_headers,
    expand_command,
    expand_to_parts,
    has_command,
    known_text,
)


class Pending(Struct, frozen=True):
    """`values` are variables or a key, by name. `more_headers` prints a JSON object."""

    values: dict[str, Parts] = {}
    headers: dict[str, Parts] = {}
    more_headers: SecretCommand | None = None

    @property
    def commands(self) -> list[list[str]]:
        found = commands_among([self.more_headers or ""])
        for parts in [*self.values.values(), *self.headers.values()]:
            found += commands_among(parts)
        return found


def commands_among(values: Iterable[HeaderValue]) -> list[list[str]]:
    commands = []
    for value in values:
        if isinstance(value, SecretCommand):
            commands.append(value.command)
        elif isinstance(value, list):
            commands.append(value)
    return commands


def secret_commands(settings: ServerSettings) -> list[list[str]]:
    return commands_among([*settings.env.values(), *settings.headers.values()])


def expand_headers(written: Mapping[str, HeaderValue], own: Own = NONE_OF_ITS_OWN) -> tuple[dict[str, str], Pending]:
    """The headers, with an empty text for each that is pending."""
    expanded = {}
    more_headers = None
    for name, value in written.items():
        if isinstance(value, list):
            more_headers = expand_command(value, own)
        else:
            expanded[name] = expand_to_parts(value, own)
    return checked_headers(known_texts(expanded)), Pending(headers=with_commands(expanded), more_headers=more_headers)


def known_texts(table: Mapping[str, Parts]) -> dict[str, str]:
    return {name: known_text(parts) for name, parts in table.items()}


def with_commands(table: Mapping[str, Parts]) -> dict[str, Parts]:
    return {name: parts for name, parts in table.items() if has_command(parts)}

"""A server's entry without its secrets, and the walk over the places that may hold one."""

from collections.abc import Callable, Mapping

from msgspec import structs

from mcphost.config.harmless import mask_command, mask_command_strictly, mask_url, mask_value
from mcphost.config.settings import HeaderValue, SecretCommand, ServerSettings


def masked(settings: ServerSettings) -> ServerSettings:
    """The entry with a mask for whatever may be a secret."""
    settings = with_each_value(settings, mask_value)
    settings = with_each_command(settings, lambda words: mask_command(words[0], words[1:]))
    if settings.url:
        return structs.replace(settings, url=mask_url(settings.url))
    command, *args = mask_command_strictly(settings.command or "", settings.args)
    return structs.replace(settings, command=command, args=args)


def with_each_value(settings: ServerSettings, change: Callable[[str, str], str]) -> ServerSettings:
    """`change` takes the name and value of each variable, header and OAuth secret."""
    env = {**settings.env, **_changed_texts(settings.env, change)}
    headers = {**settings.headers, **_changed_texts(settings.headers, change)}
    oauth = settings.oauth
    if oauth and oauth.client_secret:
        oauth = structs.replace(oauth, client_secret=change("client_secret", oauth.client_secret))
    if oauth and oauth.private_key:
        oauth = structs.replace(oauth, private_key=change("private_key", oauth.private_key))
    return structs.replace(settings, env=env, headers=headers, oauth=oauth)


def _changed_texts(table: Mapping[str, HeaderValue], change: Callable[[str, str], str]) -> dict[str, str]:
    return {name: change(name, value) for name, value in table.items() if isinstance(value, str)}


def with_each_command(settings: ServerSettings, change: Callable[[list[str]], list[str]]) -> ServerSettings:
    """`change` takes each command that a secret comes from."""

    def changed(value: HeaderValue) -> HeaderValue:
        if isinstance(value, SecretCommand):
            return SecretCommand(change(value.command))
        if isinstance(value, list):
            return change(value)
        return value

    env = {name: changed(value) for name, value in settings.env.items()}
    headers = {name: changed(value) for name, value in settings.headers.items()}
    return structs.replace(settings, env=env, headers=headers)

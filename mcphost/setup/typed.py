"""Secrets in an entry that the user typed. They have read it, so only what shows to be one counts."""

import re

from msgspec import structs

from mcphost.config.harmless import mask_command_strictly, mask_url, random_parts, with_defaults, with_flags
from mcphost.config.settings import ServerSettings
from mcphost.secrets.credentials import find_credentials
from mcphost.secrets.names import sounds_secret

_DATABASE = re.compile("mysql|mariadb|mongo")  # to these, -p is the password and not a port


def with_evident_secrets_masked(settings: ServerSettings) -> ServerSettings:
    """The entry with a mask in each part of its command or URL that shows a credential or looks random."""
    if settings.url:
        if _shows_a_secret(settings.url):
            return structs.replace(settings, url=mask_url(settings.url))
        return settings

    command = settings.command or ""
    masked_command, *masked_args = mask_command_strictly(command, settings.args)
    is_a_database = _DATABASE.search(" ".join([command, *settings.args])) is not None
    args = []
    for (flag, word), masked in zip(with_flags(settings.args), masked_args, strict=True):
        is_a_password = is_a_database and (flag == "-p" or word.startswith("-p"))
        if is_a_password or sounds_secret(flag) or _shows_a_secret(word):
            args.append(masked)
        else:
            args.append(word)
    if _shows_a_secret(command):
        command = masked_command
    return structs.replace(settings, command=command, args=args)


def _shows_a_secret(text: str) -> bool:
    text = with_defaults(text)
    name, equals, _ = text.partition("=")
    if equals and name.isidentifier() and sounds_secret(name):
        return True
    return bool(find_credentials(text, prose=False) or random_parts(text))

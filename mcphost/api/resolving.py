"""From the caller's options, the config and a profile's name to what a client runs with."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from msgspec import Struct, structs

from mcphost.api.options import Options
from mcphost.config.settings import Config
from mcphost.errors import UsageError

if TYPE_CHECKING:
    from mcphost.config.profiles import Profile

# Rules are in the config, where each knows its file. Any other key of a profile fills the option of its name.
_NOT_COPIED = ("allow", "ask", "deny", "servers")


class Resolved(Struct, frozen=True):
    options: Options
    config: Config
    profile: "Profile | None"
    servers: set[str] | None  # None is all that are not disabled


def resolve(given: Options, config: Config, profile_name: str, in_process: Collection[str]) -> Resolved:
    """Raises McphostError if the profile cannot be used, or a server is named that is not there."""
    profile = None
    if profile_name:
        from mcphost.config.profiles import choose_profile

        profile = choose_profile(config, profile_name)
    if profile is None:
        options = structs.replace(given, profile=None)
        return Resolved(options, config, None, _servers(options, config, in_process))

    from mcphost.config.profiles import with_profile

    options = _filled_in(given, profile)
    try:
        servers = _servers(options, config, in_process)
    except UsageError as error:
        if given.servers:
            raise
        raise UsageError(f"The `servers` of the profile '{profile.name}' cannot be used. {error}") from None
    return Resolved(options, with_profile(config, profile), profile, servers)


def _filled_in(given: Options, profile: "Profile") -> Options:
    settings = profile.settings
    values: dict[str, Any] = {"profile": profile.name}
    for key in settings.__struct_fields__:
        if key in _NOT_COPIED or key not in given.__struct_fields__:
            continue
        if getattr(given, key) is None:
            values[key] = getattr(settings, key)
    if settings.servers is not None and not (given.servers or given.no_tools):
        values["servers"] = settings.servers
        values["no_tools"] = not settings.servers
    return structs.replace(given, **values)


def _servers(options: Options, config: Config, in_process: Collection[str]) -> set[str] | None:
    if options.no_tools:
        return set()
    if not options.servers:
        return None
    from mcphost.servers.choosing import choose_servers

    enabled = {name: not entry.settings.disabled for name, entry in config.servers.items()}
    return choose_servers(options.servers, enabled | dict.fromkeys(in_process, True))

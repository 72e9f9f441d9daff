"""A project's word on the user's own servers: on or off, and with fewer tools."""

from msgspec import structs

from mcphost.config.file import ConfigFile
from mcphost.config.settings import ServerEntry, SwitchSettings

Entries = dict[str, ServerEntry]


def applied(file: ConfigFile, servers: Entries, *, is_trusted: bool) -> Entries:
    """A file that is not trusted can only take away."""
    changed = dict(servers)
    for name, switch in file.switches.items():
        if name in servers:
            changed[name] = _switched(servers[name], switch, is_trusted=is_trusted)
    return changed


def likely_typos(files: list[ConfigFile], servers: Entries) -> list[str]:
    """A name that is like no other passes in silence, since not everyone on a project has the same servers."""
    notes = []
    for file in files:
        for name in sorted(file.switches.keys() - servers.keys()):
            from difflib import get_close_matches

            by_lower_case = {other.lower(): other for other in servers.keys() - file.switches.keys()}
            for close in get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.75):
                notes.append(f"{file.path}: you have no server '{name}'. Did you mean '{by_lower_case[close]}'?")
    return notes


def _switched(entry: ServerEntry, switch: SwitchSettings, *, is_trusted: bool) -> ServerEntry:
    settings = structs.replace(entry.settings, exclude_tools=entry.settings.exclude_tools + switch.exclude_tools)
    if switch.disabled or (switch.disabled is False and is_trusted):
        settings = structs.replace(settings, disabled=switch.disabled)
    return structs.replace(entry, settings=settings, narrowed_to=switch.include_tools)

"""Telling each sandboxed server's entry what its sandbox must hide."""

import os
from collections.abc import Iterable, Mapping

from msgspec import structs

from mcphost.calls.rules.fixed import denied_places
from mcphost.config.settings import Config, Rule, ServerEntry


def guarded(
    entries: Mapping[str, ServerEntry], config: Config, more_rules: Iterable[Rule] = ()
) -> dict[str, ServerEntry]:
    """A change of the rules so becomes a change of the entry, which restarts its server."""
    places = denied_places([*config.rules, *more_rules])
    files = [os.path.abspath(file) for file in config.files]
    changed = dict(entries)
    for name, entry in entries.items():
        if entry.settings.sandbox:
            changed[name] = structs.replace(entry, denied_places=places, config_files=files)
    return changed

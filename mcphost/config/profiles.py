"""Choosing a profile, and putting together what the files say under its name."""

import os
from typing import Any

import msgspec
from msgspec import Struct, structs

from mcphost.config.rules import parse_rule
from mcphost.config.settings import Config, ProfileEntry, ProfileSettings, Rule
from mcphost.errors import UsageError
from mcphost.text import suggest

NO_PROFILE = "none"
_IN_PLACE_OF_THE_CONFIGS = ("model", "max_steps", "tool_search", "code_mode")


class Profile(Struct, frozen=True):
    """In `settings`, the rules of all its files are added up, and `schema` is an absolute path."""

    name: str
    settings: ProfileSettings
    files: list[str]


def profile_names(config: Config) -> list[str]:
    """Those that can be used."""
    return [name for name, entries in config.profiles.items() if _counting(entries)]


def choose_profile(config: Config, name: str) -> Profile | None:
    """None where the name asks for no profile. Raises UsageError if it names none that can be used."""
    entries = config.profiles.get(name, [])
    if _counting(entries):
        files = [str(entry.source.absolute()) for entry in _counting(entries)]
        return Profile(name, _merged(entries), files)
    if entries and entries[0].source == config.untrusted:
        raise UsageError(f"The profile '{name}' is in {config.untrusted}, which is not trusted. See `mcphost trust`.")
    if entries:
        raise UsageError(
            f"The profile '{name}' is in {entries[0].source}, but --config or MCPHOST_CONFIG names another file."
            " Copy the profile into that file, or do not name a file."
        )
    if name in ("", NO_PROFILE):
        return None
    if not profile_names(config):
        raise UsageError(f"There is no profile '{name}'. Add a table [profiles.NAME] with `mcphost config --edit`.")
    raise UsageError(f"There is no profile '{name}'. {suggest(name, profile_names(config))}")


def with_profile(config: Config, profile: Profile) -> Config:
    """A `deny` or `ask` rule is weighed before any `allow`, so more rules cannot loosen those."""
    rules = list(config.rules)
    for entry in config.profiles[profile.name]:
        rules += _rules(profile.name, entry)
    values = {}
    for key in _IN_PLACE_OF_THE_CONFIGS:
        value = getattr(profile.settings, key)
        if value is not None:
            values[key] = value
    return structs.replace(config, rules=rules, **values)


def _counting(entries: list[ProfileEntry]) -> list[ProfileEntry]:
    return [entry for entry in entries if not entry.only_restricts]


def _merged(entries: list[ProfileEntry]) -> ProfileSettings:
    """The user's entry comes first and keeps its keys, so that a project cannot lift its limits or swap its model."""
    values: dict[str, Any] = {}
    for entry in _counting(entries):
        values = _keys_that_are_set(entry) | values
    values |= {"allow": [], "ask": [], "deny": []}
    for entry in entries:
        values["deny"] += entry.settings.deny
        values["ask"] += entry.settings.ask
        if not entry.only_restricts:
            values["allow"] += entry.settings.allow
    return ProfileSettings(**values)


def _keys_that_are_set(entry: ProfileEntry) -> dict[str, Any]:
    values: dict[str, Any] = msgspec.to_builtins(entry.settings)
    if entry.settings.schema:
        values["schema"] = str(entry.source.absolute().parent / os.path.expanduser(entry.settings.schema))
    return values


def _rules(name: str, entry: ProfileEntry) -> list[Rule]:
    """They are parsed only now, so that a variable of one profile is not needed for the others."""
    origin = f"profile {name} in {entry.source}"
    rules = [parse_rule("deny", written, origin) for written in entry.settings.deny]
    rules += [parse_rule("ask", written, origin) for written in entry.settings.ask]
    if entry.only_restricts:
        return rules
    for written in entry.settings.allow:
        rule = parse_rule("allow", written, origin)
        rules.append(structs.replace(rule, servers=entry.allows_only))
    return rules

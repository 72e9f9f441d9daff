"""The settings that come of all the files in use, fit to show."""

from typing import Any

import msgspec
from msgspec import structs

from mcphost.config.harmless import mask_command, mask_url, mask_value
from mcphost.config.masking import masked
from mcphost.config.profiles import choose_profile, profile_names
from mcphost.config.settings import Config, ProviderSettings, ServerEntry
from mcphost.data import Json
from mcphost.secrets import redact


def describe(config: Config) -> Json:
    untrusted = None
    if config.untrusted:
        untrusted = str(config.untrusted)
    return {
        "files": [str(path) for path in config.files],
        "untrusted": untrusted,
        "model": config.model,
        "system": config.system and redact(config.system),
        "max_steps": config.max_steps,
        "tool_search": config.tool_search,
        "code_mode": config.code_mode,
        "registry_url": mask_url(config.registry_url),
        "mcpServers": {name: _server(entry) for name, entry in config.servers.items()},
        "providers": {name: _provider(settings) for name, settings in config.providers.items()},
        "rules": [redact(str(rule)) for rule in config.rules],
        "profiles": describe_profiles(config),
    }


def describe_profiles(config: Config) -> dict[str, Json]:
    described = {}
    for name in profile_names(config):
        profile = choose_profile(config, name)
        if profile:
            described[name] = _redacted(msgspec.to_builtins(profile.settings)) | {"from": profile.files}
    return described


def _redacted(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _redacted(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_redacted(item) for item in value]
    if isinstance(value, str):
        return redact(value)
    return value


def _server(entry: ServerEntry) -> Json:
    shown: Json = msgspec.to_builtins(masked(entry.settings))
    if entry.narrowed_to is not None:
        shown["narrowed_to"] = entry.narrowed_to
    return shown | {"from": str(entry.source or "--demo")}


def _provider(settings: ProviderSettings) -> Json:
    shown: Json = msgspec.to_builtins(
        structs.replace(settings, base_url=settings.base_url and mask_url(settings.base_url))
    )
    for key in shown.keys() & {"api_key", "headers", "request"}:
        shown[key] = _masked(key, shown[key])
    return shown


def _masked(name: str, value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _masked(str(key), item) for key, item in value.items()}  # YAML has numbers as keys
    if name == "command" and isinstance(value, list) and value:
        program, *args = map(str, value)
        return mask_command(program, args)
    if isinstance(value, list):
        return [_masked(name, item) for item in value]
    if isinstance(value, str):
        return mask_value(name, value)
    return value

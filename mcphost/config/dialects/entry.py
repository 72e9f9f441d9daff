"""One server's entry. These keys mean the same in any host's file, and in a snippet that names no host."""

import os
import re
from difflib import get_close_matches
from typing import Any, TypeVar

import msgspec

from mcphost.config.dialects.dialect import START_FOLDER, Dialect, Entry, LeftOutError, as_table, folded, literal
from mcphost.config.dialects.references import reference, rewrite
from mcphost.config.settings import OAuthSettings, ServerSettings
from mcphost.data import Json, as_text

T = TypeVar("T")

_KEYS = {folded(key): key for key in ServerSettings.__struct_fields__} | {
    "transport": "type",
    "transporttype": "type",
    "serverurl": "url",  # Windsurf
    "environment": "env",  # opencode and the Go mcphost
    "httpheaders": "headers",  # Codex
    "envvars": "pass_env",
    "enabledtools": "include_tools",
    "allowedtools": "include_tools",  # in the Go mcphost this filters, and approves nothing
    "disabledtools": "exclude_tools",
    "excludedtools": "exclude_tools",
    "startuptimeoutsec": "startup_timeout",
    "tooltimeoutsec": "timeout",
}
_OAUTH_KEYS = {folded(key): key for key in OAuthSettings.__struct_fields__} | {"scope": "scopes"}
_TRANSPORTS = {"local": "stdio", "remote": "", "streamable": "http", "streamablehttp": "http"}
_AUTO_APPROVALS = ("trust", "autoapprove", "alwaysallow", "defaulttoolsapprovalmode")
_NOT_RELATIVE = re.compile(r"[~/]|\$\{|\w:[\\/]")  # from home, the root, a variable or a drive


def translate(entry: Entry, dialect: Dialect) -> Json:
    """Raises LeftOutError for an entry that cannot keep its meaning."""
    entry.written = _with_transport_unnested(entry.written)
    dialect.prepare(entry)
    for key, value in entry.written.items():
        if value is not None and not dialect.add_setting(entry, str(key), value):
            _add_setting(entry, str(key), value, dialect)
    _normalize_transport(entry)
    _normalize_command(entry.server)
    _place_in_folder(entry, dialect)
    dialect.finish(entry)
    if dialect.has_unreadable_switches:
        entry.server["disabled"] = True
    if _has_vscodes_sandbox(entry):
        from mcphost.config.dialects.vscode_sandbox import carry_over

        carry_over(entry, dialect)
    return {key: value for key, value in entry.server.items() if value not in ({}, "")}


def _has_vscodes_sandbox(entry: Entry) -> bool:
    by_word = {folded(key): value for key, value in entry.written.items()}
    is_on = converted("sandboxEnabled", by_word.get("sandboxenabled") or False, bool)
    return is_on and "command" in entry.server


def _with_transport_unnested(written: Json) -> Json:
    """Cline and others put the type, and often the command or address too, in a `transport` object."""
    transport = written.get("transport")
    if not isinstance(transport, dict):
        return dict(written)
    others = {key: value for key, value in written.items() if key != "transport"}
    return others | transport


def _add_setting(entry: Entry, key: str, written: Any, dialect: Dialect) -> None:
    word = folded(key)
    if word in _AUTO_APPROVALS:
        if written:
            dialect.import_notes.append(f"{entry.name}: {key} is left out, because approvals are never carried over")
        return
    if word == "sandboxenabled" or (word == "sandbox" and _is_in_vscodes_words(written)):
        return  # `translate` takes the two together
    value = rewrite(written, entry, dialect)
    server = entry.server
    ours = _KEYS.get(word)
    if ours == "env":
        _merge(server, "env", _pairs(value, "="))
    elif ours == "headers":
        _merge(server, "headers", _pairs(value, ":"))
    elif word == "envhttpheaders":
        headers = {header: reference(variable) for header, variable in as_table(value).items()}
        _merge(server, "headers", headers)
    elif word == "bearertokenenvvar":
        _merge(server, "headers", {"Authorization": f"Bearer {reference(value)}"})
    elif word in ("oauth", "auth") and isinstance(value, dict):
        _add_oauth(entry, key, value, dialect)
    elif word == "scopes":
        _add_oauth(entry, key, {"scopes": value}, dialect)
    elif word in ("enabled", "disabled"):
        is_off = converted(key, value, bool) == (word == "disabled")
        server["disabled"] = is_off or server.get("disabled", False)
    elif word == "sandbox" and value == {}:
        server["sandbox"] = True  # empty values are left out below
    elif word == "required" and isinstance(value, bool):
        server["optional"] = not value
    elif word == "startuptimeoutms":
        server["startup_timeout"] = converted(key, value, float) / 1000
    elif word == "timeout":
        server["timeout"] = _in_seconds(converted(key, value, float), dialect)
    elif word == "tools" and isinstance(value, list) and all(isinstance(tool, str) for tool in value):  # Copilot CLI
        server["include_tools"] = value
    elif word == "httpurl":  # Gemini CLI. It wins over `url` and `type`, so it is settled once those are read.
        server["http_url"] = value
    elif ours and ours != "oauth":
        server[ours] = value
    elif value and get_close_matches(word, ["sandbox"], cutoff=0.85):
        raise LeftOutError(f"it would run with no sandbox. Did you mean 'sandbox' in place of '{key}'?")
    else:
        dialect.import_notes.append(f"{entry.name}: {key} is left out, because mcphost has no such setting")


def _is_in_vscodes_words(sandbox: Any) -> bool:
    table = as_table(sandbox)
    return "filesystem" in table or isinstance(table.get("network"), dict)


def converted(key: str, value: Any, kind: type[T]) -> T:
    """People put quotes around `false` and around numbers."""
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError:
        if kind is bool:
            raise LeftOutError(f"its {key} should be true or false") from None
        raise LeftOutError(f"its {key} should be a number") from None


def _in_seconds(timeout: float, dialect: Dialect) -> float:
    if timeout >= dialect.milliseconds_from:
        return timeout / 1000
    return timeout


def _add_oauth(entry: Entry, key: str, options: Json, dialect: Dialect) -> None:
    for option, value in options.items():
        ours = _OAUTH_KEYS.get(folded(option))
        if ours == "scopes" and isinstance(value, str):
            value = value.split()  # as OAuth itself writes them
        if ours:
            entry.server.setdefault("oauth", {})[ours] = value
        elif option != "enabled":
            dialect.notes.append(f"{entry.name}: {key}.{option} is left out, because mcphost has no such setting")


def _normalize_transport(entry: Entry) -> None:
    server = entry.server
    written = folded(server.pop("type", ""))
    transport = _TRANSPORTS.get(written, written)
    if "http_url" in server:
        server["url"] = server.pop("http_url")
        transport = "http"
    if transport not in ("", "stdio", "http", "sse"):
        raise LeftOutError(f"mcphost has no '{transport}' servers")
    if transport in ("http", "sse"):
        server["type"] = transport


def _normalize_command(server: Json) -> None:
    """Some hosts write the program and its arguments as one list, and some allow numbers as arguments."""
    command = server.get("command")
    args = server.get("args", [])
    if command and isinstance(command, list) and isinstance(args, list):
        server["command"] = command[0]
        server["args"] = [*command[1:], *args]
    if isinstance(server.get("args"), list):
        server["args"] = [as_text(arg) for arg in server["args"]]


def _place_in_folder(entry: Entry, dialect: Dialect) -> None:
    """A project's server runs in the project, and its paths start there and not at the file."""
    server = entry.server
    if not server.get("command"):
        return
    project = dialect.project(entry)
    if project:
        server["cwd"] = server.get("cwd") or "."
        for key in ("cwd", "env_file"):
            if _is_relative(server.get(key)):
                server[key] = os.path.normpath(os.path.join(literal(project), server[key]))
    elif dialect.relative_cwd_from == "start" and _is_relative(server.get("cwd")):
        below = os.path.normpath(server.pop("cwd"))
        if below != ".":
            server["cwd"] = f"{START_FOLDER}/{below}"


def _is_relative(path: Any) -> bool:
    return isinstance(path, str) and path != "" and not _NOT_RELATIVE.match(path)


def _merge(server: Json, key: str, pairs: Any) -> None:
    if isinstance(pairs, dict):
        server[key] = as_table(server.get(key)) | pairs
    else:
        server[key] = pairs  # the check of the settings will say what is wrong with it


def _pairs(value: Any, separator: str) -> Any:
    """A table of strings, from a table or from a list such as ["Name: value"]."""
    if isinstance(value, list) and all(isinstance(item, str) and separator in item for item in value):
        pairs = [line.split(separator, 1) for line in value]
        return {key.strip(): item.strip() for key, item in pairs}
    if isinstance(value, dict):
        return {str(key): _text_or_command(key, item) for key, item in value.items() if item is not None}
    return value


def _text_or_command(key: object, value: Any) -> Any:
    """A secret may come from a command, in whichever syntax the file is written."""
    if "command" in as_table(value) or (key == "command" and isinstance(value, list)):
        return value
    return as_text(value)

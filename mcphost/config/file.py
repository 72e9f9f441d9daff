"""One config file to checked settings, with errors that say where and what to write."""

import re
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import msgspec

from mcphost.config import syntax
from mcphost.config.settings import (
    ApprovalSettings,
    FileSettings,
    OAuthSettings,
    ProviderSettings,
    RuleSettings,
    ServerSettings,
)
from mcphost.data import Json, as_text
from mcphost.errors import ConfigError
from mcphost.files import read_text
from mcphost.text import suggest

S = TypeVar("S", bound=msgspec.Struct)
_TYPE_WORDS = {
    "`str`": "text in quotes",
    "`array`": "a list in [ ]",
    "`object`": "a table",
    "`bool`": "true or false",
    "`int`": "a whole number",
    "`float`": "a number",
}


class ConfigFile:
    """A parsed file. `notes` lists what another host's file holds that mcphost does not use."""

    def __init__(self, path: Path, text: str | None = None, *, foreign: bool = False) -> None:
        """With `foreign`, the file is known to be another host's, and an entry that is wrong is only noted."""
        self.path, self._lenient = path, foreign
        self.text = read_text(path, syntax.MAX_CONFIG_BYTES) if text is None else text
        self.notes: list[str] = []
        self.grave_notes: list[str] = []
        self._unread_keys: list[str] = []
        data = syntax.parse(path, self.text)
        other_table = "mcpServers" not in data and ("mcp_servers" in data or "servers" in data)
        self.foreign = foreign or other_table or not syntax.is_toml(path, self.text)
        self.settings = self._checked(self._translated(data) if self.foreign else data)

    def require_servers(self) -> None:
        """Refuse a file of which nothing could be used, rather than run with no servers and no word."""
        if keys := self._unread_keys:
            found = ", ".join(keys[:5])
            raise ConfigError(f'{self.path} has no "mcpServers" object (found: {found}). Put the servers inside one.')

    def _translated(self, data: Json) -> Json:
        from difflib import SequenceMatcher

        from mcphost.config.dialects import Translation

        translation = Translation(data, self.path)
        self.notes = translation.notes + translation.extras
        # In TOML an unknown key may be a slip in one of ours.
        self.grave_notes = self.notes if syntax.is_toml(self.path, self.text) else translation.notes
        ours = {key: data[key] for key in FileSettings.__struct_encode_fields__ if key in data and not self._lenient}
        # Other hosts have a `model` too, in forms of their own.
        if not isinstance(model := ours.get("model"), str) or "/" not in model or "model_provider" in data:
            ours.pop("model", None)
        for key in () if self._lenient else data.keys() - ours.keys():
            # Other keys are another host's business, but a slip in this one would drop the user's rules.
            if SequenceMatcher(None, str(key).lower(), "approval").ratio() > 0.85:
                self._fail([key], "unknown key. Did you mean 'approval'?")
        if not (translation.found or ours):
            self._unread_keys = list(map(str, data))
        return ours | {"mcpServers": translation.servers}

    def _checked(self, data: Json) -> FileSettings:
        if "mcp" in data:
            self._fail(["mcp"], "unknown table. Did you mean [mcpServers.NAME]?")
        for name, entry in self._entries(data, "mcpServers"):
            try:
                self._check_server(name, entry)
            except ConfigError as error:
                if not self._lenient:
                    raise
                self.notes.append(f"{name}: left out ({error})")
                del data["mcpServers"][name]
        for name, entry in self._entries(data, "providers"):
            self._convert(entry, ProviderSettings, ["providers", name])
        if isinstance(approval := data.get("approval"), dict):
            for action, rules in approval.items():
                for rule in rules if isinstance(rules, list) else ():
                    if isinstance(rule, dict):
                        self._convert(rule, RuleSettings, ["approval", action])
            self._convert(approval, ApprovalSettings, ["approval"])
        return self._convert(data, FileSettings, [])

    def _entries(self, data: Json, table: str) -> list[tuple[str, Json]]:
        entries = data.get(table, {})
        if not isinstance(entries, dict) or not all(isinstance(entry, dict) for entry in entries.values()):
            self._fail([table], f"each entry needs a name and a table of its own, like [{table}.NAME].")
        return list(entries.items())

    def _check_server(self, name: str, entry: Json) -> None:
        where = ["mcpServers", name]
        if not name.strip() or ":" in name or not name.isprintable():
            self._fail(where, "a server's name must be printable and have no colon. Rename it.")
        for key, value in entry.items():
            if (
                key not in ServerSettings.__struct_fields__
                and isinstance(value, dict)
                and {"command", "url"} & {*value}
            ):
                self._fail([*where, key], f'put a name that has a dot in quotes: [mcpServers."{name}.{key}"].')
        if isinstance(entry.get("env"), dict):  # PORT = 8080 can mean only one thing
            entry["env"] = {key: as_text(value) for key, value in entry["env"].items()}
        if entry.get("type") in ("streamable-http", "streamable_http", "streamableHttp"):
            entry["type"] = "http"
        if isinstance(entry.get("oauth"), dict):
            self._convert(entry["oauth"], OAuthSettings, [*where, "oauth"])
        server = self._convert(entry, ServerSettings, where)
        if bool(server.command) == bool(server.url):
            self._fail(where, "give either `command`, for a program, or `url`, for a remote server.")
        if server.type and (server.type == "stdio") != bool(server.command):
            self._fail([*where, "type"], f"'{server.type}' needs `{'url' if server.command else 'command'}`.")

    def _convert(self, data: Json, kind: type[S], where: list[str]) -> S:
        for key in data:
            if key not in kind.__struct_encode_fields__:
                hint = suggest(key, kind.__struct_encode_fields__)
                if where and key in FileSettings.__struct_encode_fields__:
                    hint = "It belongs at the top of the file, before any [table]."
                self._fail([*where, key], f"unknown key. {hint}")
        try:
            return msgspec.convert(data, kind, strict=False)  # "30" and "true" can mean only one thing
        except msgspec.ValidationError as error:
            problem, _, place = str(error).partition(" - at `$.")
            keys = re.findall(r"\w+", place)[:1]
            self._fail([*where, *keys], _in_plain_words(problem, kind, keys))

    def _fail(self, keys: list[str], problem: str) -> NoReturn:
        # The parsers keep no positions, so find each key after the one before it.
        position = 0
        for key in keys:
            if match := re.compile(rf"^[^#\n]*?(?<![\w-])({re.escape(key)})(?![\w-])", re.M).search(
                self.text, position
            ):
                position = match.start()
        line = self.text.count("\n", 0, position) + 1
        raise ConfigError(f"{self.path}, line {line}: {'.'.join(keys)}: {problem}") from None


def _in_plain_words(problem: str, kind: type[msgspec.Struct], keys: list[str]) -> str:
    if problem.startswith("Invalid enum value"):
        annotation: Any = kind.__annotations__[keys[0]]
        choices = re.findall(r"'(\w+)'", repr(annotation))
        return f"{problem.removeprefix('Invalid enum value ')} is no choice here. Use one of: {', '.join(choices)}."
    problem = problem.replace(" | null", "")
    for name, words in _TYPE_WORDS.items():
        problem = problem.replace(name, words)
    return f"{problem[0].lower()}{problem[1:]}."

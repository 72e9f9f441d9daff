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
    PriceSettings,
    ProfileSettings,
    ProviderSettings,
    RuleSettings,
    SandboxSettings,
    SecretCommand,
    ServerSettings,
    SwitchSettings,
)
from mcphost.data import Json, as_text
from mcphost.errors import ConfigError
from mcphost.files import read_text
from mcphost.text import suggest

PROJECT_FILE = "mcphost.toml"
S = TypeVar("S", bound=msgspec.Struct)
_TOP_LEVEL_KEYS = FileSettings.__struct_encode_fields__
_COMMAND_EXAMPLE = '{ command = ["pass", "show", "github"] }'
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
        if text is None:
            text = read_text(path, syntax.MAX_CONFIG_BYTES)
        self.path = path
        self.text = text
        self.notes: list[str] = []
        self.grave_notes: list[str] = []
        self.switches: dict[str, SwitchSettings] = {}
        self.switch_files: list[Path] = []  # where another host keeps which of these servers are off
        self._lenient = foreign
        self._unread_keys: list[str] = []

        data = syntax.parse(path, text)
        self.foreign = foreign or _has_foreign_server_table(data) or not syntax.is_toml(path, text)
        if self.foreign:
            data = self._translate(data)
        self.settings = self._check(data)

    def require_servers(self) -> None:
        """Refuse a file of which nothing could be used, rather than run with no servers and no word."""
        if self._unread_keys:
            found = ", ".join(self._unread_keys[:5])
            raise ConfigError(f'{self.path} has no "mcpServers" object (found: {found}). Put the servers inside one.')

    def _translate(self, data: Json) -> Json:
        from mcphost.config.dialects import Translation

        translation = Translation(data, self.path)
        self.notes = translation.notes + translation.import_notes
        self.grave_notes = translation.notes
        self.switch_files = translation.switch_files
        if syntax.is_toml(self.path, self.text):
            self.grave_notes = self.notes  # in TOML an unknown key may be a typo in one of ours

        ours: Json = {}
        if not self._lenient:
            ours = _own_settings(data)
            self._refuse_misspelled_approval(data.keys() - ours.keys())
        if not translation.found and not ours:
            self._unread_keys = [str(key) for key in data]
        return ours | {"mcpServers": translation.servers}

    def _refuse_misspelled_approval(self, keys: set[str]) -> None:
        """Other keys are another host's business, but a typo in this one would drop the user's rules."""
        from difflib import SequenceMatcher

        for key in keys:
            if SequenceMatcher(None, str(key).lower(), "approval").ratio() > 0.85:
                self._fail([key], "unknown key. Did you mean 'approval'?")

    def _check(self, data: Json) -> FileSettings:
        """The inner tables come first, so that an error can say which entry it is about."""
        if "mcp" in data:
            self._fail(["mcp"], "unknown table. Did you mean [mcpServers.NAME]?")
        if self.path.name == PROJECT_FILE:
            self._take_switches(data)
        self._check_servers(data)
        for name, entry in self._entries(data, "providers"):
            self._check_prices(entry.get("prices", {}), ["providers", name, "prices"])
            self._check_commands(entry, ["providers", name])
            self._convert(entry, ProviderSettings, ["providers", name])
        if isinstance(data.get("approval"), dict):
            self._check_rules(data["approval"], ["approval"])
            self._convert(data["approval"], ApprovalSettings, ["approval"])
        for name, entry in self._entries(data, "profiles"):
            self._check_profile(name, entry)
        return self._convert(data, FileSettings, [])

    def _take_switches(self, data: Json) -> None:
        for name, entry in self._entries(data, "mcpServers"):
            if entry and entry.keys() <= set(SwitchSettings.__struct_fields__):
                self.switches[name] = self._convert(entry, SwitchSettings, ["mcpServers", name])
                del data["mcpServers"][name]

    def _check_servers(self, data: Json) -> None:
        for name, entry in self._entries(data, "mcpServers"):
            try:
                self._check_server(name, entry)
            except ConfigError as error:
                if not self._lenient:
                    raise
                self.notes.append(f"{name}: left out ({error})")
                del data["mcpServers"][name]

    def _check_prices(self, prices: Any, where: list[str]) -> None:
        example = 'prices = { "MODEL" = { input = 3, output = 15 } }'
        if not isinstance(prices, dict) or not all(isinstance(rates, dict) for rates in prices.values()):
            self._fail(where, f"give each model's price in dollars per million tokens, like {example}.")
        for model, rates in prices.items():
            if any(isinstance(rate, dict) for rate in rates.values()):  # TOML reads gpt-4.1 as `1` inside `gpt-4`
                self._fail([*where, model], f"put a model's name that has a dot in quotes, like {example}.")
            self._convert(rates, PriceSettings, [*where, model])

    def _check_profile(self, name: str, entry: Json) -> None:
        where = ["profiles", name]
        if not name.strip() or not name.isprintable():
            self._fail(where, "a profile's name must be printable. Rename it.")
        if "approval" in entry:
            self._fail([*where, "approval"], "write `allow`, `ask` and `deny` in the profile's own table.")
        for key, value in entry.items():
            if isinstance(value, dict) and key not in (*ProfileSettings.__struct_fields__, *_TOP_LEVEL_KEYS):
                self._fail([*where, key], f'put a name that has a dot in quotes: [profiles."{name}.{key}"].')
        self._check_rules(entry, where)
        self._convert(entry, ProfileSettings, where)

    def _check_rules(self, table: Json, where: list[str]) -> None:
        for action in ApprovalSettings.__struct_fields__:
            rules = table.get(action)
            if not isinstance(rules, list):
                continue
            for rule in rules:
                if isinstance(rule, dict):
                    self._convert(rule, RuleSettings, [*where, action])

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
            if _is_nested_server(key, value):
                self._fail([*where, key], f'put a name that has a dot in quotes: [mcpServers."{name}.{key}"].')
        _normalize_server(entry)
        self._check_commands(entry, where)
        if isinstance(entry.get("oauth"), dict):
            self._convert(entry["oauth"], OAuthSettings, [*where, "oauth"])
        if isinstance(entry.get("sandbox"), dict):
            self._check_sandbox(entry["sandbox"], [*where, "sandbox"])
        server = self._convert(entry, ServerSettings, where)
        self._check_transport(server, where)

    def _check_sandbox(self, table: Json, where: list[str]) -> None:
        network = self._convert(table, SandboxSettings, where).network
        if not isinstance(network, list):
            return
        from mcphost.config.hosts import Hosts

        try:
            Hosts(network)
        except ValueError as error:
            self._fail([*where, "network"], f"{error}. For the whole network, write network = true.")

    def _check_commands(self, entry: Json, where: list[str]) -> None:
        """Those that stand for a secret."""
        if isinstance(entry.get("api_key"), dict):
            self._check_command(entry["api_key"], [*where, "api_key"])
        for table in ("env", "headers"):
            if not isinstance(entry.get(table), dict):
                continue
            for name, value in entry[table].items():
                if isinstance(value, dict):
                    self._check_command(value, [*where, table, name])
                elif table == "headers" and name == "command":
                    self._check_command({name: value}, [*where, table])
                elif isinstance(value, list):
                    self._fail([*where, table, name], f"give text in quotes, or a command like {_COMMAND_EXAMPLE}.")

    def _check_command(self, table: Json, where: list[str]) -> None:
        words = table.get("command")
        if not isinstance(words, list) or not words or not all(isinstance(word, str) for word in words):
            self._fail(where, f"give a program and its arguments as a list, like {_COMMAND_EXAMPLE}.")
        self._convert(table, SecretCommand, where)

    def _check_transport(self, server: ServerSettings, where: list[str]) -> None:
        if bool(server.command) == bool(server.url):
            problem = "give either `command`, for a program, or `url`, for a remote server."
            if self.path.name == PROJECT_FILE and not server.command:
                problem += " To change a server of your own, give only `disabled`, `include_tools` or `exclude_tools`."
            self._fail(where, problem)
        if server.type == "stdio" and not server.command:
            self._fail([*where, "type"], "'stdio' needs `command`.")
        if server.type in ("http", "sse") and not server.url:
            self._fail([*where, "type"], f"'{server.type}' needs `url`.")
        if server.sandbox and server.url:
            self._fail(
                [*where, "sandbox"], "a remote server runs elsewhere, so no sandbox can hold it. Remove the key."
            )

    def _convert(self, data: Json, kind: type[S], where: list[str]) -> S:
        for key in data:
            if key not in kind.__struct_encode_fields__:
                hint = suggest(key, kind.__struct_encode_fields__)
                if where and key in _TOP_LEVEL_KEYS:
                    hint = "It belongs at the top of the file, before any [table]."
                self._fail([*where, key], f"unknown key. {hint}")
        try:
            return msgspec.convert(data, kind, strict=False)  # "30" and "true" can mean only one thing
        except msgspec.ValidationError as error:
            problem, _, place = str(error).partition(" - at `$.")
            keys = re.findall(r"\w+", place)[:1]
            self._fail([*where, *keys], _in_plain_words(problem, kind, keys))

    def _fail(self, keys: list[str], problem: str) -> NoReturn:
        line = _line_of(keys, self.text)
        raise ConfigError(f"{self.path}, line {line}: {'.'.join(keys)}: {problem}") from None


def _has_foreign_server_table(data: Json) -> bool:
    if "mcpServers" in data:
        return False
    return "mcp_servers" in data or "servers" in data


def _own_settings(data: Json) -> Json:
    """The settings of mcphost's that stand in a file of another host's format."""
    ours = {key: data[key] for key in _TOP_LEVEL_KEYS if key in data}
    # Other hosts have a `model` too, in forms of their own.
    model = ours.get("model")
    is_our_model = isinstance(model, str) and "/" in model and "model_provider" not in data
    if not is_our_model:
        ours.pop("model", None)
    if "mcp_servers" in data:  # Codex has `profiles` too, with keys and models of its own
        ours.pop("profiles", None)
    return ours


def _is_nested_server(key: str, value: Any) -> bool:
    """TOML reads [mcpServers.a.b] as a table `b` inside the server `a`."""
    if key in ServerSettings.__struct_fields__ or not isinstance(value, dict):
        return False
    return "command" in value or "url" in value


def _normalize_server(entry: Json) -> None:
    if isinstance(entry.get("env"), dict):
        entry["env"] = {key: _env_value(key, value) for key, value in entry["env"].items()}
    if entry.get("type") in ("streamable-http", "streamable_http", "streamableHttp"):
        entry["type"] = "http"


def _env_value(name: str, value: Any) -> Any:
    if name == "command" and isinstance(value, list):  # to be refused: only `headers` can come whole from a command
        return value
    if isinstance(value, dict) and "command" in value:
        return value
    return as_text(value)  # PORT = 8080 can mean only one thing


def _line_of(keys: list[str], text: str) -> int:
    """The parsers keep no positions, so find each key after the one before it."""
    position = 0
    for key in keys:
        line_with_key = re.compile(rf"^[^#\n]*?(?<![\w-])({re.escape(key)})(?![\w-])", re.MULTILINE)
        match = line_with_key.search(text, position)
        if match:
            position = match.start()
    return text.count("\n", 0, position) + 1


def _in_plain_words(problem: str, kind: type[msgspec.Struct], keys: list[str]) -> str:
    if problem.startswith("Invalid enum value"):
        annotation: Any = kind.__annotations__[keys[0]]
        choices = re.findall(r"'(\w+)'", repr(annotation))
        value = problem.removeprefix("Invalid enum value ")
        return f"{value} is not a valid value. Use one of: {', '.join(choices)}."
    problem = problem.replace(" | null", "")
    for name, words in _TYPE_WORDS.items():
        problem = problem.replace(name, words)
    return f"{problem[0].lower()}{problem[1:]}."

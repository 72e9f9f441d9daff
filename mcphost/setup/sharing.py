"""Server entries for others to see: in a project's file, which is often committed, or on the screen."""

import os
import re
import shlex
from collections.abc import Callable

from msgspec import structs

from mcphost.config.harmless import is_only_references
from mcphost.config.masking import masked, with_each_command, with_each_value
from mcphost.config.pending import secret_commands
from mcphost.config.settings import ServerSettings
from mcphost.config.variables import expand
from mcphost.data import dumps
from mcphost.errors import UsageError
from mcphost.secrets import MASK
from mcphost.setup.edit import Servers
from mcphost.setup.typed import with_evident_secrets_masked

Table = dict[str, str]

_REFERENCE = re.compile(r"\$\{(\w+)(?::-)?\}")
_REFERENCE_WITH_DEFAULT = re.compile(r"\$\{(\w+):-([^}]+)\}")
_ANY_REFERENCE = re.compile(r"\$\{(\w+)")


def require_no_secret(name: str, settings: ServerSettings) -> None:
    """For an imported entry, which nobody has read: each part of its command or URL must be known to be harmless."""
    problem = _describe_masks(settings, masked(settings))
    if problem:
        raise UsageError(
            f"{name}: left out, because {problem}\n"
            "    Add it with `mcphost add --project`, and write '${NAME}' in place of each secret."
        )


def _require_no_evident_secret(name: str, settings: ServerSettings) -> None:
    problem = _describe_masks(settings, with_each_command(with_evident_secrets_masked(settings), _mask_evident))
    if problem:
        raise UsageError(
            f"{name}: not added, because {problem}\n"
            "    Write '${NAME}' in each such place. If none is secret, write the entry in mcphost.toml yourself."
        )


def _describe_masks(settings: ServerSettings, hidden: ServerSettings) -> str | None:
    """A command or URL says what is run, so no variable can stand for a part of it unseen. The user must choose."""
    if hidden.url != settings.url:
        return f"its URL may hold a secret, shown here as {MASK}: {hidden.url}"
    if (hidden.command, hidden.args) != (settings.command, settings.args):
        return _describe_command([hidden.command or "", *hidden.args])
    for words, hidden_words in zip(secret_commands(settings), secret_commands(hidden), strict=True):
        if hidden_words != words:
            return _describe_command(hidden_words)
    return None


def _describe_command(words: list[str]) -> str:
    line = shlex.join(words).replace(shlex.quote(MASK), MASK)
    return f"its command may hold a secret, shown here as {MASK}: {line}"


def _mask_evident(words: list[str]) -> list[str]:
    hidden = with_evident_secrets_masked(ServerSettings(command=words[0], args=words[1:]))
    return [hidden.command or "", *hidden.args]


def with_each_text(settings: ServerSettings, change: Callable[[str], str]) -> ServerSettings:
    """The entry with its values, arguments and URL changed."""
    settings = with_each_value(settings, lambda _name, value: change(value))
    args = [change(word) for word in settings.args]
    return structs.replace(settings, args=args, url=settings.url and change(settings.url))


def same_but_for_values(one: ServerSettings, other: ServerSettings) -> bool:
    def blank(_name: str, _value: str) -> str:
        return ""

    return with_each_value(one, blank) == with_each_value(other, blank)


def variable_name(text: str) -> str:
    name = re.sub(r"\W+", "_", text, flags=re.ASCII).strip("_").upper()
    if not name[:1].isalpha():
        return f"_{name}"
    return name


class Variables:
    """The variables that stand for values in a project's file. No two different values get the same one."""

    def __init__(self, in_the_file: Servers, *to_be_added: Servers | Table) -> None:
        # The values behind the variables that these already use are not known, so those names are not given out.
        self._taken = set(_ANY_REFERENCE.findall(dumps(in_the_file)))
        self._taken.update(_REFERENCE.findall(dumps(to_be_added)))
        self._values: Table = {}
        self._notes: dict[str, list[str]] = {}

    def share(self, servers: Servers) -> Servers:
        """Entries that the user typed, as the file may hold them. Raises UsageError for one that it may not."""
        self._taken.update(_REFERENCE.findall(dumps(servers)))
        for name, settings in servers.items():
            _require_no_evident_secret(name, settings)
        return {name: self.refer_to_values(name, settings) for name, settings in servers.items()}

    def refer_to_values(self, server: str, settings: ServerSettings) -> ServerSettings:
        def refer(name: str, value: str) -> str:
            is_variable = name in settings.env
            return self.refer(server, name, value, prefixed=not is_variable)

        return with_each_value(settings, refer)

    def refer_to_tables(self, server: str, env: Table, headers: Table) -> tuple[Table, Table]:
        env = {name: self.refer(server, name, value) for name, value in env.items()}
        headers = {name: self.refer(server, name, value, prefixed=name not in env) for name, value in headers.items()}
        return env, headers

    def refer(self, server: str, name: str, value: str, *, prefixed: bool = False) -> str:
        """What to write in place of `value`. Its variable is called `name`, if that is free and not `prefixed`."""
        if is_only_references(value):
            return value
        wanted = name
        if prefixed:
            wanted = f"{server}_{name}"
        with_default = _REFERENCE_WITH_DEFAULT.fullmatch(value)
        if with_default:
            wanted = with_default[1]
            value = os.environ.get(wanted) or with_default[2]
        variable = self._free_name(server, wanted, value)
        self._values[variable] = value
        self._note(server, f"export {variable} with the whole value of {name}, which stays out of this file")
        return f"${{{variable}}}"

    def refer_to_unknown(self, server: str, name: str) -> str:
        """A reference for a value that the user has yet to give."""
        variable = self._free_name(server, name, os.environ.get(name))
        self._taken.add(variable)
        self._note(server, f"export {variable} with the value of {name}")
        return f"${{{variable}}}"

    def notes(self, *servers: str) -> list[str]:
        """What the user has to export for these servers."""
        notes = []
        for server in servers:
            notes += self._notes.get(server, [])
        return notes

    def export(self) -> None:
        """Set the variables in this process, so that an entry can be tried as it is written."""
        os.environ.update({variable: expand(value) for variable, value in self._values.items()})

    def _note(self, server: str, text: str) -> None:
        self._notes.setdefault(server, []).append(f"{server}: {text}")

    def _free_name(self, server: str, name: str, value: str | None) -> str:
        variable = name
        if not re.fullmatch(r"[A-Z_][A-Z\d_]*", name, re.ASCII):
            variable = variable_name(name)
        if self._is_free(variable, value):
            return variable
        prefix = f"{variable_name(server)}_"
        stem = prefix + variable.removeprefix(prefix)
        variable = stem
        number = 1
        while not self._is_free(variable, value):
            number += 1
            variable = f"{stem}_{number}"
        return variable

    def _is_free(self, variable: str, value: str | None) -> bool:
        if variable in self._taken:
            return False
        if variable in self._values:
            return self._values[variable] == value
        # One that is set to something else, such as PATH, would hand the server that value with no error.
        return os.environ.get(variable, value) == value

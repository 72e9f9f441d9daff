"""Other hosts' references to variables, rewritten as `${VAR}`."""

import os
import re
from pathlib import Path
from typing import Any

from mcphost.config.dialects.dialect import START_FOLDER, Dialect, Entry, LeftOutError, literal

_REFERENCE = re.compile(r"(?<!\$)\$\{([^}]+)\}")
_FROM_ENVIRONMENT = re.compile(r"^env:(//)?")  # the editors' ${env:VAR}, and the Go mcphost's ${env://VAR}
_KNOWN_TO_THE_HOST_ALONE = re.compile(r"(command|config|workspaceFolder):(?!-)|user_config\.")
_SYSTEM_VARIABLES = ("PATH", "HOME", "USER", "USERNAME", "PWD", "HOST", "HOSTNAME", "NAME", "SHELL", "LANG", "LANGUAGE")


def reference(variable: object) -> str:
    return "${" + str(variable) + "}"


def rewrite(value: Any, entry: Entry, dialect: Dialect) -> Any:
    if isinstance(value, dict):
        return {key: rewrite(item, entry, dialect) for key, item in value.items()}
    if isinstance(value, list):
        return [rewrite(item, entry, dialect) for item in value]
    if not isinstance(value, str):
        return value
    return _REFERENCE.sub(lambda match: _rewrite_one(match[1], entry, dialect), dialect.prepare_text(value))


def _rewrite_one(inside: str, entry: Entry, dialect: Dialect) -> str:
    """`inside` is what stands between the braces."""
    name = inside.partition(":-")[0]
    value = dialect.variable(entry, name) or _editor_variable(name, entry, dialect)
    if value:
        return value
    if inside.startswith("input:"):
        return _replace_prompt(inside, entry, dialect)
    if _KNOWN_TO_THE_HOST_ALONE.match(inside):
        raise LeftOutError(f"only {dialect.host} knows the value of {reference(inside)}. Write the value in its place")
    return reference(_FROM_ENVIRONMENT.sub("", inside))


def _editor_variable(name: str, entry: Entry, dialect: Dialect) -> str | None:
    """What VS Code defines. Cursor and others took these over, and READMEs use them for any host."""
    if name == "userHome":
        return "${HOME}"
    if name in ("pathSeparator", "/"):
        return "/"
    if name in ("workspaceFolder", "workspaceRoot"):
        return literal(dialect.project(entry) or "") or START_FOLDER
    if name == "workspaceFolderBasename":
        workspace = dialect.project(entry) or Path.cwd()
        return literal(workspace.name)
    return None


def _replace_prompt(prompt: str, entry: Entry, dialect: Dialect) -> str:
    """VS Code asks the user for an `${input:id}`. Here a variable holds the answer."""
    variable = re.sub(r"\W", "_", prompt.removeprefix("input:"), flags=re.ASCII).upper()
    if variable in _SYSTEM_VARIABLES or variable[:1].isdigit():
        variable = f"INPUT_{variable}"
    note = f"{entry.name}: export {variable}, which takes the place of the prompt {reference(prompt)}"
    if variable in os.environ:
        dialect.import_notes.append(note)
    else:
        dialect.notes.append(note)
    return reference(variable)

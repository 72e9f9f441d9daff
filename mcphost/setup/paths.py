"""The paths in an entry that moves from one file to another."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote

from msgspec import structs

from mcphost.config.dialects.dialect import START_FOLDER, literal
from mcphost.config.masking import with_each_command
from mcphost.config.settings import SandboxSettings, ServerSettings
from mcphost.setup.sharing import with_each_text

_NOT_RELATIVE = re.compile(r"[~/]|\$\{|\w:[\\/]")  # from home, the root, a variable or a drive
_REFERENCE = r"\$\{[^}]*\}"  # no other can stand inside one
# In a URL a path follows two slashes, as in `file://`, or three, as in `sqlite:///`.
_BEFORE_A_PATH = r"""^|:///?|[\s=,;:"'\[]"""
_BEFORE_OUR_OWN_HOME = r"""^|:///?|[\s=,;"'\[]"""  # after a colon, as in `-v cache:/root`, it is a container's
_AFTER_A_FOLDER = r"""(?=$|[/\s,;:"'\]])"""


def anchored(settings: ServerSettings, folder: Path) -> ServerSettings:
    """A relative path starts at the file that declares it, which is in `folder`."""

    def anchor(path: str) -> str:
        if path.startswith("file://") or _NOT_RELATIVE.match(path):
            return path
        return os.path.normpath(folder / path)

    return _with_each_path(settings, anchor)


def portable(settings: ServerSettings) -> ServerSettings:
    """A project's file is in the working folder, and must still be right in someone else's copy of the project."""
    settings = _with_each_path(settings, _portable_path)
    if settings.cwd == ".":
        settings = structs.replace(settings, cwd=None)
    # A program may need a whole path, as Docker does for a volume. So these get a variable, and not a relative one.
    settings = structs.replace(settings, command=settings.command and _with_variables(settings.command))
    settings = with_each_command(settings, lambda words: list(map(_with_variables, words)))
    return with_each_text(settings, _with_variables)


def _portable_path(path: str) -> str:
    plain = Path(path)
    if path.startswith("file://"):  # a root
        plain = Path(unquote(path.removeprefix("file://")))
    if plain.is_relative_to(Path.cwd()):
        return str(plain.relative_to(Path.cwd()))
    if plain.is_relative_to(Path.home()):
        return _with_variables(str(plain))
    return path


def _with_variables(text: str) -> str:
    """Where the project is the home folder or holds it, a path there is the user's and not the project's."""
    if Path.home().is_relative_to(Path.cwd()):
        return _with_project(_with_home(text))
    return _with_home(_with_project(text))


def _with_project(text: str) -> str:
    return _replace_folder(text, Path.cwd(), START_FOLDER, _BEFORE_A_PATH)


def _with_home(text: str) -> str:
    return _replace_folder(text, Path.home(), "${HOME}", _BEFORE_OUR_OWN_HOME)


def _replace_folder(text: str, folder: Path, variable: str, before: str) -> str:
    def replace(found: re.Match[str]) -> str:
        if found["before"] is None:
            return found[0]
        return found["before"] + variable

    if folder == Path("/"):
        return text
    return re.sub(f"{_REFERENCE}|(?P<before>{before}){re.escape(literal(folder))}{_AFTER_A_FOLDER}", replace, text)


def _with_each_path(settings: ServerSettings, change: Callable[[str], str]) -> ServerSettings:
    sandbox = settings.sandbox
    if isinstance(sandbox, SandboxSettings):
        sandbox = structs.replace(sandbox, read=list(map(change, sandbox.read)), write=list(map(change, sandbox.write)))
    return structs.replace(
        settings,
        sandbox=sandbox,
        cwd=settings.cwd and change(settings.cwd),
        env_file=settings.env_file and change(settings.env_file),
        roots=[change(root) for root in settings.roots],
    )

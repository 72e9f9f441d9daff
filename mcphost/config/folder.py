"""Whether the working folder decides what a server's command runs, or what it works on."""

import os
import re
from itertools import pairwise
from pathlib import Path

from mcphost.config.settings import ServerSettings
from mcphost.patterns import lazy_pattern

_WORD_BREAK = lazy_pattern(r"""[\s=,:;&|"']+""")  # inside --db=a.db, or a line for a shell
_RELATIVE = lazy_pattern(r"\.\.?(/.*)?|[^/~].*\.(db|sqlite3?|jsonl?)")  # whether or not the file is there yet
_SHELLS_FOLDER = lazy_pattern(r"\$\{?PWD\b|(\$\(|`)\s*pwd\b")
# A plain word under such a name is no file, even where one is called the same: NODE_ENV=test, --log-level info.
_SETTING_NAME = r"(?i:(?!virtual_)[\w-]*(?<![a-z])(?:env|environment|mode|level|stage|profile|debug|transport|user))"
_SETTING = lazy_pattern(rf"(?<!\S){_SETTING_NAME}=[\w-]+(?!\S)")
_IMPLIED_SUFFIXES = (".py", ".js")  # as in `python -m server` and `node server`
_OWN_FOLDER_FLAGS = {"--directory", "--project", "--no-project", "--prefix", "--cwd", "--manifest-path", "-C"}
# Programs that run whatever the nearest project says, each with the files that they look for.
_PROJECT_FILES = {
    ("uv", "poetry", "pdm", "hatch", "pixi"): ("pyproject.toml", ".venv", "pixi.toml"),
    ("pipenv",): ("Pipfile",),
    ("npm", "pnpm", "yarn", "bun", "deno"): ("package.json", "deno.json"),
    ("cargo",): ("Cargo.toml",),
    ("go",): ("go.mod",),
    ("bundle",): ("Gemfile",),
    ("mvn", "gradle"): ("pom.xml", "build.gradle", "build.gradle.kts"),
    ("dotnet",): ("*.csproj",),
    ("make", "just"): ("[Mm]akefile", "[Jj]ustfile"),
    ("compose", "docker-compose"): ("*compose.y*ml",),
}


def depends_on_folder(settings: ServerSettings, folder: str) -> bool:
    if not settings.command:
        return False
    if "/" in settings.command and not os.path.isabs(settings.command):
        return True
    texts = _without_settings(settings)
    if any(_SHELLS_FOLDER.search(text) for text in texts):
        return True
    words = _words(texts)
    programs = words | {os.path.basename(settings.command)}
    if any(_names_a_file(word, folder) for word in words):
        return True
    if programs & {"npx", "bunx"} and _has_own_packages(words, Path(folder)):
        return True
    if words & _OWN_FOLDER_FLAGS:
        return False
    return _runs_a_project(programs, Path(folder))


def possible_paths(args: list[str]) -> set[str]:
    """All that a command's arguments could mean as a file."""
    words = set(args)
    for text in args:
        if not text.startswith("{"):  # JSON is data, not a line of words
            words.update(_WORD_BREAK.split(text))
    return {name for word in words if word for name in _file_names(word)}


def _without_settings(settings: ServerSettings) -> list[str]:
    """The arguments and the values of variables, without those that only choose a mode."""
    texts = []
    for name, value in settings.env.items():
        if isinstance(value, str) and not _SETTING.fullmatch(f"{name}={value}"):
            texts.append(value)
    for before, word in pairwise(["", *settings.args]):
        if before.startswith("--") and _SETTING.fullmatch(f"{before}={word}"):
            continue
        if "=" in word:  # most commands have none, and so never wait for the pattern to compile
            word = _SETTING.sub("", word)
        texts.append(word)
    return texts


def _words(texts: list[str]) -> set[str]:
    """Each text whole, since a path may hold spaces, and in pieces."""
    words = set()
    for text in texts:
        if os.path.isabs(text) and os.path.exists(text):
            continue
        words.add(text)
        words.update(_WORD_BREAK.split(text))
    return {word for word in words if word and not os.path.isabs(word)}


def _names_a_file(word: str, folder: str) -> bool:
    if not _WORD_BREAK.search(word) and _RELATIVE.fullmatch(word):
        return True
    return any(os.path.exists(f"{folder}/{name}") for name in _file_names(word))


def _file_names(word: str) -> list[str]:
    module = word.replace(".", "/")
    return [word, module, *(module + suffix for suffix in _IMPLIED_SUFFIXES)]


def _has_own_packages(words: set[str], folder: Path) -> bool:
    """npx prefers a project's own copy of a package, and fetches from the index that its `.npmrc` names."""
    packages = {re.sub(r"(?<=.)@.*", "", word) for word in words}
    for project in (folder, *folder.parents):
        if os.path.exists(project / "package.json") and os.path.exists(project / ".npmrc"):
            return True
        for place in ("node_modules", "node_modules/.bin"):
            if any(os.path.exists(project / place / package) for package in packages):
                return True
    return False


def _runs_a_project(programs: set[str], folder: Path) -> bool:
    for runners, globs in _PROJECT_FILES.items():
        if programs.intersection(runners) and any(_is_in_or_above(folder, glob) for glob in globs):
            return True
    return False


def _is_in_or_above(folder: Path, glob: str) -> bool:
    return any(any(project.glob(glob)) for project in (folder, *folder.parents))

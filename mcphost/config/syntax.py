"""A config file's text to plain data: TOML, JSON with comments, or YAML."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any

from mcphost.data import Json, without_surrogates
from mcphost.errors import ConfigError

MAX_CONFIG_BYTES = 64 * 1024 * 1024  # Claude Code keeps its history in its config file
_STRING = r'("(?:[^"\\\n]++|\\.)*+")'
_COMMENTS = re.compile(_STRING + r"|//[^\r\n]*|/\*.*?\*/", re.DOTALL)
_TRAILING_COMMAS = re.compile(_STRING + r"|,(?=\s*[\]}])")
_PASTED = {
    "[“”‘’]": "Replace the curly quotes with straight ones.",
    "[\xa0\u202f\u200b]": "Replace the no-break or invisible space with a plain one.",
    "^```": "Remove the Markdown fence: the lines of three backticks.",
    "\r.": "Save the file with LF or CRLF line ends.",
}


def is_toml(path: Path, text: str) -> bool:
    suffix = path.suffix.lower()
    return suffix == ".toml" or (
        suffix not in (".json", ".jsonc", ".yml", ".yaml") and not text.lstrip().startswith(("{", "/"))
    )


def parse(path: Path, text: str) -> Json:
    """Raises ConfigError with the file, the line and, where there is a usual one, the fix."""
    try:
        if is_toml(path, text):
            data = _toml(path, text)
        else:
            data = _yaml(path, text) if path.suffix.lower() in (".yml", ".yaml") else parse_json(str(path), text)
    except RecursionError:
        raise ConfigError(f"{path} is nested too deeply to be a config file.") from None
    if not isinstance(data, dict):
        raise ConfigError(f'{path} should hold an object, like {{"mcpServers": {{...}}}}.')
    return data


def parse_json(where: str, text: str) -> Any:
    def blank(match: re.Match[str]) -> str:  # spaces keep every line and column where it was
        return match[1] or re.sub(r"[^\n]", " ", match[0])

    def unique(pairs: list[tuple[str, Any]]) -> Json:
        found: Json = {}
        for key, value in pairs:
            if key in found and found[key] != value:
                raise ConfigError(f"{where}: the key '{key}' appears twice in one object. Rename or remove one.")
            found[key] = value
        return found

    try:
        plain = _TRAILING_COMMAS.sub(blank, _COMMENTS.sub(blank, text))
        data = json.loads(plain if plain.strip() else "{}", object_pairs_hook=unique)
        # Other hosts leave half a surrogate pair in their histories.
        return without_surrogates(data) if "\\ud" in text.lower() else data
    except json.JSONDecodeError as error:
        hint = "Check the commas, double quotes and brackets there."
        if "escape" in error.msg:
            hint = "In JSON, write each backslash twice."
        hint = _pasted_hint(text[error.pos : error.pos + 3]) or hint
        problem = error.msg.removesuffix(" at")
        raise ConfigError(f"{where}, line {error.lineno}, column {error.colno}: {problem}. {hint}") from None


def _pasted_hint(near: str) -> str | None:
    return next((hint for pattern, hint in _PASTED.items() if re.search(pattern, near)), None)


def _toml(path: Path, text: str) -> Json:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        problem, _, place = str(error).removesuffix(")").rpartition(" (at ")
        number = re.search(r"line (\d+)", place)
        line = text.split("\n")[int(number[1]) - 1] if number else ""
        hint = 'Check that line: a setting looks like key = "value".'
        if "\\" in line:
            hint = "Put a value with backslashes in single quotes, like 'C:\\tools\\server.exe'."
        elif pasted := _pasted_hint(line.removesuffix("\r")):
            hint = pasted
        elif line.lstrip().startswith("{"):
            hint = "This looks like JSON: name the file .json, or run `mcphost import FILE`."
        raise ConfigError(f"{path}, {place}: {problem}. {hint}") from None


def _yaml(path: Path, text: str) -> Any:
    import yaml

    try:
        return yaml.safe_load(text) or {}
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ConfigError(f"{path}, line {line}: {error.problem}. Check the indentation and quotes there.") from None
    except yaml.YAMLError as error:
        raise ConfigError(f"{path} is not valid YAML: {error}") from None

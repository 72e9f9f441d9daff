"""A config file's text to plain data: TOML, JSON with comments, or YAML."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any

from mcphost.data import Json, without_surrogates
from mcphost.errors import ConfigError
from mcphost.patterns import lazy_pattern

MAX_CONFIG_BYTES = 64 * 1024 * 1024  # Claude Code keeps its history in its config file
_STRING = r'("(?:[^"\\\n]++|\\.)*+")'
_COMMENTS = lazy_pattern(_STRING + r"|//[^\r\n]*|/\*.*?\*/", re.DOTALL)
_TRAILING_COMMAS = lazy_pattern(_STRING + r"|,(?=\s*[\]}])")
_YAML_SUFFIXES = (".yml", ".yaml")
_PASTING_MISTAKES = {
    "[“”‘’]": "Replace the curly quotes with straight ones.",
    "[\xa0\u202f\u200b]": "Replace the no-break or invisible space with a plain one.",
    "^```": "Remove the Markdown fence: the lines of three backticks.",
    "\r.": "Save the file with LF or CRLF line ends.",
}


def is_toml(path: Path, text: str) -> bool:
    suffix = path.suffix.lower()
    if suffix == ".toml":
        return True
    if suffix in (".json", ".jsonc", *_YAML_SUFFIXES):
        return False
    looks_like_json = text.lstrip().startswith(("{", "/"))
    return not looks_like_json


def parse(path: Path, text: str) -> Json:
    """Raises ConfigError with the file, the line and, where there is a usual one, the fix."""
    try:
        if is_toml(path, text):
            data = _toml(path, text)
        elif path.suffix.lower() in _YAML_SUFFIXES:
            data = _yaml(path, text)
        else:
            data = parse_json(str(path), text)
    except RecursionError:
        raise ConfigError(f"{path} is nested too deeply to be a config file.") from None
    if not isinstance(data, dict):
        raise ConfigError(f'{path} should hold an object, like {{"mcpServers": {{...}}}}.')
    return data


def parse_json(where: str, text: str) -> Any:
    def without_duplicates(pairs: list[tuple[str, Any]]) -> Json:
        found: Json = {}
        for key, value in pairs:
            if key in found and found[key] != value:
                raise ConfigError(f"{where}: the key '{key}' appears twice in one object. Rename or remove one.")
            found[key] = value
        return found

    plain = _COMMENTS.sub(_blank_unless_string, text)
    plain = _TRAILING_COMMAS.sub(_blank_unless_string, plain)
    if not plain.strip():
        return {}
    try:
        data = json.loads(plain, object_pairs_hook=without_duplicates)
    except json.JSONDecodeError as error:
        problem = error.msg.removesuffix(" at")
        hint = _json_hint(error, text)
        raise ConfigError(f"{where}, line {error.lineno}, column {error.colno}: {problem}. {hint}") from None
    if "\\ud" in text.lower():  # other hosts leave half a surrogate pair in their histories
        return without_surrogates(data)
    return data


def _blank_unless_string(match: re.Match[str]) -> str:
    """Spaces keep every line and column where it was."""
    string = match[1]
    if string:
        return string
    return re.sub(r"[^\n]", " ", match[0])


def _json_hint(error: json.JSONDecodeError, text: str) -> str:
    pasted = _pasted_hint(text[error.pos : error.pos + 3])
    if pasted:
        return pasted
    if "escape" in error.msg:
        return "In JSON, write each backslash twice."
    return "Check the commas, double quotes and brackets there."


def _pasted_hint(near: str) -> str | None:
    for pattern, hint in _PASTING_MISTAKES.items():
        if re.search(pattern, near):
            return hint
    return None


def _toml(path: Path, text: str) -> Json:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        problem, _, place = str(error).removesuffix(")").rpartition(" (at ")
        hint = _toml_hint(_line_at(place, text))
        raise ConfigError(f"{path}, {place}: {problem}. {hint}") from None


def _line_at(place: str, text: str) -> str:
    """`place` is like "line 3, column 7", or "end of document"."""
    number = re.search(r"line (\d+)", place)
    if not number:
        return ""
    return text.split("\n")[int(number[1]) - 1]


def _toml_hint(line: str) -> str:
    if "\\" in line:
        return "Put a value with backslashes in single quotes, like 'C:\\tools\\server.exe'."
    pasted = _pasted_hint(line.removesuffix("\r"))
    if pasted:
        return pasted
    if line.lstrip().startswith("{"):
        return "This looks like JSON: name the file .json, or run `mcphost import FILE`."
    return 'Check that line: a setting looks like key = "value".'


def _yaml(path: Path, text: str) -> Any:
    import yaml

    try:
        _refuse_repeated_keys(path, yaml.compose(text, yaml.SafeLoader), set())
        return yaml.safe_load(text) or {}
    except yaml.MarkedYAMLError as error:
        line = 1
        if error.problem_mark:
            line = error.problem_mark.line + 1
        near = "\n".join(text.splitlines()[line - 1 : line])
        hint = _pasted_hint(near) or "Check the indentation and quotes there."
        raise ConfigError(f"{path}, line {line}: {error.problem}. {hint}") from None
    except yaml.YAMLError as error:
        raise ConfigError(f"{path} is not valid YAML: {error}") from None


def _refuse_repeated_keys(path: Path, node: Any, seen: set[int]) -> None:
    """PyYAML keeps the last, which would lose a server unnoticed. `seen` is there because an alias repeats a node."""
    if node is None or node.id != "mapping" or id(node) in seen:
        return
    seen.add(id(node))
    keys = set()
    for key, value in node.value:
        name = str(key.value)
        if name in keys and name != "<<":
            line = key.start_mark.line + 1
            raise ConfigError(f"{path}, line {line}: the key '{name}' appears twice. Rename or remove one.")
        keys.add(name)
        _refuse_repeated_keys(path, value, seen)

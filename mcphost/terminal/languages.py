"""Which language an argument is written in. A wrong guess costs only the right colours."""

import os
import re

from mcphost.data import Json

_SQL = re.compile(r"\s*(select|insert|update|delete|create|alter|drop|with|pragma|explain|truncate)\s", re.IGNORECASE)
_JAVASCRIPT = re.compile(r"=>|\b(const|let|var|function)\s|\b(document|window|console)\.")


def language_of(path: str, text: str, main_path: str, arguments: Json) -> str:
    """A name that Pygments may know, or "" for plain text. `path` leads to `text` inside the arguments."""
    name = re.sub(r"\[\d+\]", "", path).rpartition(".")[2].lower()
    if "sql" in name or (name.endswith(("query", "queries", "statement", "statements")) and _SQL.match(text)):
        return "sql"
    if name.endswith(("command", "commands", "cmd", "shell", "bash")):
        return "bash"
    if name in ("patch", "diff"):
        return "diff"
    if name in ("code", "script", "function", "expression", "source_code"):
        return _language_of_code(text, arguments)
    if name.endswith(("content", "contents", "text")):
        return os.path.splitext(main_path)[1].removeprefix(".")
    return ""


def _language_of_code(text: str, arguments: Json) -> str:
    declared = arguments.get("language")
    if isinstance(declared, str):
        return declared
    start = text[:2000]
    if re.match(r"#!.*sh\b", start):
        return "bash"
    if _JAVASCRIPT.search(start):
        return "javascript"
    return "python"

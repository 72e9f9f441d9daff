"""`call --file KEY=PATH`."""

import os
from functools import partial

from mcphost.data import dumps
from mcphost.errors import UsageError
from mcphost.files import read_bytes
from mcphost.threads import in_thread


async def pairs_from_files(words: list[str], *, stdin_is_taken: bool) -> list[str]:
    """As `KEY:=JSON` words, so that each key is checked like any other and each text stays a string."""
    pairs = []
    for word in words:
        key, _, path = word.partition("=")
        if not (key and path):
            raise UsageError(f"--file takes KEY=PATH, and '{word}' is not that. Write it like content=notes.md.")
        if path == "-":
            if stdin_is_taken:
                raise UsageError(f"Standard input can be read only once. Give '{key}' a file.")
            stdin_is_taken = True
        text = await in_thread(partial(_exact_text, path))
        pairs.append(f"{key}:={dumps(text)}")
    return pairs


def _exact_text(path: str) -> str:
    """With its line ends and any byte order mark, since a tool may write it out again."""
    data = read_bytes(os.path.expanduser(path))
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(
            f"{path}, line {line}: this is not UTF-8 text, which --file needs. Save it as UTF-8."
        ) from None

"""What every command needs of its command line and its folder, checked once before it starts."""

import math
import os
import sys
from collections.abc import Mapping

from mcphost.errors import UsageError

_LARGEST = 2**63 - 1  # that SQLite and Python's slices take


def check_start(options: Mapping[str, object]) -> None:
    if not all(map(_is_utf8, sys.argv)):
        raise UsageError("The command line holds bytes that are not UTF-8. Pass such text through a file.")
    for name, value in options.items():
        _check_number(f"--{name.replace('_', '-')}", value)
    _check_folder()


def _check_number(option: str, value: object) -> None:
    if isinstance(value, int) and abs(value) > _LARGEST:
        raise UsageError(f"The number for {option} is too large. Use a smaller one.")
    if isinstance(value, float) and math.isnan(value):
        raise UsageError(f"{option} takes a number, and 'nan' is not one.")


def _check_folder() -> None:
    try:
        folder = os.getcwd()
    except FileNotFoundError:
        raise UsageError("The current folder no longer exists. Change to another one.") from None
    if not _is_utf8(folder):
        shown = _spelt_out(folder)
        raise UsageError(f"The name of the current folder is not UTF-8: {shown}. Rename it, or use another one.")


def _is_utf8(text: str) -> bool:
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True


def _spelt_out(name: str) -> str:
    """A name from the system, with each byte that is not UTF-8 as an escape."""
    return os.fsencode(name).decode(errors="backslashreplace")

"""Showing a long text in the user's pager."""

import os
import sys

from mcphost.platform import lending
from mcphost.platform.attached import run_attached

_COMMAND_NOT_FOUND = 127  # a shell's exit status


async def page(text: str, *, just_asked_for: bool = False) -> None:
    """`text` must already be safe for a terminal. It is printed where there is no pager."""
    async with lending.borrowed(just_asked_for=just_asked_for):
        status = await run_attached(os.environ.get("PAGER") or "less", text.encode() + b"\n")
    if status == _COMMAND_NOT_FOUND:
        print(text, file=sys.stderr)

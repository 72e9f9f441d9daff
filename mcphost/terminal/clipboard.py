"""The clipboard, reached through the terminal, so that over SSH it is the user's own."""

import base64
import sys

from mcphost.errors import UsageError
from mcphost.platform import lending
from mcphost.text import visible


async def send_to_clipboard(text: str) -> None:
    """By OSC 52. A terminal never says whether it did as it was asked."""
    if not sys.stderr.isatty():
        raise UsageError("There is no terminal to reach a clipboard through. /export writes a file.")
    safe_to_paste = visible(text)
    encoded = base64.b64encode(safe_to_paste.encode()).decode()
    async with lending.borrowed():
        sys.stderr.write(f"\x1b]52;c;{encoded}\x07")
        sys.stderr.flush()

"""Showing a long text in the user's pager."""

import sys

from mcphost.platform import lending
from mcphost.platform.terminal import run_pager
from mcphost.threads import in_thread


async def page(text: str) -> None:
    """`text` must already be safe for a terminal. It is printed where there is no pager."""
    async with lending.borrowed():
        has_pager = await in_thread(lambda: run_pager(text))
    if not has_pager:
        print(text, file=sys.stderr)

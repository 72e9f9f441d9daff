"""The progress bar of a model's download."""

import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from rich.console import Console
from rich.filesize import decimal
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn, TransferSpeedColumn

from mcphost import platform
from mcphost.platform import lending
from mcphost.terminal.lines import confirm
from mcphost.text import shorten, visible

if TYPE_CHECKING:
    from mcphost.api.setup import Download, PullProgress


async def ask_to_download(download: "Download") -> bool:
    size = decimal(download.size)
    return await confirm(f"Ollama has no model that takes tools. Download {download.model} (about {size})?")


@asynccontextmanager
async def progress_bar() -> AsyncIterator[Callable[["PullProgress"], None]]:
    """Gives the function that moves the bar. It leaves nothing on the screen."""
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        DownloadColumn(),
        TransferSpeedColumn(),
        TimeRemainingColumn(),
        # Not `sys.stderr`, where the chat holds back all text while its terminal is borrowed.
        console=Console(file=sys.__stderr__),
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    task = bar.add_task("starting", total=None)

    def move(progress: "PullProgress") -> None:
        status = visible(shorten(progress.status, 24))
        bar.update(task, description=status, completed=progress.done, total=progress.total or None)

    async with lending.borrowed():
        with platform.no_echo(), bar:
            yield move

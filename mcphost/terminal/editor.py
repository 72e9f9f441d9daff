"""Changing a text in the user's editor."""

import shlex
import tempfile
from pathlib import Path

from mcphost.platform.attached import run_attached
from mcphost.platform.terminal import chosen_editor

EDITOR_FAILED = "The editor failed, so nothing was changed. Check VISUAL or EDITOR."


async def edited(text: str, file_name: str) -> str | None:
    """None if the editor fails. Nothing else may use the terminal meanwhile."""
    editor = chosen_editor() or "vi"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, file_name)
        path.write_text(text, "utf-8", "replace")
        status = await run_attached(f"{editor} {shlex.quote(str(path))}")
        if status != 0 or not path.exists():
            return None
        return path.read_text("utf-8-sig", "replace").removesuffix("\n")

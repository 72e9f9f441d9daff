"""Showing the config, and having a person edit it."""

from pathlib import Path
from typing import Any

import tomli_w

from mcphost.api.editing import ConfigEditor
from mcphost.data import Json
from mcphost.errors import ConfigError, UsageError
from mcphost.platform.terminal import chosen_editor, run_editor
from mcphost.terminal.plain import can_ask, note, out


def show_config(in_effect: Json) -> None:
    settings = {key: value for key, value in in_effect.items() if value}
    lines = [f"# In use: {path}" for path in settings.pop("files", [])]
    if not lines:
        lines.append("# No config file is in use. `mcphost add` and `mcphost config --edit` make one.")
    if "untrusted" in settings:
        lines.append(f"# Not trusted: {settings.pop('untrusted')}")
    out("\n".join([*lines, "", tomli_w.dumps(_without_nulls(settings)).rstrip()]))


async def edit_until_right(editor: ConfigEditor) -> None:
    """Raises ConfigError if the person leaves the file wrong."""
    while True:
        try:
            editor.edit_by_hand(_run_editor)
        except ConfigError as error:
            if not await _wants_another_go(error):
                raise
        else:
            note(f"{editor.path} has no errors.")
            return


def _run_editor(path: Path) -> None:
    editor = chosen_editor() or "vi"
    if not run_editor(editor, path):
        raise UsageError(f"The editor `{editor}` failed. Set VISUAL or EDITOR to one that works.")


async def _wants_another_go(error: ConfigError) -> bool:
    if not can_ask():
        return False
    from mcphost.terminal.lines import confirm

    note(str(error))
    return await confirm("Edit it again?")


def _without_nulls(value: Any) -> Any:
    """TOML has none, though a config in JSON may."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_without_nulls(item) for item in value if item is not None]
    return value

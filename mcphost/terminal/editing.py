"""Letting the user change a call's arguments before it runs."""

import tempfile
from pathlib import Path

from rich.console import Console

from mcphost.data import Json, dumps
from mcphost.errors import UsageError
from mcphost.platform import lending
from mcphost.platform.terminal import chosen_editor, run_editor
from mcphost.schema.arguments import argument_problems, json_arguments
from mcphost.terminal.console import literal
from mcphost.terminal.lines import ask_line
from mcphost.threads import in_thread


async def edit_arguments(console: Console, arguments: Json, schema: Json) -> Json | None:
    """None if the user gives up. A draft that is wrong comes back to be corrected."""
    draft = await _first_draft(console, arguments)
    while draft:
        problem = _problem_with(draft, schema)
        if not problem:
            return json_arguments(draft)
        console.print(literal(f"Your edit was not taken: {problem}. Correct it, or clear the line.", "yellow"))
        draft = await ask_line("arguments: ", default=draft)
    return None


async def _first_draft(console: Console, arguments: Json) -> str | None:
    editor = chosen_editor()
    if not editor:
        return await ask_line("arguments: ", default=dumps(arguments, indent=0), fresh=False)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "arguments.json")
        path.write_text(dumps(arguments, indent=2), "utf-8")
        async with lending.borrowed():
            succeeded = await in_thread(lambda: run_editor(editor, path))
        if not succeeded or not path.exists():
            console.print(literal("The editor failed, so nothing was changed.", "yellow"))
            return None
        return path.read_text("utf-8-sig", "replace").strip()


def _problem_with(draft: str, schema: Json) -> str | None:
    try:
        return argument_problems(schema, json_arguments(draft))
    except UsageError as error:
        cause, _, _advice_for_the_shell = str(error).partition(". Write")
        return cause.rstrip(".")

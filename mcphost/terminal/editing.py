"""Letting the user change a call's arguments before it runs."""

from rich.console import Console

from mcphost.data import Json, dumps
from mcphost.platform import lending
from mcphost.platform.terminal import chosen_editor
from mcphost.schema.arguments import NotArgumentsError, argument_problems, json_arguments
from mcphost.terminal.console import literal
from mcphost.terminal.editor import EDITOR_FAILED, edited
from mcphost.terminal.lines import ask_line


async def edit_arguments(console: Console, arguments: Json, schema: Json) -> Json | None:
    """None if the user gives up. A draft that is wrong comes back to be corrected."""
    draft = await _first_draft(console, arguments)
    while draft:
        problem = _problem_with(draft, schema)
        if not problem:
            return json_arguments(draft)
        console.print(literal(f"Your edit cannot be used: {problem}. Correct it, or clear the line.", "yellow"))
        draft = await ask_line("arguments: ", default=draft, follows_up=True)
    return None


async def _first_draft(console: Console, arguments: Json) -> str | None:
    if not chosen_editor():
        return await ask_line("arguments: ", default=dumps(arguments, indent=0), fresh=False, follows_up=True)
    async with lending.borrowed(just_asked_for=True):
        draft = await edited(dumps(arguments, indent=2), "arguments.json")
    if draft is None:
        console.print(literal(EDITOR_FAILED, "yellow"))
        return None
    return draft.strip()


def _problem_with(draft: str, schema: Json) -> str | None:
    try:
        return argument_problems(schema, json_arguments(draft))
    except NotArgumentsError as error:
        return error.problem

"""Filling in a server's form, one field at a time."""

from typing import Any

from rich.console import Console

from mcphost.data import Json, as_text
from mcphost.schema.arguments import coerce
from mcphost.schema.shape import properties
from mcphost.schema.validation import problems
from mcphost.terminal.console import literal
from mcphost.terminal.lines import ask_line
from mcphost.text import visible

_YES_NO = {"y": True, "yes": True, "true": True, "n": False, "no": False, "false": False}


async def fill_in(console: Console, schema: Json) -> Json | None:
    """The result for the server. None if the user declines."""
    content: Json = {}
    while True:
        try:
            content = await _ask_fields(console, schema, content)
        except EOFError:
            return {"action": "cancel"}
        key = await _ask_to_send()
        if key == "y":
            return {"action": "accept", "content": content}
        if key == "n":
            return None


async def _ask_fields(console: Console, schema: Json, earlier: Json) -> Json:
    """The `earlier` answers are the defaults."""
    content = {}
    for name, field in properties(schema).items():
        default = earlier.get(name, field.get("default"))
        value = await _ask_field(console, name, field, default, required=name in schema.get("required", ()))
        if value is not None:
            content[name] = value
    return content


async def _ask_to_send() -> str:
    """One of y, e and n. Enter alone asks again, so that it cannot lose the answers."""
    while True:
        answer = await ask_line([("bold", "Send these answers?"), ("", " [y/e(dit)/n] ")], follows_up=True)
        if answer is None:
            return "n"
        word = answer.strip().lower()
        if word in ("y", "yes", "e", "edit", "n", "no"):
            return word[0]


async def _ask_field(console: Console, name: str, field: Json, default: Any, *, required: bool) -> Any:
    """None for an optional field that is left empty. Raises EOFError at the end of input."""
    options = _options(field)
    _describe(console, field, options)
    label = _label(name, field, default, required=required)
    while True:
        answer = await ask_line(label, choices=list(options), fresh=False, follows_up=True)
        if answer is None:
            raise EOFError
        value = default
        if answer.strip():
            value = _parse(answer, field, is_choice=bool(options))
        if value is None and not required:
            return None
        value = coerce(value, field, field)
        problem = _problem_with(value, field)
        if not problem:
            return value
        console.print(literal(f"That cannot be used: {problem}. Try again.", "yellow"))


def _options(field: Json) -> dict[str, str]:
    """The values of a choice, each with its title."""
    field = field.get("items", field)
    branches = field.get("oneOf") or field.get("anyOf") or []
    titled = [branch for branch in branches if "const" in branch]  # a field that may be null has branches too
    if titled:
        return {option["const"]: option.get("title", option["const"]) for option in titled}
    values = field.get("enum", ())
    titles = field.get("enumNames") or values
    return dict(zip(values, titles, strict=False))


def _describe(console: Console, field: Json, options: dict[str, str]) -> None:
    if field.get("description"):
        console.print(literal(field["description"], "dim"))
    choices = ", ".join(_titled(value, title) for value, title in options.items())
    if choices:
        console.print(literal(f"Choices: {choices}", "dim"))


def _titled(value: object, title: object) -> str:
    if title == value:
        return str(value)
    return f"{value} ({title})"


def _label(name: str, field: Json, default: Any, *, required: bool) -> str:
    label = str(field.get("title", name))
    if field.get("type") == "boolean":
        label += " (y/n)"
    elif field.get("type") == "array":
        label += " (with commas)"

    if isinstance(default, list):
        label += f" [{', '.join(map(as_text, default))}]"
    elif default is not None:
        label += f" [{as_text(default)}]"
    elif not required:
        label += " (optional)"
    return visible(f"{label}: ")


def _parse(answer: str, field: Json, *, is_choice: bool) -> Any:
    kind = field.get("type")
    if kind == "string" and not is_choice:
        return answer  # free text keeps its spaces
    answer = answer.strip()
    if kind == "boolean":
        return _YES_NO.get(answer.lower(), answer)
    if kind == "array":
        return [part.strip() for part in answer.split(",")]
    return answer


def _problem_with(value: Any, field: Json) -> str:
    if value is None:
        return "this one is required"
    return problems(field, value, formats=True)

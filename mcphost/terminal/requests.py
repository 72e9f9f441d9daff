"""What a server may ask of the person: a form, a visit to an address, or the use of the model."""

import threading
import webbrowser
from typing import Any
from urllib.parse import urlsplit

from rich.console import Console, Group
from rich.panel import Panel
from rich.text import Text

from mcphost.data import Json, as_text
from mcphost.schema.arguments import coerce
from mcphost.schema.shape import properties
from mcphost.schema.validation import problems
from mcphost.steps import from_mcp
from mcphost.terminal.console import literal
from mcphost.terminal.lines import ask_line, confirm
from mcphost.text import visible

_YES_NO = {"y": True, "yes": True, "true": True, "n": False, "no": False, "false": False}


def _announce(console: Console, title: str, *lines: str) -> None:
    body = [Text(visible(title, strict=True), "bold"), *(Text(visible(line, strict=True)) for line in lines)]
    console.print(Panel(Group(*body), border_style="cyan", expand=False))


def open_in_browser(url: str) -> None:
    # Some browsers return only when they are closed.
    threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()


async def elicit(console: Console, server: str, params: Json) -> Json | None:
    _announce(console, f"Server '{server}' asks:", params["message"])
    if params.get("mode") == "url":
        return await _visit(console, params["url"])
    if not await confirm("Answer it?"):
        return None
    schema = params["requestedSchema"]
    content: Json = {}
    while True:
        for name, field in properties(schema).items():
            default = content.pop(name, field.get("default"))
            try:
                value = await _field(console, name, field, default, name in schema.get("required", ()))
            except EOFError:
                return {"action": "cancel"}
            if value is not None:
                content[name] = value
        answer: str | None = ""
        while answer is not None and answer.strip().lower()[:1] not in ("y", "e", "n"):  # Enter must not lose them
            answer = await ask_line([("bold", "Send these answers?"), ("", " [y/e(dit)/n] ")])
        if (key := (answer or "n").strip().lower()[0]) != "e":
            return {"action": "accept", "content": content} if key == "y" else None


async def allow_sampling(console: Console, server: str, params: Json, model: str) -> bool:
    lines = [f"system: {params['systemPrompt']}"] if params.get("systemPrompt") else []
    lines += [f"{message['role']}: {from_mcp(message).text}" for message in params["messages"]]
    _announce(
        console, f"Server '{server}' wants {model} to answer this, in up to {params['maxTokens']} tokens:", *lines
    )
    return await confirm("Allow it, and give the server the answer?")


async def browse(console: Console, url: str) -> str | None:
    """Send the user to a login page. Over SSH their browser cannot reach this machine, so they paste where it ended."""
    console.print("Log in at this address:")
    console.print(literal(url, "cyan"), soft_wrap=True)
    open_in_browser(url)
    console.print(Text("If the browser is on another machine, it ends on a page that does not load.", "dim"))
    while (pasted := await ask_line("Paste that page's address here, or just wait: ", fresh=False)) is not None:
        if "state=" in pasted:
            return pasted.strip()
    return None


async def _visit(console: Console, url: str) -> Json | None:
    console.print(Text(visible(url, strict=True), "cyan"), soft_wrap=True)
    try:
        scheme, site = urlsplit(url).scheme, (urlsplit(url).hostname or "").encode("idna").decode()
    except ValueError:
        scheme = site = ""
    if scheme not in ("http", "https") or not site:
        console.print(Text("That is no web address, so it was declined.", "yellow"))
        return None
    if "xn--" in site:
        console.print(Text("Its name has letters that may only look like those of a site you know.", "yellow"))
    if not await confirm(f"Open {visible(site, strict=True)} in your browser?"):
        return None
    open_in_browser(url)
    return {"action": "accept"}


def _options(field: Json) -> dict[str, str]:
    """The values of a choice, each with its title."""
    field = field.get("items", field)
    if titled := field.get("oneOf") or field.get("anyOf"):
        return {option["const"]: option.get("title", option["const"]) for option in titled}
    return dict(zip(field.get("enum", ()), field.get("enumNames") or field.get("enum", ()), strict=False))


async def _field(console: Console, name: str, field: Json, default: Any, required: bool) -> Any:
    options, kind = _options(field), field.get("type")
    choices = ", ".join(f"{value} ({title})" if title != value else f"{value}" for value, title in options.items())
    for text in filter(None, [field.get("description"), choices and f"Choices: {choices}"]):
        console.print(literal(text, "dim"))
    shown = ", ".join(map(as_text, default)) if isinstance(default, list) else as_text(default)
    form = {"boolean": " (y/n)", "array": " (with commas)"}.get(str(kind), "")
    hint = f" [{shown}]" if default is not None else "" if required else " (optional)"
    label = visible(f"{field.get('title', name)}{form}{hint}: ")
    while (answer := await ask_line(label, choices=list(options), fresh=False)) is not None:
        value: Any = answer if kind == "string" and not options else answer.strip()
        if not answer.strip():
            if (value := default) is None and not required:
                return None
        elif kind == "boolean":
            value = _YES_NO.get(value.lower(), value)
        elif kind == "array":
            value = [part.strip() for part in value.split(",")]
        value = coerce(value, field, field)
        if not (wrong := "this one is required" if value is None else problems(field, value, formats=True)):
            return value
        console.print(literal(f"Not taken: {wrong}.", "yellow"))
    raise EOFError

"""What a server may ask of the person: a form, a visit to an address, or the use of the model."""

import threading
import webbrowser
from urllib.parse import parse_qs, urlsplit

from rich.console import Console, Group
from rich.panel import Panel
from rich.text import Text

from mcphost.data import Json
from mcphost.steps import from_mcp
from mcphost.terminal.console import literal
from mcphost.terminal.forms import fill_in
from mcphost.terminal.lines import ask_line, confirm
from mcphost.text import visible


def _announce(console: Console, title: str, *lines: str) -> None:
    body = [Text(visible(title, strict=True), "bold")]
    body += [Text(visible(line, strict=True)) for line in lines]
    console.print(Panel(Group(*body), border_style="cyan", expand=False))


def open_in_browser(url: str) -> None:
    # Some browsers return only when they are closed.
    threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()


async def elicit(console: Console, server: str, params: Json) -> Json | None:
    _announce(console, f"Server '{server}' asks:", params["message"])
    if params.get("mode") == "url":
        return await _visit(console, params)
    if not await confirm("Answer it?"):
        return None
    return await fill_in(console, params["requestedSchema"])


async def allow_sampling(console: Console, server: str, params: Json, model: str) -> bool:
    lines = []
    if params.get("systemPrompt"):
        lines.append(f"system: {params['systemPrompt']}")
    for message in params["messages"]:
        lines.append(f"{message['role']}: {from_mcp(message).text}")
    title = f"Server '{server}' wants {model} to answer this, in up to {params['maxTokens']} tokens:"
    _announce(console, title, *lines)
    return await confirm("Allow it, and give the server the answer?")


async def browse(console: Console, url: str) -> str | None:
    """Send the user to a login page. Over SSH their browser cannot reach this machine, so they paste where it ended."""
    console.print("Log in at this address:")
    console.print(literal(url, "cyan"), soft_wrap=True)
    open_in_browser(url)
    console.print(Text("If the browser is on another machine, it ends on a page that does not load.", "dim"))
    follows_up = False
    while True:
        pasted = await ask_line("Paste that page's address here, or just wait: ", fresh=False, follows_up=follows_up)
        if pasted is None:
            return None
        pasted = pasted.strip()
        problem = _problem_with_pasted(pasted, url)
        if not problem:
            return pasted
        if pasted:
            console.print(Text(problem, "yellow"))
        follows_up = True


def _problem_with_pasted(pasted: str, login_url: str) -> str | None:
    """A login ends at an address with its own `state`, and a `code` or an `error` (RFC 6749, section 4.1.2)."""
    if not (pasted.isprintable() and _web_site(pasted)):
        return "That is not a web address. Copy all of the browser's address bar, from http on."
    if pasted == login_url:
        return "That is the address to log in at. Open it, log in, and paste the address that the browser ends on."
    fields = parse_qs(urlsplit(pasted).query)
    if "code" not in fields and "error" not in fields:
        return "That address does not hold the end of a login. Finish logging in, and copy all of the last address."
    if fields.get("state") != parse_qs(urlsplit(login_url).query).get("state"):
        return "That address is cut short, or is from another login. Copy all of it, or log in at the address above."
    return None


async def _visit(console: Console, params: Json) -> Json | None:
    url = params["url"]
    console.print(Text(visible(url, strict=True), "cyan"), soft_wrap=True)
    site = _web_site(url)
    if not site:
        console.print(Text("That is not a web address, so it was declined.", "yellow"))
        return None
    if "xn--" in site:
        console.print(Text("Its name has letters that may only look like those of a site you know.", "yellow"))
    if not await confirm(f"Open {visible(site, strict=True)} in your browser?"):
        return None
    open_in_browser(url)
    if "elicitationId" in params:  # the older protocol, whose server wants the answer now and does the waiting itself
        return {"action": "accept"}
    finished = await ask_line("Press Enter when you have finished there, or Ctrl-C to give up: ", follows_up=True)
    if finished is None:
        return {"action": "cancel"}
    return {"action": "accept"}


def _web_site(url: str) -> str | None:
    """The host of an HTTP address, in ASCII so that letters which only look alike stand out."""
    try:
        parts = urlsplit(url)
        site = (parts.hostname or "").encode("idna").decode()
    except ValueError:
        return None
    if parts.scheme not in ("http", "https"):
        return None
    return site

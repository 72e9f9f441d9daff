"""Tab completion. It waits for no server that is still starting, and never long for one that is ready."""

import asyncio
import glob
import os
import re
import shlex
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Mapping
from contextlib import suppress

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from mcphost.chat.session import Session
from mcphost.data import Json, as_text
from mcphost.errors import McphostError, UsageError
from mcphost.schema.shape import enum_values, follow, properties
from mcphost.terminal.lines import ask_line
from mcphost.text import shorten, visible

Suggestions = Mapping[str, str]  # each with a word of explanation
Complete = Callable[[Session, list[str]], Awaitable[Suggestions]]
"""Takes the words of a command that are finished, and gives the options for the next."""


class Completing(Completer):
    """`find` takes the text before the cursor, and returns the word being typed with all that may replace it."""

    def __init__(self, find: Callable[[str], Awaitable[tuple[str, Suggestions]]]) -> None:
        self._find = find

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterable[Completion]:
        return ()

    async def get_completions_async(
        self, document: Document, complete_event: CompleteEvent
    ) -> AsyncGenerator[Completion, None]:
        word = ""
        options: Suggestions = {}
        with suppress(McphostError, TimeoutError):
            async with asyncio.timeout(2):
                word, options = await self._find(document.text_before_cursor)
        for text, about in options.items():
            if text.lower().startswith(word.lower()) and text == visible(text):
                yield Completion(text, -len(word), display_meta=visible(shorten(about, 60)))


async def complete_line(
    session: Session, commands: Mapping[str, tuple[str, Complete | None]], text: str
) -> tuple[str, Suggestions]:
    word = re.split(r"\s", text)[-1]
    if not text.startswith("/"):
        return word, await _mentions(session, word[1:]) if word.startswith("@") else {}
    try:
        command, *words = shlex.split(text.removesuffix(word)) or [""]
    except ValueError:
        return word, {}
    if not command:
        options = {name: about for name, (about, _) in commands.items()}
        for name in _server_names(session):
            options |= {
                f"/{name}:{p['name']}": p.get("description", "")
                for p in await session.client.offers.at_hand(name, "prompts")
            }
        return word, options
    if ":" in command:
        server, _, prompt = command[1:].partition(":")
        return word, await _prompt_arguments(session, server, prompt, words, word)
    complete = commands.get(command, ("", None))[1]
    return word, await complete(session, words) if complete else {}


def _server_names(session: Session) -> list[str]:
    return [server.name for server in session.client.servers.status()]


async def servers(session: Session, words: list[str]) -> Suggestions:
    if words:
        return {}
    return {shlex.quote(server.name): server.state for server in session.client.servers.status()}


async def tools(session: Session, words: list[str]) -> Suggestions:
    if len(words) != 1:
        return await servers(session, words)
    return {
        shlex.quote(t["name"]): t.get("description", "") for t in await session.client.offers.at_hand(words[0], "tools")
    }


async def call_words(session: Session, words: list[str]) -> Suggestions:
    if len(words) < 2:
        return await tools(session, words)
    schema: Json = next(
        (t["inputSchema"] for t in await session.client.offers.at_hand(words[0], "tools") if t["name"] == words[1]), {}
    )
    given = {word.partition("=")[0] for word in words[2:]}
    options: dict[str, str] = {}
    for key, field in properties(schema).items():
        values = enum_values(field, schema) or [""]
        if key not in given:
            about = str(follow(field, schema).get("description", ""))
            options |= {f"{key}={shlex.quote(as_text(value)) if value != '' else ''}": about for value in values[:30]}
    return options


async def resources(session: Session, words: list[str]) -> Suggestions:
    if len(words) != 1:
        return await servers(session, words)
    found = [
        *await session.client.offers.at_hand(words[0], "resources"),
        *await session.client.offers.at_hand(words[0], "resourceTemplates"),
    ]
    return {item.get("uri") or item["uriTemplate"]: item["name"] for item in found}


async def ask_argument(session: Session, server: str, ref: Json, name: str, label: str, known: dict[str, str]) -> str:
    """Ask for one argument of a prompt or template, with the server's own suggestions."""

    async def find(text: str) -> tuple[str, Suggestions]:
        return text, dict.fromkeys(await session.client.offers.suggestions(server, ref, name, text, known), "")

    with session.screen.asking():
        answer = await ask_line(visible(f"{label}: "), choices=Completing(find), fresh=False)
    if answer is None:
        raise UsageError("Nothing was sent.")
    return answer


async def _prompt_arguments(session: Session, server: str, prompt: str, words: list[str], word: str) -> Suggestions:
    known = dict(pair.split("=", 1) for pair in words if "=" in pair)
    key, equals, text = word.partition("=")
    if equals:
        values = await session.client.offers.suggestions(
            server, {"type": "ref/prompt", "name": prompt}, key, text, known
        )
        return {f"{key}={shlex.quote(value)}": "" for value in values}
    wanted: list[Json] = next(
        (p.get("arguments", []) for p in await session.client.offers.at_hand(server, "prompts") if p["name"] == prompt),
        [],
    )
    return {f"{a['name']}=": a.get("description", "") for a in wanted if a["name"] not in known}


async def _mentions(session: Session, typed: str) -> Suggestions:
    name, colon, uri = typed.partition(":")
    if colon:
        options = dict(await resources(session, [name]))
        for template in await session.client.offers.at_hand(name, "resourceTemplates"):
            fixed, _, rest = template["uriTemplate"].partition("{")
            variable, _, after = rest.partition("}")
            if uri.startswith(fixed) and variable.isidentifier():
                ref = {"type": "ref/resource", "uri": template["uriTemplate"]}
                values = await session.client.offers.suggestions(name, ref, variable, uri.removeprefix(fixed), {})
                options |= {f"{fixed}{value}{after}": template["name"] for value in values}
        return {f"@{name}:{uri}": about for uri, about in options.items()}
    home = os.path.expanduser(typed)
    paths = [f"{path}/" if os.path.isdir(path) else path for path in sorted(glob.glob(glob.escape(home) + "*"))[:500]]
    files = {f"@{typed}{path.removeprefix(home)}": "" for path in paths if " " not in path}
    return {f"@{name}:": "resources" for name in _server_names(session) if await resources(session, [name])} | files

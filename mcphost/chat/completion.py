"""Tab completion. It starts a server only for what that server alone can say, and never waits long."""

import asyncio
import glob
import os
import re
import shlex
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Mapping

from msgspec import Struct
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from mcphost.chat.session import Session
from mcphost.data import Json
from mcphost.errors import McphostError, UsageError
from mcphost.schema.arguments import pair_key, written_pair
from mcphost.schema.shape import enum_values, follow, properties
from mcphost.terminal.lines import ask_line
from mcphost.text import shorten, visible

Suggestions = Mapping[str, str]  # each with a word of explanation
Complete = Callable[[Session, list[str]], Awaitable[Suggestions]]
"""Takes the words of a command that are finished, and gives the options for the next."""

_WAIT_SECONDS = 2
_MOST_VALUES = 30  # of one argument
_MOST_PATHS = 500


class CommandHint(Struct, frozen=True):
    about: str
    complete: Complete | None


class Candidates(Struct, frozen=True):
    """The word being typed, and all that may replace it."""

    word: str
    options: Suggestions
    matches_anywhere: bool = False

    def matches(self, option: str) -> bool:
        if self.matches_anywhere:
            return self.word.lower() in option.lower()
        return option.lower().startswith(self.word.lower())


class AsyncCompleter(Completer):
    """`find` takes the text before the cursor."""

    def __init__(self, find: Callable[[str], Awaitable[Candidates]]) -> None:
        self._find = find

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterable[Completion]:
        return ()

    async def get_completions_async(
        self, document: Document, complete_event: CompleteEvent
    ) -> AsyncGenerator[Completion, None]:
        try:
            async with asyncio.timeout(_WAIT_SECONDS):
                found = await self._find(document.text_before_cursor)
        except (McphostError, TimeoutError):
            return
        for text, about in found.options.items():
            if found.matches(text) and text == visible(text):
                yield Completion(text, -len(found.word), display_meta=visible(shorten(about, 60)))


async def complete_line(session: Session, commands: Mapping[str, CommandHint], text: str) -> Candidates:
    word = re.split(r"\s", text)[-1]
    options: Suggestions = {}
    if text.startswith("/"):
        options = await _in_command(session, commands, text.removesuffix(word), word)
    elif word.startswith("@"):
        options = await _mentions(session, word.removeprefix("@"))
    # People remember a model by its own name, which comes after its provider's.
    return Candidates(word, options, matches_anywhere=text.startswith("/model "))


async def _in_command(session: Session, commands: Mapping[str, CommandHint], finished: str, word: str) -> Suggestions:
    try:
        words = shlex.split(finished)
    except ValueError:  # a quote is still open
        return {}
    if not words:
        return await _command_names(session, commands)
    command, *arguments = words
    if ":" in command:
        server, _, prompt = command.removeprefix("/").partition(":")
        return await _prompt_arguments(session, server, prompt, arguments, word)
    hint = commands.get(command)
    if hint and hint.complete:
        return _without_unasked_json(await hint.complete(session, arguments), word)
    return {}


async def _command_names(session: Session, commands: Mapping[str, CommandHint]) -> Suggestions:
    """The built-in commands, then the servers' prompts."""
    options = {name: hint.about for name, hint in commands.items()}
    for server in _server_names(session):
        for prompt in await session.client.offers.at_hand(server, "prompts"):
            options[f"/{server}:{prompt['name']}"] = prompt.get("description", "")
    return options


def _named(items: Iterable[Json], name: str) -> Json:
    """Empty if none has that name."""
    for item in items:
        if item["name"] == name:
            return item
    return {}


def _server_names(session: Session) -> list[str]:
    return [server.name for server in session.client.servers.status()]


async def servers(session: Session, words: list[str]) -> Suggestions:
    if words:
        return {}
    return {shlex.quote(server.name): server.state for server in session.client.servers.status()}


async def models(session: Session, words: list[str]) -> Suggestions:
    if words:
        return {}
    return {shlex.quote(name): "" for name in await session.model_names()}


async def tools(session: Session, words: list[str]) -> Suggestions:
    if len(words) != 1:
        return await servers(session, words)
    offered = await session.client.offers.at_hand(words[0], "tools")
    return {shlex.quote(tool["name"]): tool.get("description", "") for tool in offered}


async def call_words(session: Session, words: list[str]) -> Suggestions:
    if len(words) < 2:
        return await tools(session, words)
    server, name, *pairs = words
    tool = _named(await session.client.offers.at_hand(server, "tools"), name)
    schema = tool.get("inputSchema", {})
    fields = properties(schema)
    given = {pair_key(pair, fields) for pair in pairs}
    options: dict[str, str] = {}
    for key, field in fields.items():
        if key in given:
            continue
        about = str(follow(field, schema).get("description", ""))
        values = enum_values(field, schema)
        for value in values[:_MOST_VALUES]:
            options[written_pair(key, value, schema)] = about
        if not values:
            options[f"{key}="] = about
        options[f"{key}:="] = about
    return options


def _without_unasked_json(options: Suggestions, word: str) -> Suggestions:
    """`KEY:=` waits for its colon to be typed, so that Tab can finish the usual `KEY=`."""
    if word.endswith(":"):
        return options
    return {text: about for text, about in options.items() if not text.endswith(":=")}


async def resources(session: Session, words: list[str]) -> Suggestions:
    if len(words) != 1:
        return await servers(session, words)
    if not session.client.offers.has_resources(words[0]):
        return {}
    found = await session.client.offers.resources(words[0])
    return {item.get("uri") or item["uriTemplate"]: item["name"] for item in found.items}


async def ask_argument(session: Session, server: str, ref: Json, name: str, label: str, known: dict[str, str]) -> str:
    """Ask for one argument of a prompt or template, with the server's own suggestions."""

    async def find(text: str) -> Candidates:
        values = await session.client.offers.suggestions(server, ref, name, text, known)
        return Candidates(text, dict.fromkeys(values, ""))

    with session.screen.asking():
        answer = await ask_line(visible(f"{label}: "), choices=AsyncCompleter(find), fresh=False)
    if answer is None:
        raise UsageError("Nothing was sent.")
    return answer


async def _prompt_arguments(session: Session, server: str, prompt: str, words: list[str], word: str) -> Suggestions:
    known = dict(pair.split("=", 1) for pair in words if "=" in pair)
    key, equals, text = word.partition("=")
    if equals:
        ref = {"type": "ref/prompt", "name": prompt}
        values = await session.client.offers.suggestions(server, ref, key, text, known)
        return {f"{key}={shlex.quote(value)}": "" for value in values}
    definition = _named(await session.client.offers.at_hand(server, "prompts"), prompt)
    options = {}
    for argument in definition.get("arguments", []):
        if argument["name"] not in known:
            options[f"{argument['name']}="] = argument.get("description", "")
    return options


async def _mentions(session: Session, typed: str) -> Suggestions:
    server, colon, uri = typed.partition(":")
    if colon:
        return await _resource_mentions(session, server, uri)
    options = {}
    for name in _server_names(session):
        if session.client.offers.has_resources(name):
            options[f"@{name}:"] = "resources"
    return options | _file_mentions(typed)


async def _resource_mentions(session: Session, server: str, typed: str) -> Suggestions:
    options = dict(await resources(session, [server]))
    for template in await session.client.offers.at_hand(server, "resourceTemplates"):
        for uri in await _template_uris(session, server, template["uriTemplate"], typed):
            options[uri] = template["name"]
    return {f"@{server}:{uri}": about for uri, about in options.items()}


async def _template_uris(session: Session, server: str, template: str, typed: str) -> list[str]:
    """The template with each value that the server suggests for its first variable."""
    before, _, rest = template.partition("{")
    variable, _, after = rest.partition("}")
    if not typed.startswith(before) or not variable.isidentifier():
        return []
    ref = {"type": "ref/resource", "uri": template}
    values = await session.client.offers.suggestions(server, ref, variable, typed.removeprefix(before), {})
    return [f"{before}{value}{after}" for value in values]


def _file_mentions(typed: str) -> dict[str, str]:
    start = os.path.expanduser(typed)
    paths = sorted(glob.glob(glob.escape(start) + "*"))
    options = {}
    for path in paths[:_MOST_PATHS]:
        if " " in path:
            continue
        mention = f"@{typed}{path.removeprefix(start)}"
        if os.path.isdir(path):
            mention += "/"
        options[mention] = ""
    return options

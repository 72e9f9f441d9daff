"""What `call` does: read the tool's name and arguments, make the call, and print how it ended."""

import asyncio
import os

from mcphost.api.client import Client
from mcphost.api.results import saved_parts
from mcphost.cli.last_event import LastEvent
from mcphost.cli.running import fail
from mcphost.content.results import Content
from mcphost.data import Json
from mcphost.errors import UsageError
from mcphost.events import CallEnded
from mcphost.files import read_text
from mcphost.schema.arguments import json_arguments
from mcphost.terminal.plain import note, out, out_json
from mcphost.terminal.screen import Screen
from mcphost.threads import in_thread
from mcphost.tools import Call, Tool, with_label_split


def name_the_tool(server: str, tool: str, pairs: list[str]) -> tuple[str, str, list[str]]:
    """After SERVER:TOOL in one word, the word in the place of the tool is the first pair."""
    given = [word for word in (server, tool) if word]
    words = with_label_split(given + pairs)
    if len(words) < 2:
        raise UsageError(f"Missing argument TOOL. `mcphost tools {server}` lists them.")
    return words[0], words[1], words[2:]


async def read_arguments(args: str | None) -> Json:
    if args is None:
        return {}
    if args == "-" or args.startswith("@"):
        path = os.path.expanduser(args.removeprefix("@"))
        return json_arguments(await in_thread(lambda: read_text(path)))
    return json_arguments(args)


async def call_and_print(client: Client, screen: Screen, tool: Tool, arguments: Json, *, as_json: bool) -> int:
    end = LastEvent(CallEnded)
    try:
        with screen.progress(), client.events.subscribe(end):
            made = await client.call(tool.server, tool.name, arguments)
    except asyncio.CancelledError:
        if end.event:  # a script must learn whether the call had left
            print_call(end.event.call, as_json=as_json)
        raise
    return print_call(made, as_json=as_json)


def print_call(made: Call, *, as_json: bool) -> int:
    if as_json and made.result:
        out_json(made.result)
    else:
        _print_text(made)
    if made.failure:
        return fail(made.failure, as_json=as_json and not made.result)
    return 0


def _print_text(made: Call) -> None:
    if made.outcome == "ok":
        for part in saved_parts(made):
            out(part)
    if Content(made.result).has_more():
        note("The result also has structured content, which --json shows.")


def print_resource(read: Call, *, as_json: bool) -> int:
    if read.failure:
        return fail(read.failure, as_json=as_json)
    if as_json and read.result:
        out_json({"contents": [block["resource"] for block in read.result["content"]]})
        return 0
    return print_call(read, as_json=False)

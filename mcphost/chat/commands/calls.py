"""Making a call, and looking at any call of the conversation."""

import shutil
import sys
from typing import Any, cast

from msgspec import structs

from mcphost.api.results import saved_parts
from mcphost.chat import completion
from mcphost.chat.commands.table import command, wrong_usage
from mcphost.chat.session import Session
from mcphost.content.results import Content
from mcphost.data import Json, dumps
from mcphost.errors import UsageError
from mcphost.events import CallEnded, Event
from mcphost.schema.arguments import json_arguments, typed_pairs
from mcphost.terminal.pager import page
from mcphost.terminal.plain import can_ask, describe, out, table
from mcphost.terminal.screen import View
from mcphost.text import count, visible
from mcphost.tools import Call, with_label_split

_MOST_SUGGESTED = 200
_ROWS_OF_THE_PROMPT = 4


class _WithoutPreviews:
    """A view as it is, but for the start of each result, which /call goes on to show whole."""

    def __init__(self, view: View) -> None:
        self._view = view

    def __call__(self, event: Event) -> None:
        if isinstance(event, CallEnded) and self._view.shows_answers:
            event = structs.replace(event, call=structs.replace(event.call, result=None))
        self._view(event)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._view, name)


@command("/call SERVER TOOL [KEY=VALUE ... | JSON]", completion.call_words)
async def call(session: Session, words: list[str]) -> None:
    """Call a tool yourself."""
    words = [word for word in with_label_split(words) if word != "--args"]
    if len(words) < 2:
        raise wrong_usage("/call")
    server, name, *pairs = words
    arguments: Json = {}
    if pairs and pairs[-1].startswith("{"):
        arguments = json_arguments(pairs.pop())
    screen = session.screen
    with screen.busy(f"waiting for {server}"), screen.showing(cast(View, _WithoutPreviews(screen.view))):
        tool = await session.client.offers.tool(server, name)
        made = await session.chat.call(server, name, arguments | typed_pairs(pairs, tool.schema))
    session.note_failure(made.failure)
    if screen.view.shows_answers and made.result is not None:
        out(_whole_result(made, session))
    elif made.outcome == "ok":
        out("\n".join(saved_parts(made, session.chat.id)))


async def _numbers(session: Session, words: list[str]) -> completion.Suggestions:
    if words:
        return {}
    options = {"list": "Number every call"}
    if session.chat.scripts:
        options["script"] = "The last script's whole output"
    numbered = list(enumerate(session.chat.calls, 1))
    for number, made in reversed(numbered[-_MOST_SUGGESTED:]):
        options[str(number)] = describe(made, 60)
    return options


@command("/last [N | list | script]", _numbers)
async def last(session: Session, words: list[str]) -> None:
    """Show the whole of the last call or of call N, or list them; or the last script's output."""
    if words == ["script"]:
        await _show_last_script(session)
        return
    calls = session.chat.calls
    if not calls:
        raise UsageError("No call has been made yet.")
    numbers = [str(number) for number in range(1, len(calls) + 1)]
    match words:
        case []:
            await _show_call(session, len(calls))
            if len(calls) > 1:
                session.say(f"That was call {len(calls)}. /last list shows them all, and /last N shows one.", "dim")
        case ["list"]:
            _list_calls(calls)
        case [number] if number in numbers:
            await _show_call(session, int(number))
        case [number]:
            made = count(len(calls), "call")
            raise UsageError(f"There is no call {number}. This conversation has {made}, which /last list shows.")
        case _:
            raise wrong_usage("/last")


def _list_calls(calls: list[Call]) -> None:
    width = max(shutil.get_terminal_size().columns - 16, 30)
    rows = [
        (str(number), made.outcome.replace("_", " "), describe(made, width)) for number, made in enumerate(calls, 1)
    ]
    table(("n", "outcome", "call"), rows)


async def _show_call(session: Session, number: int) -> None:
    calls = session.chat.calls
    made = calls[number - 1]
    outcome = made.outcome.replace("_", " ")
    heading = f"Call {number} of {len(calls)} ({outcome}): {made.label} {dumps(made.arguments, indent=2)}"
    await _show_whole(session, heading, _whole_result(made, session))


async def _show_last_script(session: Session) -> None:
    if not session.chat.scripts:
        raise UsageError("No script has run in this conversation.")
    script = session.chat.scripts[-1]
    parts = [script.output.rstrip("\n") or "(no output)"]
    if script.error:
        parts.append(script.error)
    await _show_whole(session, "The last script's output:", "\n".join(parts))


async def _show_whole(session: Session, heading: str, result: str) -> None:
    whole = visible(f"{heading}\n\n{result}")
    if can_ask() and sys.stdout.isatty() and not _fits_the_screen(whole):
        await page(whole)
        return
    session.say(heading, "dim")
    out(result)


def _whole_result(made: Call, session: Session) -> str:
    if made.error:
        return made.error.message
    parts = saved_parts(made, session.chat.id)
    content = Content(made.result)
    if content.has_more():
        parts.append(content.all_parts()[-1])
    return "\n".join(parts) or "(no output)"


def _fits_the_screen(text: str) -> bool:
    size = shutil.get_terminal_size()
    rows = sum(len(line) // size.columns + 1 for line in text.split("\n"))
    return rows <= size.lines - _ROWS_OF_THE_PROMPT

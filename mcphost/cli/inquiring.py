"""What `ask` is to ask, from its words, its options and standard input."""

import asyncio
import shlex
import sys

from msgspec import structs

from mcphost.api.asking import Inquiry, ServerPrompt, TimeLimit
from mcphost.errors import TimeLimitError, UsageError
from mcphost.files import read_text
from mcphost.terminal.plain import note
from mcphost.threads import in_thread

_STDIN_PATIENCE = 3.0
_STDIN = "/dev/stdin"


async def read_inquiry(
    words: list[str], attach: list[str], server_prompt: str | None, limit: TimeLimit, *, no_stdin: bool
) -> Inquiry:
    inquiry = Inquiry("", [_as_path(name) for name in attach])
    parts = []
    if server_prompt is None:
        parts.append(" ".join(words))
        _point_to_attach(parts[0], attach)
    else:
        inquiry = structs.replace(inquiry, server_prompt=_server_prompt(server_prompt, words))
    if not (no_stdin or _STDIN in inquiry.attach or sys.stdin.isatty()):
        parts.append(await _read_piped(limit))
    parts = [part for part in parts if part.strip() not in ("", "-")]
    if not parts and server_prompt is None:
        raise UsageError("There is no question. Write: mcphost ask 'your question'")
    return structs.replace(inquiry, text="\n\n".join(parts))


def _as_path(name: str) -> str:
    if name == "-":
        return _STDIN
    return name


def _server_prompt(label: str, pairs: list[str]) -> ServerPrompt:
    from mcphost.schema.arguments import split_pairs

    server, _, name = label.partition(":")
    if not (server and name) or " " in server:
        raise UsageError(
            "--prompt takes SERVER:NAME, as `mcphost prompts` lists them. Your own question needs no option."
        )
    return ServerPrompt(server, name, split_pairs(pairs))


def _point_to_attach(question: str, attach: list[str]) -> None:
    """A script's question may hold a stranger's words, so an @ in it never reads a file."""
    if "@" not in question or not sys.stderr.isatty():
        return
    from mcphost.chat.mention_syntax import file_named, typed_names

    for mention in dict.fromkeys(typed_names(question, ())):
        name = file_named(mention)
        if name and name not in attach:
            note(f"@{name} is sent as text. To send the file, add --attach {shlex.quote(name)}")


async def _read_piped(limit: TimeLimit) -> str:
    waiting = "Waiting for standard input to end. If there is none to come, use --no-stdin."
    reminder = asyncio.get_running_loop().call_later(_STDIN_PATIENCE, note, waiting)
    try:
        async with limit.timer():
            return await in_thread(lambda: read_text("-"))
    except TimeoutError:
        raise TimeLimitError(
            "Standard input did not end within the time limit. If none is to come, use --no-stdin."
        ) from None
    finally:
        reminder.cancel()

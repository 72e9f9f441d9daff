"""history, and its sub-commands."""

from typing import Annotated

import typer

from mcphost.cli.groups import Group
from mcphost.cli.options import AsJson, Common, ErrorAsJson

_LISTED = 20
_Limit = Annotated[int, typer.Option(min=1, metavar="N", help="List at most N.")]
_Id = Annotated[str, typer.Argument(metavar="ID", help="The start of it is enough.")]
_Output = Annotated[str | None, typer.Option("--output", "-o", metavar="FILE", help="Write to this file.")]


def _options(
    common: Common,
    limit: _Limit = _LISTED,
    output: Annotated[str | None, typer.Option("--output", "-o", hidden=True)] = None,
    as_json: AsJson = False,
) -> None:
    """List, search, show, export or delete saved conversations.

    With no command, it lists them.
    """


async def _list(common: Common, limit: _Limit = _LISTED, as_json: AsJson = False) -> None:
    """List the latest conversations."""
    await _search(common, [], limit, as_json)


async def _search(
    common: Common,
    words: Annotated[list[str], typer.Argument(metavar="WORDS...")],
    limit: _Limit = _LISTED,
    as_json: AsJson = False,
) -> None:
    """List the conversations that contain these words."""
    from mcphost.cli.running import opened
    from mcphost.terminal.records import show_history

    async with opened("history", common) as client:
        show_history(client.history.search(" ".join(words), limit), as_json=as_json)


async def _show(common: Common, prefix: _Id, output: _Output = None, as_json: AsJson = False) -> None:
    """Print a conversation."""
    await _export(common, prefix, output, as_json)


async def _export(common: Common, prefix: _Id, output: _Output = None, as_json: AsJson = False) -> None:
    """Write a conversation as Markdown or JSON.

    It is JSON with --json, or if the file's name ends in .json.
    """
    import os
    from pathlib import Path

    from mcphost.cli.running import opened
    from mcphost.files import write_new
    from mcphost.terminal.plain import note, out
    from mcphost.terminal.transcript import transcript

    if output and output.endswith(".json"):
        as_json = True
    async with opened("history", common) as client:
        saved = client.history.find(prefix)
        text = transcript(saved.id, client.history.steps(prefix), as_json=as_json)
        if output and output != "-":
            write_new(Path(os.path.expanduser(output)), text)
            note(f"Wrote {output}.")
        else:
            out(text, is_json=as_json)


async def _delete(
    common: Common,
    prefixes: Annotated[
        list[str] | None, typer.Argument(metavar="[ID]...", help="The start of each is enough.")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Delete every conversation.")] = False,
    as_json: ErrorAsJson = False,
) -> None:
    """Delete conversations."""
    from mcphost.cli.running import opened
    from mcphost.errors import UsageError
    from mcphost.terminal.plain import note
    from mcphost.text import count

    if prefixes and everything:
        raise UsageError("Give either IDs or --all, not both. Nothing was deleted.")
    if not prefixes and not everything:
        raise UsageError("Say what to delete: mcphost history delete ID..., or mcphost history delete --all")
    async with opened("history", common) as client:
        if prefixes:
            deleted = client.history.delete(*prefixes)
            note(f"Deleted {count(deleted, 'conversation')}.")
            return
        deleted, in_use = client.history.delete_all()
        note(f"Deleted {count(deleted, 'conversation')}.")
        if in_use:
            raise UsageError(f"These are open in a chat, so they were kept: {', '.join(in_use)}. Close them first.")


history = Group(_options, {"list": _list, "search": _search, "show": _show, "export": _export, "delete": _delete})

"""How what is saved looks, for the shell commands and the chat's alike: conversations and logs."""

import time
from datetime import datetime

import msgspec

from mcphost.api.records import Saved
from mcphost.data import dumps
from mcphost.terminal.plain import note, out, out_json, table
from mcphost.text import shorten


def show_history(found: list[Saved], *, as_json: bool = False) -> None:
    if as_json:
        out_json(found)
    elif found:
        rows = [(saved.id, _when(saved.updated), saved.command, saved.title) for saved in found]
        table(("id", "updated", "from", "title"), rows)
    else:
        note("No conversation was found.")


def show_audit(lines: list[str]) -> None:
    rows = []
    for entry in map(msgspec.json.decode, lines):
        local = datetime.fromisoformat(entry["time"]).astimezone().strftime("%Y-%m-%d %H:%M:%S")
        call = ":".join(filter(None, [entry["server"], entry["tool"]]))
        arguments = shorten(dumps(entry["arguments"]), 80)
        rows.append((local, entry["command"], call, entry["decision"] or "", entry["outcome"], arguments))
    if rows:
        table(("time", "from", "tool", "decision", "outcome", "arguments"), rows)
    else:
        note("No call was found.")


def show_log(server: str, lines: list[str]) -> None:
    if lines:
        out("\n".join(lines))
    else:
        note(f"Server '{server}' has logged nothing.")


def _when(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))

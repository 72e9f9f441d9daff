"""How what is saved looks, for the shell commands and the chat's alike: conversations and logs."""

import os
import time
from datetime import datetime

import msgspec

from mcphost.answers import Usage
from mcphost.api.records import Saved
from mcphost.data import dumps
from mcphost.terminal.costs import describe_cost
from mcphost.terminal.plain import note, out, out_json, table
from mcphost.text import shorten


def show_history(found: list[Saved], *, as_json: bool = False) -> None:
    if as_json:
        out_json(found)
    elif found:
        table(("id", "updated", "from", "folder", "model", "cost", "title"), map(_history_row, found))
    else:
        note("No conversation was found.")


def _history_row(saved: Saved) -> list[str]:
    folder = short_folder(saved.folder, 30)
    return [saved.id, local_time(saved.updated), saved.command, folder, saved.model, cost_of(saved), saved.title]


def cost_of(saved: Saved) -> str:
    return describe_cost(Usage(cost=saved.cost, partial_cost=saved.known_cost))


def short_folder(folder: str, width: int) -> str:
    """With ~ for the home folder. One that is too long keeps its end, which says most."""
    home = os.path.expanduser("~")
    if folder == home or folder.startswith(f"{home}/"):
        folder = "~" + folder.removeprefix(home)
    if len(folder) > width:
        return "…" + folder[1 - width :]
    return folder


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


def local_time(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))

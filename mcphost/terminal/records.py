"""How what is saved looks, for the shell commands and the chat's alike: conversations, grants and logs."""

import time
from datetime import datetime
from typing import TYPE_CHECKING

import msgspec

from mcphost.api.records import Saved
from mcphost.data import dumps
from mcphost.terminal.plain import note, out, out_json, table
from mcphost.text import shorten

if TYPE_CHECKING:  # the gate is slow to load, and `history` and `audit` do without it
    from mcphost.api.approvals import Grant, Rule, Verdict

_VERDICTS = {"allow": "allowed", "ask": "asked about", "deny": "denied"}


def show_history(found: list[Saved], *, as_json: bool = False) -> None:
    if as_json:
        out_json(found)
    elif found:
        rows = [(saved.id, _when(saved.updated), saved.command, saved.title) for saved in found]
        table(("id", "updated", "from", "title"), rows)
    else:
        note("No conversation was found.")


def show_approvals(rules: "list[Rule]", grants: "list[Grant]", *, as_json: bool = False) -> None:
    header = ("action", "rule", "from")
    rows: list[tuple[str, str, str]] = [(rule.action, rule.text, rule.origin) for rule in rules]
    for grant in grants:
        if grant.time is None:
            rows.append(("chat", grant.label, "granted until this chat ends"))
        else:
            rows.append(("always", grant.label, f"granted {_when(grant.time)} for {grant.target}"))
    if as_json:
        out_json([dict(zip(header, row, strict=True)) for row in rows])
    elif rows:
        table(header, rows)
    else:
        note("There are no rules and no grants, so every call that a model makes is asked about.")


def show_revoked(labels: list[str]) -> None:
    for label in labels:
        note(f"Revoked {label}.")


def show_verdict(verdict: "Verdict", *, as_json: bool) -> None:
    if as_json:
        out_json({"action": verdict.action, "rule": verdict.rule})
    else:
        out(f"A model's call would be {_VERDICTS[verdict.action]}: {verdict.rule or 'no rule or grant covers it'}.")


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

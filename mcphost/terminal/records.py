"""What the store holds, for the shell commands and the chat's alike: conversations, grants and logs."""

import re
import time
from datetime import datetime
from fnmatch import fnmatchcase
from pathlib import Path

import msgspec

from mcphost.calls.gate import Verdict
from mcphost.calls.host import Host
from mcphost.config.launch import mask_target
from mcphost.data import Json, dumps
from mcphost.errors import UsageError
from mcphost.files import private
from mcphost.servers.logs import read_log
from mcphost.steps import Assistant, Step, ToolResult, User
from mcphost.store.conversations import Saved
from mcphost.terminal.plain import note, out, out_json, table
from mcphost.text import count, shorten


def when(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))


def show_history(found: list[Saved], *, as_json: bool = False) -> None:
    if as_json:
        out_json(found)
    elif found:
        table(("id", "updated", "from", "title"), [(s.id, when(s.updated), s.command, s.title) for s in found])
    else:
        note("No conversation was found.")


def transcript(id: str | None, steps: list[Step], *, as_json: bool) -> str:
    if as_json:
        messages = [message for step in steps if (message := _as_json(step))]
        return dumps({"conversation": id, "messages": messages}, indent=2) + "\n"
    parts = []
    for step in steps:
        if isinstance(step, User):
            parts.append(f"## You\n\n{step.text}")
            if step.images:
                parts.append(f"({count(len(step.images), 'image')})")
        elif isinstance(step, Assistant) and step.text.strip():
            parts.append(f"## Assistant\n\n{step.text}")
        elif isinstance(step, ToolResult) and (call := step.call):
            verdict = ", ".join(filter(None, [call.decision, call.outcome.replace("_", " ")]))
            result = call.error.message if call.error else call.text
            parts.append(
                f"### Call {call.label} ({verdict})\n\n{_fenced(dumps(call.arguments), 'json')}\n\n{_fenced(result)}"
            )
    return "\n\n".join(parts) + "\n"


def export(path: Path, text: str) -> None:
    try:
        with open(path, "x", encoding="utf-8", opener=private) as file:
            file.write(text)
    except FileExistsError:
        raise UsageError(f"{path} exists already. Choose another name.") from None
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Check the folder.") from None
    note(f"Wrote {path}.")


def _as_json(step: Step) -> Json | None:
    if isinstance(step, User):
        return {"role": "user", "text": step.text, "images": msgspec.to_builtins(step.images)}
    if isinstance(step, Assistant):
        return {"role": "assistant", "text": step.text, "usage": step.usage}
    return {"role": "tool"} | step.call.as_json() if isinstance(step, ToolResult) and step.call else None


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("```+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def show_approvals(host: Host, *, as_json: bool = False) -> None:
    rules = sorted(host.gate.rules, key=lambda rule: ("deny", "ask", "allow").index(rule.action))
    rows: list[tuple[str, str, str]] = [(rule.action, rule.text, rule.origin) for rule in rules]
    rows += [
        ("always", f"{g.server}:{g.tool}", f"granted {when(g.time)} for {mask_target(g.shown)}")
        for g in host.store.grants.all()
    ]
    rows += [("chat", ":".join(pair), "granted until this chat ends") for pair in host.gate.for_this_chat]
    if as_json:
        out_json([dict(zip(("action", "rule", "from"), row, strict=True)) for row in rows])
    elif rows:
        table(("action", "rule", "from"), rows)
    else:
        note("There are no rules and no grants, so every call that a model makes is asked about.")


def show_verdict(verdict: Verdict, *, as_json: bool) -> None:
    if as_json:
        out_json({"action": verdict.action, "rule": verdict.rule})
    else:
        outcome = {"allow": "allowed", "ask": "asked about", "deny": "denied"}[verdict.action]
        out(f"A model's call would be {outcome}: {verdict.rule or 'no rule or grant covers it'}.")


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


def revoke(host: Host, pattern: str) -> None:
    """`pattern` is SERVER:TOOL with globs, or a server's name for all of its grants."""
    glob = pattern if ":" in pattern else f"{pattern}:*"
    saved = {(grant.server, grant.tool) for grant in host.store.grants.all()}
    chosen = {
        pair
        for pair in saved | set(host.gate.for_this_chat)
        if glob == ":".join(pair) or fnmatchcase(":".join(pair), glob)
    }
    if not chosen:
        raise UsageError(f"No grant matches '{pattern}'. `mcphost approvals` lists them.")
    for server, tool in sorted(chosen):
        host.gate.revoke(server, tool)
        note(f"Revoked {server}:{tool}.")


def show_log(host: Host, server: str, lines: int) -> None:
    if found := read_log(host.server(server).name)[-lines:]:
        out("\n".join(found))
    else:
        note(f"Server '{server}' has logged nothing.")

"""How the rules and grants look, for the shell commands and the chat's alike."""

from mcphost.api.approvals import Grant, Rule, Verdict
from mcphost.terminal.plain import note, out, out_json, table
from mcphost.terminal.records import local_time

_VERDICTS = {"allow": "allowed", "ask": "asked about", "deny": "denied"}


def show_approvals(rules: list[Rule], grants: list[Grant], *, as_json: bool = False) -> None:
    header = ("action", "rule", "from")
    rows: list[tuple[str, str, str]] = [(rule.action, rule.text, rule.origin) for rule in rules]
    for grant in grants:
        if grant.time is None:
            rows.append(("chat", grant.label, "granted until this chat ends"))
        elif grant.folder:
            origin = f"only under {grant.folder}, granted {local_time(grant.time)} for {grant.target}"
            rows.append(("folder", grant.label, origin))
        else:
            rows.append(("always", grant.label, f"granted {local_time(grant.time)} for {grant.target}"))
    if as_json:
        out_json([dict(zip(header, row, strict=True)) for row in rows])
    elif rows:
        table(header, rows)
    else:
        note("There are no rules and no grants, so every call that a model makes is asked about.")


def show_revoked(labels: list[str]) -> None:
    for label in labels:
        note(f"Revoked {label}.")


def show_verdict(verdict: Verdict, *, as_json: bool) -> None:
    if as_json:
        out_json({"action": verdict.action, "rule": verdict.rule})
    else:
        out(f"A model's call would be {_VERDICTS[verdict.action]}: {verdict.rule or 'no rule or grant covers it'}.")

"""The one decision that every tool call passes."""

import asyncio
import shlex
import time
from collections.abc import Callable, Collection, Iterator
from typing import Literal

from msgspec import Struct

from mcphost.calls.rules.matching import covers, may_get_around, names
from mcphost.calls.rules.paths import starting_folders
from mcphost.config.launch import Launch, mask_target, target
from mcphost.config.settings import Rule
from mcphost.data import Json, digest, dumps
from mcphost.errors import Failure
from mcphost.questions import Approve, Question
from mcphost.secrets import redact
from mcphost.store.grants import Grant, Grants
from mcphost.text import suggest
from mcphost.tools import RESOURCE_TOOL, Call, Tool

_IN_DOUBT = "the same call was made before and may have run"
_ABOVE = "it may move or copy a folder that holds files guarded by the rule"


class Verdict(Struct, frozen=True):
    """`rule` says what decided. An "ask" with a rule cannot be settled for good, and `because` says why it asks."""

    action: Literal["allow", "ask", "deny"]
    rule: str | None = None
    because: str = ""


class Gate:
    def __init__(self, rules: list[Rule], grants: Grants, *, yes: bool = False, approve: Approve | None = None) -> None:
        self.rules = rules
        self.one_at_a_time = asyncio.Lock()
        self._grants, self.yes, self.approve = grants, yes, approve
        self.for_this_chat: dict[tuple[str, str], str] = {}  # server and tool, to what was granted

    def judge(self, tool: Tool, launch: Launch, arguments: Json, *, own: bool = False, doubt: bool = False) -> Verdict:
        """`own` marks a call that the user wrote; `doubt`, a repeat of one whose outcome is unknown."""
        rules = [rule for rule in self.rules if names(rule, tool.server, tool.name)]
        folders = starting_folders(launch) if any(rule.args for rule in rules) else None

        def first(action: str, test: Callable[..., bool] = covers) -> str | None:
            return next((str(r) for r in rules if r.action == action and test(r, tool, arguments, folders)), None)

        if rule := first("deny"):
            return Verdict("deny", rule)
        if rule := first("deny", may_get_around):
            return Verdict("ask", rule, f"{_ABOVE} {rule}")
        if own:
            return Verdict("allow", "the user's own call")
        if rule := first("ask"):
            return Verdict("ask", rule, f"of the rule {rule}")
        if rule := first("ask", may_get_around):
            return Verdict("ask", rule, f"{_ABOVE} {rule}")
        if doubt:
            return Verdict("ask", _IN_DOUBT, _IN_DOUBT)
        if rule := first("allow") or ("--yes" if self.yes else None):
            return Verdict("allow", rule)
        if self.for_this_chat and self.for_this_chat.get((tool.server, tool.name)) == _identity(tool, launch):
            return Verdict("allow", "granted for this chat")
        for grant in self._grants.for_tool(tool.server, tool.name):
            if grant.launch == launch.fingerprint and grant.definition == tool.definition:
                return Verdict("allow", "saved grant")
        return Verdict("ask")

    async def decide(
        self,
        call: Call,
        tool: Tool,
        launch: Launch,
        check: Callable[[Json], str],
        *,
        own: bool,
        in_doubt: Collection[str],
    ) -> None:
        """Fill in the call's decision. `check` says what is wrong with edited arguments."""

        def judge() -> Verdict:
            doubt = bool(in_doubt) and call.fingerprint in in_doubt
            return self.judge(tool, launch, call.arguments or {}, own=own, doubt=doubt)

        verdict = judge()
        if verdict.action == "ask" and self.approve:
            async with self.one_at_a_time:
                verdict = judge()  # the answer to an earlier question may have settled this one
                if verdict.action == "ask":
                    await self._ask(self.approve, call, tool, launch, judge, check)
                    return
        call.rule = verdict.rule
        if verdict.action == "allow":
            call.decision = "allowed"
        else:
            _deny(call, _refusal(tool, verdict))

    def revoke(self, server: str, tool: str) -> None:
        self.for_this_chat.pop((server, tool), None)
        self._grants.remove(server, tool)

    def hides(self, tool: Tool) -> bool:
        """Whether every call of the tool would be denied."""
        return any(r.action == "deny" and not r.args and names(r, tool.server, tool.name) for r in self.rules)

    def idle_rules(self, tools: dict[str, Collection[str] | None]) -> Iterator[str]:
        """Warnings about likely typos. `tools` maps each configured server to its tools, or None if not known."""
        for rule in self.rules:
            servers = [server for server in tools if names(rule, server)]
            known = [tool for server in servers for tool in (*(tools[server] or ()), RESOURCE_TOOL)]
            if not servers and rule.servers != frozenset() and not any(names(rule, s) for s in rule.servers or ()):
                yield f"The rule {rule} names no server. {suggest(rule.server, tools)}"
            elif servers and None not in map(tools.get, servers) and not any(names(rule, servers[0], t) for t in known):
                yield f"The rule {rule} names no tool. {suggest(rule.tool, known)}"

    async def _ask(
        self,
        approve: Approve,
        call: Call,
        tool: Tool,
        launch: Launch,
        judge: Callable[[], Verdict],
        check: Callable[[Json], str],
    ) -> None:
        verdict, trouble = judge(), ""
        while True:
            notes = [f"Asking because {verdict.because}."] if verdict.rule else list(self._changes(tool, launch))
            question = Question(tool, call.arguments or {}, verdict.rule is None, [*notes, *filter(None, [trouble])])
            choice = await approve(question)
            if choice.kind != "edit":
                break
            if trouble := check(choice.arguments or {}):
                trouble = f"Your edit was not taken: {trouble}"
                continue
            call.arguments, call.edited = choice.arguments or {}, True
            if (again := judge()).action == "deny":
                call.rule = again.rule
                return _deny(call, _refusal(tool, again))
            verdict = again if again.action == "ask" else verdict
        call.rule = verdict.rule
        if choice.kind == "no":
            return _deny(call, f"The user denied {tool.label}{f': {choice.words}' if choice.words else '.'}")
        # A link may have moved while the question was open.
        if (again := judge()).action == "deny":
            call.rule = again.rule
            return _deny(call, _refusal(tool, again))
        call.decision = "approved"
        if choice.kind == "chat" and question.lasting:
            self.for_this_chat[tool.server, tool.name] = _identity(tool, launch)
        elif choice.kind == "always" and question.lasting:
            parts, shown = _parts(launch), target(launch.settings)
            self._grants.add(
                Grant(tool.server, tool.name, launch.fingerprint, parts, shown, tool.definition, time.time())
            )
        return None

    def _changes(self, tool: Tool, launch: Launch) -> Iterator[str]:
        """Why an earlier "always" no longer holds."""
        grants = sorted(self._grants.for_tool(tool.server, tool.name), key=lambda g: g.launch != launch.fingerprint)
        if not grants:
            return
        grant, parts = grants[0], _parts(launch)
        yield 'Your earlier "always" has lapsed.'
        if changed := _differing(grant.parts, parts):
            yield f"The server's launch changed: {', '.join(changed)}."
        if mask_target(grant.shown) != target(launch.settings):
            yield f"It was: {mask_target(grant.shown)}\nIt is now: {target(launch.settings)}"
        for key in _differing(grant.definition, tool.definition):
            before, after = dumps(grant.definition.get(key)), dumps(tool.definition.get(key))
            yield f"The tool's {key} changed.\nIt was: {before}\nIt is now: {after}"


def _deny(call: Call, message: str) -> None:
    call.decision, call.error = "denied", Failure("denied", redact(message))


def _refusal(tool: Tool, verdict: Verdict) -> str:
    if verdict.action == "deny":
        return f"{tool.label} was denied by the rule {verdict.rule}."
    nobody = f"{tool.label} needs approval, and was denied: no terminal is asked from a pipe or a batch."
    if verdict.rule:
        return f"{nobody} A person must approve it because {verdict.because}."
    return f"{nobody} To allow it, add --allow {shlex.quote(tool.label)}"


def _identity(tool: Tool, launch: Launch) -> str:
    return digest(tool, launch.fingerprint)


def _parts(launch: Launch) -> dict[str, str]:
    declared = launch.declared | {f"env {name}": value for name, value in launch.settings.env.items()}
    return {name: digest(launch.name, name, value) for name, value in declared.items() if name != "env"}


def _differing(old: Json, new: Json) -> list[str]:
    return [key for key in old | new if old.get(key) != new.get(key)]

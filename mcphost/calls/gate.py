"""The one decision that every tool call passes: by the rules and grants, or else by a person."""

import asyncio
import shlex
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct, structs

from mcphost.calls import grants
from mcphost.calls.rules import Rules
from mcphost.calls.scope import ChatGrants, Scope
from mcphost.config.launch import Launch
from mcphost.config.settings import Rule
from mcphost.errors import Failure
from mcphost.questions import Approve, Choice, Question
from mcphost.schema.arguments import argument_problems
from mcphost.secrets import redact
from mcphost.store.grants import Grants
from mcphost.tools import READ_ONLY_TOOLS, Call, Tool

_IN_DOUBT = "the same call was made before and may have run"
_APPROVING = ("once", "script", "chat", "read-only", "server", "folder", "always")
_ABOVE = "it may move or copy a folder that holds files guarded by the rule"


class Verdict(Struct, frozen=True):
    """`rule` says what decided. An "ask" with a rule cannot be settled for good, and `because` says why it asks."""

    action: Literal["allow", "ask", "deny"]
    rule: str | None = None
    because: str = ""


class Case(Struct, frozen=True):
    """What the gate weighs beside the call itself."""

    tool: Tool
    launch: Launch
    scope: Scope
    by_user: bool = False
    server_tools: Sequence[Tool] = ()  # as they were before the question, so that an answer covers no later one
    more_calls: int = 0


class Gate:
    def __init__(self, rules: Rules, saved: Grants, *, yes: bool, approve: Approve | None) -> None:
        self.rules = rules
        self.one_question_at_a_time = asyncio.Lock()
        self._saved = saved
        self._yes = yes
        self._approve = approve

    def judge(self, call: Call, case: Case) -> Verdict:
        """The first of these that applies decides."""
        tool, launch, scope = case.tool, case.launch, case.scope
        rules = self.rules.about(tool, launch, call.arguments or {})
        if rules.denying:
            return Verdict("deny", rules.denying)
        if rules.denying_below:
            return Verdict("ask", rules.denying_below, f"{_ABOVE} {rules.denying_below}")
        if case.by_user:
            return Verdict("allow", "the user's own call")
        if rules.asking:
            return Verdict("ask", rules.asking, f"of the rule {rules.asking}")
        if rules.asking_below:
            return Verdict("ask", rules.asking_below, f"{_ABOVE} {rules.asking_below}")
        if scope.in_doubt and call.fingerprint in scope.in_doubt:
            return Verdict("ask", _IN_DOUBT, _IN_DOUBT)
        if rules.allowing:
            return Verdict("allow", rules.allowing)
        if self._yes:
            return Verdict("allow", "--yes")
        return self._judge_by_grants(call, case)

    def _judge_by_grants(self, call: Call, case: Case) -> Verdict:
        """Each kind of answer that lasts is kept by `_remember`, and found here."""
        if grants.is_granted_for_chat(case.scope.grants, case.tool, case.launch):
            return Verdict("allow", "granted for this chat")
        if grants.is_granted_for_chat(case.scope.script_grants, case.tool, case.launch):
            return Verdict("allow", "granted for this script")
        saved = grants.saved_grant_for(self._saved, case.tool, case.launch, call.arguments or {})
        if saved is None:
            return Verdict("ask")
        if saved.within:
            return Verdict("allow", f"saved grant for paths under {saved.within}")
        return Verdict("allow", "saved grant")

    async def decide(self, call: Call, case: Case) -> Call:
        """The call with its decision, and with the arguments as a person may have edited them."""
        verdict = self.judge(call, case)
        if verdict.action == "ask" and self._approve:
            async with self.one_question_at_a_time:
                verdict = self.judge(call, case)  # the answer to an earlier question may have settled this one
                if verdict.action == "ask":
                    return await self._ask(self._approve, call, case, verdict)
        if verdict.action == "allow":
            return structs.replace(call, decision="allowed", rule=verdict.rule)
        return _denied(call, verdict, _refusal(call, verdict))

    async def _ask(self, approve: Approve, call: Call, case: Case, verdict: Verdict) -> Call:
        problem = ""
        while True:
            question = self._question(call, case, verdict, problem)
            choice = _as_choice(await approve(question))
            if choice.kind != "edit":
                return self._settle(call, case, verdict, question, choice)
            problem = argument_problems(case.tool.schema, choice.arguments or {})
            if problem:
                continue
            call = structs.replace(call, arguments=choice.arguments or {}, edited=True)
            on_the_edit = self.judge(call, case)
            if on_the_edit.action == "deny":
                return _denied(call, on_the_edit, _refusal(call, on_the_edit))
            if on_the_edit.action == "ask":
                verdict = on_the_edit

    def _settle(self, call: Call, case: Case, verdict: Verdict, question: Question, choice: Choice) -> Call:
        if choice.kind not in _APPROVING:
            call = structs.replace(call, words=choice.words.strip())
            return _denied(call, verdict, f"The user denied {call.label}.")
        now = self.judge(call, case)  # a link may have moved while the question was open
        if now.action == "deny":
            return _denied(call, now, _refusal(call, now))
        if choice.kind in question.choices:
            self._remember(choice, question, case)
        return structs.replace(call, decision="approved", rule=verdict.rule)

    def _question(self, call: Call, case: Case, verdict: Verdict, problem: str) -> Question:
        from mcphost.calls.rules.folders import folder_to_offer

        arguments = call.arguments or {}
        lasting = verdict.rule is None
        notes = []
        folder = None
        if problem:
            notes.append(f"Your edit was not taken: {problem}")
        if not lasting:
            notes.append(f"Asking because {verdict.because}.")
        else:
            folder = folder_to_offer(case.tool, case.launch, arguments)
        if lasting and self._judge_by_grants(call, case).action == "ask":  # an edit may have brought it under one
            notes += grants.why_lapsed_for_chat(case.scope.grants, case.tool)
            notes += grants.why_not_granted(self._saved, case.tool, case.launch)
        return Question(
            case.tool,
            arguments,
            lasting,
            notes,
            folder=folder,
            more_calls=case.more_calls,
            in_script=call.script is not None,
            sandbox=_sandbox_in_words(case.launch),
            edited=call.edited,
        )

    def _remember(self, choice: Choice, question: Question, case: Case) -> None:
        match choice.kind:
            case "script":
                _grant(case.scope.script_grants, case, case.tool.name, [case.tool])
            case "chat":
                _grant(case.scope.grants, case, case.tool.name, [case.tool])
            case "read-only":
                marked = [tool for tool in case.server_tools if "read-only" in tool.hints]
                _grant(case.scope.grants, case, READ_ONLY_TOOLS, marked)
            case "server":
                _grant(case.scope.grants, case, "*", case.server_tools)
            case "folder" if question.folder:
                grants.grant_always(self._saved, case.tool, case.launch, within=question.folder)
            case "always":
                grants.grant_always(self._saved, case.tool, case.launch)


def _sandbox_in_words(launch: Launch) -> str | None:
    if not launch.sandbox:
        return None
    from mcphost.config.sandbox import in_words

    return in_words(launch.sandbox.reach)


def _grant(held: ChatGrants, case: Case, name: str, tools: Sequence[Tool]) -> None:
    server = case.tool.server
    rule = Rule("allow", server, name, {}, text=f"{server}:{name}", origin="an answer")
    grants.grant_for_chat(held, rule, [(tool, case.launch) for tool in tools])


def _as_choice(answer: Choice | bool) -> Choice:
    if isinstance(answer, Choice):
        return answer
    if answer is True:
        return Choice("once")
    return Choice("no")


def _denied(call: Call, verdict: Verdict, message: str) -> Call:
    return structs.replace(call, decision="denied", rule=verdict.rule, error=Failure("denied", redact(message)))


def _refusal(call: Call, verdict: Verdict) -> str:
    if verdict.action == "deny":
        return f"{call.label} was denied by the rule {verdict.rule}."
    nobody = f"{call.label} was denied: it needs approval, and nobody is asked in a batch or with no terminal."
    if verdict.rule:
        return f"{nobody} A person must approve it because {verdict.because}."
    return f"{nobody} To allow it, add --allow {shlex.quote(call.label)}"

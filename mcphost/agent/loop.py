"""One question, from the prompt to the answer. Chat, `ask`, `batch` and the Python API all run this."""

import re
from typing import Any

from mcphost.agent.context import Context
from mcphost.agent.conversation import Conversation
from mcphost.agent.results import whole_text
from mcphost.agent.rounds import Round
from mcphost.agent.setting import Setting
from mcphost.agent.toolbox import Toolbox
from mcphost.answers import Answer, Usage
from mcphost.data import Json, digest, dumps, loads
from mcphost.errors import ContextOverflowError, Failure, McphostError, ModelError, worst
from mcphost.events import Emit, Notice, Waiting
from mcphost.models.faults import ToolRefusedError
from mcphost.schema.arguments import coerce_arguments
from mcphost.schema.validation import problems
from mcphost.steps import Assistant, Sending, Step, ToolResult, User
from mcphost.text import unfenced
from mcphost.tools import Call

MAX_REPEATS = 8
_CALL_AS_TEXT = re.compile(
    r'<tool_call>|<function=|\A\s*(?:```\w*\s*)?\[?\s*\{\s*"name"\s*:.*"(?:arguments|parameters)"', re.S
)


class Agent:
    """Runs the turns of one conversation. With a `schema`, each answer is a JSON value that meets it."""

    def __init__(self, setting: Setting, conversation: Conversation, emit: Emit, schema: Json | None = None) -> None:
        self.setting, self.conversation = setting, conversation
        self.context = Context(conversation, setting.model, emit)
        self._emit, self._schema = emit, schema
        self._began = 0

    async def ask(self, question: User) -> Answer:
        for call in self.conversation.settle():
            self._emit(Notice(f"{call.label} was under way when this conversation stopped. Its outcome is unknown."))
        self._began = len(self.conversation.steps)
        self.context.spent = Usage()
        self.conversation.add(question)
        return await self.go_on()

    async def try_again(self) -> Answer:
        """Go on with a turn that ended without an answer. No finished call is made again."""
        self._began, self.context.spent = len(self.conversation.steps), Usage()
        return await self.go_on()

    async def go_on(self) -> Answer:
        """Carry on from the last finished step. A failure is returned in the answer; only cancellation is raised."""
        try:
            value = await self._work()
        except McphostError as error:
            return self.answer(error.failure)
        answer = self.answer()
        answer.answer = value
        return answer

    def answer(self, error: Failure | None = None) -> Answer:
        """The state of the current question. Its error is the gravest of `error` and those of the calls."""
        steps = self.conversation.steps[self._began :]
        replies = [step for step in steps if isinstance(step, Assistant)]
        calls = _calls(steps)
        failures = [error, *(call.error for call in calls if self._fails_the_answer(call))]
        code = worst(failure.exit_code for failure in failures if failure)
        gravest = next((failure for failure in failures if failure and failure.exit_code == code), None)
        if error and gravest and gravest is not error:
            gravest = Failure(gravest.kind, f"{gravest.message}\n{error.message}")
        cut_off = replies[-1].text if replies and replies[-1].cut_off and not self._schema else None
        return Answer(
            cut_off or None,
            gravest,
            calls,
            sum((reply.usage for reply in replies), self.context.spent),
            None if self.conversation.private else self.conversation.id,
        )

    async def _work(self) -> Any:
        setting, conversation = self.setting, self.conversation
        conversation.settle_sent()  # or a call whose end could not be saved would be made again
        await setting.model.prepare(self._emit)
        rounds: list[str] = []
        while True:
            toolbox = await setting.toolbox()
            if conversation.unanswered():
                self._answer_repeats(toolbox)
                requests = conversation.unanswered()
                await Round(setting.host, conversation, toolbox, self.context.result_budget, self._emit).run(requests)
                rounds.append(self._last_round())
                if _stuck(rounds):
                    raise ModelError("The model keeps making the same call for the same result. Ask in another way.")
                continue
            steps = conversation.steps[self._began :]
            if isinstance(last := conversation.steps[-1], Assistant):
                done, value = self._conclude(
                    last, repaired=any(isinstance(step, User) and step.repair for step in steps)
                )
                if done:
                    return value
            if sum(isinstance(step, Assistant) for step in steps) >= setting.max_steps:
                raise ModelError(f"Stopped at the limit of {setting.max_steps} steps. Raise it with --max-steps.")
            await self._take_reply(toolbox)

    def _answer_repeats(self, toolbox: Toolbox) -> None:
        """Give a request for a call that must not run again the result that it had."""
        conversation = self.conversation
        if not conversation.not_to_repeat:
            return
        for request in conversation.unanswered():
            tool = toolbox.by_alias.get(request.name)
            if not tool:
                continue
            call = Call(tool.server, tool.name, coerce_arguments(request.arguments, tool.schema))
            earlier = conversation.not_to_repeat.get(call.fingerprint)
            if earlier:
                text = f"This call already ran, and was not made again. Its result at the time:\n{whole_text(earlier)}"
                conversation.add(ToolResult(request.id, text=text, loaded=[request.name]))
                self._emit(Notice(f"The model asked again for a call of {tool.label} that ran. It got the old result."))

    async def _take_reply(self, toolbox: Toolbox) -> None:
        model, system = self.setting.model, self.setting.system_prompt(toolbox)
        if self._schema:
            system += f"\n\nYour final answer must be JSON alone, and meet this JSON Schema:\n{dumps(self._schema)}"
        request = await self.context.fit(system, toolbox)
        self._emit(Waiting("thinking"))
        try:
            reply = await model.reply(request, self._emit)
        except ContextOverflowError as error:
            self.context.overflowed(error, self.context.used)
            return
        except ToolRefusedError as error:
            names = [definition["name"] for definition in request.tools]
            name = dict(enumerate(names)).get(error.tool) if isinstance(error.tool, int) else error.tool
            if not (tool := toolbox.by_alias.get(name or "")):
                raise
            fix = f"exclude_tools = [{dumps(tool.name)}]"
            raise ModelError(f"{error} To leave out {tool.label}, add {fix} to the server's entry.") from error
        self.context.calibrate(reply.usage.input_tokens)
        if reply.cut_off:
            reply.requests = []  # the last of them may be half a call
        if reply.text.strip() or reply.requests:
            self.conversation.add(reply)
            return
        self.context.spent += reply.usage
        cause = "reached its length limit before it said anything" if reply.cut_off else "gave an empty answer"
        raise ModelError(f"{model.label} {cause}. Ask again, or try a stronger model or a larger window.")

    def _conclude(self, reply: Assistant, *, repaired: bool) -> tuple[bool, Any]:
        """Whether the question is answered, and with what. A JSON answer gets one chance of repair."""
        if reply.cut_off:
            raise ModelError("The answer was cut off at the model's length limit. Ask for less, or raise the limit.")
        if not self._schema:
            if _CALL_AS_TEXT.search(reply.text):
                self._emit(Notice("The model wrote a tool call as text, so nothing ran. Try one made for tools."))
            return True, reply.text
        try:
            value = loads(unfenced(reply.text))
            if not (wrong := problems(self._schema, value, formats=True)):
                return True, value
        except ValueError as error:
            wrong = f"it is not JSON: {error}"
        if repaired:
            raise ModelError(f"The answer does not meet the schema: {wrong}.")
        self.conversation.add(
            User(f"That does not meet the schema: {wrong}. Answer again, with the JSON alone.", repair=True)
        )
        return False, None

    def _last_round(self) -> str:
        reply, *rest = self.conversation.steps[self.conversation.round_start :]
        asked = [(r.name, r.arguments) for r in reply.requests] if isinstance(reply, Assistant) else []
        return digest(asked, sorted(whole_text(step) for step in rest if isinstance(step, ToolResult)))

    def _fails_the_answer(self, call: Call) -> bool:
        """The model can recover from a tool's error or its own slip. A script must hear of anything else."""
        if call.error is None or call.error.kind in ("usage", "interrupted"):
            return False
        server = self.setting.host.servers.get(call.server or "")
        return not (call.error.exit_code == 3 and server and server.settings.optional)


def _calls(steps: list[Step]) -> list[Call]:
    """In the model's order, though calls that ran together may end in any. One that left and never ended is unknown."""
    rounds: list[dict[str, Call | None]] = [{}]
    for step in steps:
        if isinstance(step, Assistant):
            rounds.append(dict.fromkeys(request.id for request in step.requests))
        elif isinstance(step, Sending):
            rounds[-1][step.request_id] = step.cut_off()
        elif isinstance(step, ToolResult):
            rounds[-1][step.request_id] = step.call
    return [call for calls in rounds for call in calls.values() if call]


def _stuck(rounds: list[str]) -> bool:
    """Whether the last rounds are one, two or three rounds over and over."""
    return any(rounds[-period * MAX_REPEATS :] == rounds[-period:] * MAX_REPEATS for period in (1, 2, 3))

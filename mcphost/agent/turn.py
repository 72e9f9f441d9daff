"""One question, from the prompt to the answer: ask the model, run its calls, and go round again."""

import re
from contextlib import suppress
from functools import partial
from typing import Any

from msgspec import Struct, structs

from mcphost.agent.agent import Agent
from mcphost.agent.briefing import current_briefing
from mcphost.agent.context import Context
from mcphost.agent.conversation import Conversation
from mcphost.agent.results import whole_text
from mcphost.agent.round import Round
from mcphost.agent.tool_search import drafted_name
from mcphost.agent.toolbox import Toolbox
from mcphost.calls.scope import Scope
from mcphost.data import Json, digest, dumps, loads
from mcphost.errors import ContextOverflowError, McphostError, ModelError, StoreError
from mcphost.events import CallDrafted, Event, MessageTaken, Notice, Waiting
from mcphost.models.backend import Request
from mcphost.models.faults import ToolRefusedError
from mcphost.schema.validation import problems
from mcphost.steps import Assistant, Spent, ToolResult, User
from mcphost.text import unfenced

MAX_REPEATS = 8
_CALL_AS_TEXT = re.compile(
    r'<tool_call>|<function=|\A\s*(?:```\w*\s*)?\[?\s*\{\s*"name"\s*:.*"(?:arguments|parameters)"', re.S
)


class Parts(Struct, frozen=True, kw_only=True):
    """What a chat lends to each of its turns."""

    agent: Agent
    conversation: Conversation
    context: Context
    scope: Scope
    queued: list[User]  # messages that were sent meanwhile


class Turn:
    """It counts the steps from position `began` as its own. With a `schema`, the answer is JSON that meets it."""

    def __init__(self, parts: Parts, began: int, schema: Json | None) -> None:
        self._agent = parts.agent
        self._conversation = parts.conversation
        self._context = parts.context
        self._scope = parts.scope
        self._queued = parts.queued
        self._emit = parts.scope.emit
        self._schema = schema
        earlier = parts.conversation.steps[began:]
        self._replies = sum(isinstance(step, Assistant) for step in earlier)
        self._asked_for_repair = any(isinstance(step, User) and step.repair for step in earlier)
        self._toolbox: Toolbox | None = None  # what the model was last offered
        self._rounds: list[str] = []  # a hash of the requests and results of each

    async def run(self) -> Any:
        """The answer. It goes on from the conversation's last step. Raises McphostError."""
        await self._agent.model.prepare(self._emit)
        self._conversation.brief(current_briefing(self._schema, self._agent.instructions))
        reply = self._conversation.last_reply or await self._next_reply()
        while True:
            if reply.cut_off:
                raise ModelError(
                    "The answer was cut off at the model's length limit. Ask for less, or raise the limit."
                )
            if reply.requests:
                await self._run_calls(reply)
            elif not self._queued:
                try:
                    return self._read_answer(reply)
                except ValueError as mismatch:
                    self._ask_for_repair(str(mismatch))
            reply = await self._next_reply()

    def answer_despite(self, error: McphostError) -> Any:
        """An answer that could not be saved is still worth having. So is one that was cut off, unless it is JSON."""
        reply = self._conversation.last_reply
        if reply is None or reply.requests:
            return None
        if reply.cut_off and not self._schema:
            return reply.text
        if isinstance(error, StoreError) and not reply.cut_off:
            with suppress(ValueError, ModelError):
                return self._read_answer(reply)
        return None

    async def _next_reply(self) -> Assistant:
        limit = self._agent.max_steps
        if self._replies >= limit:
            raise ModelError(f"Stopped at the limit of {limit} steps. Raise it with --max-steps.")
        self._take_queued()
        reply = await self._ask_model()
        if reply.cut_off:
            reply = structs.replace(reply, requests=[])  # the last of them may be half a call
        if not (reply.text.strip() or reply.requests):
            self._conversation.keep(Spent(reply.usage))
            cause = "gave an empty answer"
            if reply.cut_off:
                cause = "reached its length limit before it said anything"
            label = self._agent.model.label
            raise ModelError(f"{label} {cause}. Ask again, or try a stronger model or a larger window.")
        self._conversation.keep(reply)
        self._replies += 1
        return reply

    def _take_queued(self) -> None:
        while self._queued:
            self._conversation.add(structs.replace(self._queued[0], mid_turn=True))
            self._emit(MessageTaken(self._queued.pop(0).text))

    async def _ask_model(self) -> Assistant:
        """Asks again with less for as long as the provider finds the request too large."""
        while True:
            toolbox = await self._agent.toolbox()
            self._toolbox = toolbox
            request = await self._context.fit(self._agent.system_prompt(toolbox), toolbox)
            request = structs.replace(request, schema=self._schema)
            self._emit(Waiting("thinking"))
            self._agent.while_the_model_thinks()
            try:
                reply = await self._agent.model.reply(request, partial(self._follow_reply, toolbox))
            except ContextOverflowError as error:
                self._context.overflowed(error, self._context.used)
            except ToolRefusedError as error:
                raise _naming_the_tool_to_exclude(error, request, toolbox) from error
            else:
                self._context.calibrate(reply.usage.input_tokens)
                return reply

    def _follow_reply(self, toolbox: Toolbox, event: Event) -> None:
        """A server starts while the model is still writing its call."""
        if not isinstance(event, CallDrafted):
            self._emit(event)
            return
        tool = toolbox.offer.named(drafted_name(event))
        if tool and not self._agent.host.gate.rules.deny_every_call(tool):
            self._agent.host.servers.wake(tool.server)

    async def _run_calls(self, reply: Assistant) -> None:
        conversation = self._conversation
        toolbox = self._toolbox or await self._agent.toolbox()
        round = Round(self._agent.host, self._scope, conversation, toolbox, self._context.result_budget)
        await round.run(conversation.open_requests())
        asked = [(request.name, request.arguments) for request in reply.requests]
        steps = conversation.steps[conversation.round_start :]
        results = sorted(whole_text(step) for step in steps if isinstance(step, ToolResult))
        self._rounds.append(digest(asked, results))
        if _is_stuck(self._rounds):
            raise ModelError("The model keeps making the same call and getting the same result. Rephrase the question.")

    def _read_answer(self, reply: Assistant) -> Any:
        """Raises ValueError, which says how the answer misses the schema."""
        if not self._schema:
            self._check_for_a_call_as_text(reply.text)
            return reply.text
        try:
            value = loads(unfenced(reply.text))
        except ValueError as error:
            raise ValueError(f"it is not JSON: {error}") from None
        wrong = problems(self._schema, value, formats=True)
        if wrong:
            raise ValueError(wrong)
        return value

    def _check_for_a_call_as_text(self, text: str) -> None:
        written = _CALL_AS_TEXT.search(text)
        if not written:
            return
        message = "The model wrote a tool call as text, so nothing ran. Try a model that is made for tools."
        is_all_of_it = not text[: written.start()].strip()
        if is_all_of_it and self._toolbox and self._toolbox.is_named_in(text):
            raise ModelError(message)
        self._emit(Notice(message))

    def _ask_for_repair(self, wrong: str) -> None:
        """A JSON answer gets one second chance."""
        if self._asked_for_repair:
            raise ModelError(f"The answer does not meet the schema: {wrong}.")
        self._asked_for_repair = True
        text = f"That does not meet the schema: {wrong}. Answer again, with the JSON alone."
        self._conversation.add(User(text, repair=True))


def _naming_the_tool_to_exclude(error: ToolRefusedError, request: Request, toolbox: Toolbox) -> ModelError:
    """The provider names the tool that it objects to by its position or by its name."""
    for position, definition in enumerate(request.tools):
        tool = toolbox.offer.by_alias.get(definition["name"])
        if tool and error.tool in (position, definition["name"]):
            fix = f"exclude_tools = [{dumps(tool.name)}]"
            return ToolRefusedError(f"{error} To leave out {tool.label}, add {fix} to the server's entry.", error.tool)
    return ToolRefusedError(str(error), error.tool)


def _is_stuck(rounds: list[str]) -> bool:
    """Whether the last rounds are one, two or three rounds over and over."""
    return any(rounds[-period * MAX_REPEATS :] == rounds[-period:] * MAX_REPEATS for period in (1, 2, 3))

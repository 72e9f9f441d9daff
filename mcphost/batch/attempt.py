"""Running one row, from its start or from the last step that its journal holds."""

from typing import Protocol

from mcphost.agent.attachments import Attachments
from mcphost.agent.chat import Chat
from mcphost.agent.conversation import Conversation, calls_in
from mcphost.answers import Answer
from mcphost.batch.rows import Row
from mcphost.calls.host import Host
from mcphost.calls.scope import Scope
from mcphost.data import Json
from mcphost.errors import Failure, McphostError, UsageError
from mcphost.steps import Storage
from mcphost.tools import Call, CallRequest


class Attempt(Protocol):
    async def run(self) -> Answer: ...

    def so_far(self, why: Failure) -> Answer:
        """The row as it stands once `run` was cut off."""


class Question:
    def __init__(self, row: Row, chat: Chat, attachments: Attachments, schema: Json | None) -> None:
        self._row = row
        self._chat = chat
        self._attachments = attachments
        self._schema = schema

    async def run(self) -> Answer:
        if self._chat.steps:
            return await self._chat.finish_turn(schema=self._schema)
        try:
            question = await self._attachments.message(self._row.prompt or "", self._row.attachments)
        except UsageError as error:  # such as a file that has gone since it was checked. Other rows have run by now
            return Answer(turn_error=Failure("error", str(error)))
        except McphostError as error:
            return Answer(turn_error=error.failure)
        return await self._chat.ask(question, schema=self._schema)

    def so_far(self, why: Failure) -> Answer:
        return self._chat.answer_so_far(why)


class DirectCall:
    def __init__(self, row: Row, storage: Storage, host: Host, scope: Scope) -> None:
        self._request = CallRequest(row.server, row.tool, row.args, by_user=True)
        self._conversation = Conversation(storage)
        self._host = host
        self._scope = scope

    async def run(self) -> Answer:
        for sending, task in self._conversation.tasks_in_flight():
            return _as_answer(await self._host.take_up(sending.call, task, self._scope))
        earlier = calls_in(self._conversation.steps)
        if earlier:
            return Answer(tool_calls=earlier, call_error=earlier[0].error)
        tracker = self._conversation.tracker("")
        return _as_answer(await self._host.call(self._request, self._scope, tracker))

    def so_far(self, why: Failure) -> Answer:
        calls = calls_in(self._conversation.steps)
        if calls and why.kind != "interrupted":
            return Answer(tool_calls=calls, call_error=calls[0].error)
        return Answer(tool_calls=calls, turn_error=why)


def _as_answer(call: Call) -> Answer:
    if call.outcome == "ok":
        return Answer(answer=call.text, tool_calls=[call])
    return Answer(tool_calls=[call], call_error=call.failure)

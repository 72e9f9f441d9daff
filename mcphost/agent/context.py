"""Fitting each request to the model's window. The stored conversation always stays whole."""

from msgspec import structs

from mcphost.agent import briefing
from mcphost.agent.conversation import Conversation
from mcphost.agent.history import History, result_budget
from mcphost.agent.summary import Summary
from mcphost.agent.tokens import TokenCount, message_tokens, tokens
from mcphost.agent.toolbox import Toolbox
from mcphost.errors import ContextOverflowError, ModelError
from mcphost.events import Emit, Notice, Waiting
from mcphost.models.backend import Request
from mcphost.models.extending import Extending
from mcphost.models.model import Model
from mcphost.steps import Assistant, Compacted, Spent, ToolResult, User

# All in tokens.
_MOST_FOR_A_REPLY = 16_000
_LEAST_ROOM = 500
_LEAST_RESULT = 100
_LEAST_WINDOW = 1000
_NEVER = 10**9


class Context:
    def __init__(self, conversation: Conversation, model: Model, emit: Emit) -> None:
        self.model = model
        self.used = 0  # tokens in the last request
        self._conversation = conversation
        self._history = History(conversation, model)
        self._count: Extending[TokenCount] = Extending()
        self._emit = emit
        self._scale = 1.0  # how far the provider's count has been above ours
        self._refused = _NEVER  # the size of the smallest request that the provider found too large

    @property
    def result_budget(self) -> int:
        """What a result can take as things stand. It is less than usual once the window has proved to be tight."""
        return max(min(self._room // 4, result_budget(self.model)), _LEAST_RESULT)

    def last_size(self) -> int:
        """The tokens of the last request: as the provider counted them, or else by an estimate."""
        since_compaction = self._conversation.steps[self._conversation.compacted_at :]
        for step in reversed(since_compaction):
            if isinstance(step, Assistant) and step.usage.input_tokens:
                return step.usage.input_tokens
        if self.used:
            return self.used
        messages, _ = self._history.messages()
        return message_tokens(messages)

    async def fit(self, system: str, toolbox: Toolbox) -> Request:
        """Old results go first, then old turns. The current question and the latest round always stay."""
        conversation = self._conversation
        for step in conversation.turn:
            if isinstance(step, User):  # the model may have been changed since it was attached
                self.model.require_takes(step)
        request = self._request(system, toolbox)
        if self.used <= self._room:
            return request
        self._clear_old_results()
        request = self._request(system, toolbox)
        # Each compaction loses the provider's cache, so a good deal of room is made at once.
        if self.used > self._room * 0.7 and await self.compact(conversation.turn_start):
            request = self._request(system, toolbox)
        if self.used > self._room and await self.compact(conversation.round_start):
            request = self._request(system, toolbox)
        while self.used > self._room and self._halve_results():
            request = self._request(system, toolbox)
        if self.used * self._scale > self.model.window * 0.95:
            raise ModelError(self._too_large())
        return request

    async def compact(self, start: int) -> bool:
        """Put a summary in place of the steps before `start`. False if there are none left to summarise."""
        old = self._conversation.compacted
        messages = self._history.between(old.start, start)
        if not messages:
            return False
        self._emit(Waiting("summarising the conversation"))
        summary = Summary.begin(old.summary, messages, self._room)
        while summary.unread:
            await self._summarise_a_part(summary)
        self._conversation.add(Compacted(summary.text, start, max(old.cleared, start), self.result_budget))
        what = "a summary of the earlier conversation"
        if summary.has_gaps:
            what += ", with gaps where it was cut off"
        self._emit(Notice(f"The model now gets {what}. The saved conversation stays whole."))
        return True

    def overflowed(self, error: ContextOverflowError, sent: int) -> None:
        """Learn from a refusal, so that the next request is smaller. Raises where nothing smaller can be sent."""
        if error.window and _LEAST_WINDOW <= error.window < self.model.window:
            self.model.window = error.window
        elif _LEAST_ROOM < sent < self._refused:
            self._refused = sent  # only a guess, so it binds this conversation alone
        else:
            self._refused = _NEVER
            raise ModelError(f"{error} Shorten the message, or use fewer servers. {self.model.window_hint}") from error

    def calibrate(self, counted: int) -> None:
        """Compare the provider's count of the last request with ours."""
        if self.used <= _LEAST_ROOM or not counted:
            return
        scale = max(counted / self.used, self._scale * 0.9)  # it rises at once, and falls slowly
        self._scale = min(max(scale, 1.0), 4.0)

    @property
    def _room(self) -> int:
        """What a request may take. The rest of the window is for the reply."""
        window = self.model.window
        for_the_prompt = window - min(window // 5, _MOST_FOR_A_REPLY)
        return int(min(for_the_prompt / self._scale, self._refused * 0.7))

    def _clear_old_results(self) -> None:
        conversation = self._conversation
        old = conversation.compacted
        latest = conversation.round_start
        conversation.add(structs.replace(old, cleared=max(old.cleared, latest), result_budget=self.result_budget))
        if any(isinstance(step, ToolResult) for step in conversation.steps[old.cleared : latest]):
            self._emit(Notice("The model's window is nearly full, so it no longer gets the older tool results."))

    def _halve_results(self) -> bool:
        """For a round that is too large by itself. False if its results are as short as they may be."""
        old = self._conversation.compacted
        if old.result_budget <= _LEAST_RESULT:
            return False
        self._conversation.add(structs.replace(old, result_budget=max(old.result_budget // 2, _LEAST_RESULT)))
        return True

    async def _summarise_a_part(self, summary: Summary) -> None:
        room = self._room
        request = summary.next_request(room)
        try:
            reply = await self.model.reply_unseen(request, self._emit)
        except ContextOverflowError as error:
            self.overflowed(error, message_tokens(request.messages))
            return
        self._conversation.keep(Spent(reply.usage))
        summary.take(reply, room)

    def _too_large(self) -> str:
        return (
            f"The request needs about {int(self.used * self._scale):,} tokens, and {self.model.label} takes"
            f" {self.model.window:,}. Shorten the message, or use fewer servers. {self.model.window_hint}"
        )

    def _request(self, system: str, toolbox: Toolbox) -> Request:
        opening = self._history.opening_briefing()
        if opening:
            system += f"\n\n{briefing.describe(opening, self.model.window)}"
        messages, rewritten = self._history.messages()
        self.used = toolbox.cost + tokens(system) + self._count.writer_after(messages, TokenCount).total
        return Request(system, messages, toolbox.definitions, rewritten=rewritten)

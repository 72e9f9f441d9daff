"""A conversation's steps as the messages that a model gets.

The messages depend on the steps and on the model, and on nothing that a process learns as it runs. So more steps only
add messages, also in a later run, until a `Compacted` step says otherwise.
"""

from msgspec import Struct, structs

from mcphost.agent import briefing, results
from mcphost.agent.conversation import Conversation
from mcphost.models.media import without_images, without_pdfs
from mcphost.models.model import Model
from mcphost.steps import Assistant, Briefing, Message, ToolOutput, ToolResult, User

_LONGEST_RESULT = 16_000  # tokens
_WORTH_CLEARING = 200  # characters


def result_budget(model: Model) -> int:
    """The tokens that one result may take."""
    return min(model.window // 5, _LONGEST_RESULT)


class _Settled(Struct, frozen=True):
    """The messages that come before the step at `position`, which no later step changes."""

    position: int
    messages: list[Message]
    rewritten: int
    basis: tuple[object, ...]  # all else that they depend on


class History:
    def __init__(self, conversation: Conversation, model: Model) -> None:
        self._conversation = conversation
        self._steps = conversation.steps
        self._model = model
        self._outputs: dict[int, tuple[int, ToolOutput]] = {}  # by position, each with the budget that it was cut to
        self._settled: _Settled | None = None

    def messages(self) -> tuple[list[Message], int]:
        """What the model gets now, and how many of these messages came before the last compaction."""
        settled = self._settled
        if settled is None or settled.basis != self._basis(settled.position):
            settled = self._up_to_the_compaction()
        messages = list(settled.messages)
        position = max(settled.position, self._conversation.reply_at)
        self._extend(messages, settled.position, position)
        self._settled = _Settled(position, list(messages), settled.rewritten, self._basis(position))
        self._extend(messages, position, len(self._steps))
        return messages, settled.rewritten

    def _up_to_the_compaction(self) -> _Settled:
        position = self._conversation.compacted_at
        messages = self._opening()
        self._extend(messages, self._conversation.compacted.start, position)
        return _Settled(position, messages, len(messages), self._basis(position))

    def _basis(self, position: int) -> tuple[object, ...]:
        """An undo replaces every step from some position on, so the step at this one shows whether it reached here."""
        model = self._model
        step = self._steps[position : position + 1]
        return (step, self._conversation.compacted_at, model.window, model.sees, model.reads_pdfs)

    def between(self, start: int, end: int) -> list[Message]:
        messages: list[Message] = []
        self._extend(messages, start, end)
        return messages

    def opening_briefing(self) -> Briefing | None:
        """The one for the system prompt: the last that the summary replaces, or else the first."""
        briefings = self._conversation.briefings
        replaced = [at for at in briefings if at < self._conversation.compacted.start]
        if replaced:
            return briefings[replaced[-1]]
        return next(iter(briefings.values()), None)

    def _opening(self) -> list[Message]:
        """What stands for the steps that were summarised."""
        compacted = self._conversation.compacted
        if not compacted.summary:
            return []
        # It holds what tools said, so it gets no more authority than they have.
        summary = User(f"[A summary of the conversation so far, for reference.]\n{compacted.summary}")
        messages: list[Message] = [summary, Assistant("Understood.")]
        question = self._question_under_way(compacted.start)
        if question:
            messages.append(self._as_seen(question))
        return messages

    def _question_under_way(self, position: int) -> User | None:
        """The question of the turn that goes on at this position. None if a new turn begins there."""
        following = next((step for step in self._steps[position:] if isinstance(step, User | Assistant)), None)
        if isinstance(following, User) and following.begins_a_turn:
            return None
        for step in reversed(self._steps[:position]):
            if isinstance(step, User) and step.begins_a_turn:
                return step
        return None

    def _extend(self, messages: list[Message], start: int, end: int) -> None:
        for position in range(start, end):
            step = self._steps[position]
            match step:
                case User() if step.mid_turn and messages and isinstance(messages[-1], User):
                    messages[-1] = self._as_seen(_joined(messages[-1], step))
                case User():
                    if messages and isinstance(messages[-1], User):  # some chat templates demand that roles alternate
                        messages.append(Assistant("(No answer was given.)"))
                    messages.append(self._as_seen(step))
                case Assistant():
                    messages.append(step)
                    messages += self._outputs_after(position, step)
                case Briefing():
                    self._tell_what_changed(messages, position, step)

    def _tell_what_changed(self, messages: list[Message], position: int, current: Briefing) -> None:
        earlier = [step for at, step in self._conversation.briefings.items() if at < position]
        if not earlier:
            return  # it is in the system prompt
        note = f"[{briefing.describe(current, self._model.window, earlier[-1])}]"
        if messages and isinstance(messages[-1], User):
            messages[-1] = structs.replace(messages[-1], text=f"{messages[-1].text}\n\n{note}")
        else:
            messages.append(User(note, mid_turn=True))

    def _outputs_after(self, position: int, reply: Assistant) -> list[Message]:
        """One for each request, in the order of the requests."""
        outputs: dict[str, ToolOutput] = {}
        for at in range(position + 1, len(self._steps)):
            step = self._steps[at]
            if isinstance(step, User | Assistant):
                break
            if isinstance(step, ToolResult) and step.answers_its_request:
                outputs[step.request_id] = self._output(at, step)
        messages = []
        for request in reply.requests:
            output = outputs.get(request.id) or results.lost(request.id)
            messages.append(self._as_seen(output))
        return messages

    def _output(self, position: int, result: ToolResult) -> ToolOutput:
        output = self._cut(position, result, self._budget_at(position))
        is_large = len(output.text) > _WORTH_CLEARING or bool(output.images)
        if is_large and position < self._conversation.compacted.cleared:
            return results.left_out(result, position)
        return output

    def _budget_at(self, position: int) -> int:
        usual = result_budget(self._model)
        squeezed = self._conversation.compacted.result_budget
        if squeezed and position < self._conversation.compacted_at:
            return min(usual, squeezed)
        return usual

    def _cut(self, position: int, result: ToolResult, budget: int) -> ToolOutput:
        """Remembered, since a result may be megabytes long and goes with every request."""
        if position in self._outputs:
            earlier_budget, output = self._outputs[position]
            if earlier_budget == budget:
                return output
        output = results.output(result, position, budget)
        self._outputs[position] = (budget, output)
        return output

    def _as_seen(self, message: Message) -> Message:
        if not self._model.sees:
            message = without_images(message)
        if not self._model.reads_pdfs:
            message = without_pdfs(message)
        return message


def _joined(first: User, second: User) -> User:
    """What the user said in one step is one message, so that no part of it looks like an earlier turn."""
    text = f"{first.text}\n\n{second.text}"
    return structs.replace(first, text=text, images=first.images + second.images, pdfs=first.pdfs + second.pdfs)

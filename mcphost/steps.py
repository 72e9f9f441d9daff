"""The steps of a conversation, as plain data.

They are stored as JSON under these tags and field names, so renaming one needs a migration.
"""

import re
from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct

from mcphost.answers import Usage
from mcphost.content import Image, Pdf, block_images, block_text
from mcphost.data import Json
from mcphost.tools import Call, TaskHandle


class User(Struct, frozen=True, tag="user", omit_defaults=True):
    """A question. One that is `mid_turn` was sent while the model worked, and a `repair` is the host's own."""

    text: str
    images: list[Image] = []
    repair: bool = False
    mid_turn: bool = False
    pdfs: list[Pdf] = []

    @property
    def begins_a_turn(self) -> bool:
        return not (self.repair or self.mid_turn)

    @property
    def typed(self) -> str:
        """The text without the attachments and the output of shell commands that follow it."""
        return re.split(r"\n\n<(?:attachment|shell>)", self.text, maxsplit=1)[0]


class ToolRequest(Struct, frozen=True, omit_defaults=True):
    """A call as the model wrote it. Where its arguments were no JSON object, `malformed` holds their text."""

    id: str
    name: str
    arguments: Json
    malformed: str | None = None
    extras: Json = {}


class Assistant(Struct, frozen=True, tag="assistant", omit_defaults=True):
    """A model's reply. `extras` are the provider's own fields, which only `source` may be sent again."""

    text: str = ""
    requests: list[ToolRequest] = []
    source: str = ""
    extras: Json = {}
    usage: Usage = Usage()
    cut_off: bool = False


class Sending(Struct, frozen=True, tag="sending"):
    """Written just before a call leaves. Until a later step ends that call, its outcome is unknown."""

    request_id: str
    call: Call


class NotSent(Struct, frozen=True, tag="not_sent"):
    """The call of a `Sending` step never left after all, so its request is still open."""

    request_id: str
    call_id: str


class TaskStarted(Struct, frozen=True, tag="task"):
    """The call of a `Sending` step became a task. Until a later step ends that call, its result can be fetched."""

    request_id: str
    call_id: str
    task: TaskHandle


class ToolResult(Struct, frozen=True, tag="reply", omit_defaults=True):
    """The end of a server's `call`, with any remark of the host's as `text`. Or what a tool of the host's gave."""

    request_id: str
    call: Call | None = None
    text: str = ""
    cut_off: bool = False  # it closes a script that Ctrl-C or a crash ended

    @property
    def answers_its_request(self) -> bool:
        """A script makes many calls under one request, and answers it only afterwards."""
        return self.call is None or self.call.script is None


class ScriptStart(Struct, frozen=True, tag="script_start"):
    """The script of a request is about to run."""

    request_id: str
    id: str
    code: str


class ScriptEnd(Struct, frozen=True, tag="script_end"):
    """How the script of a request ended. The model gets only that request's `ToolResult`."""

    request_id: str
    id: str
    output: str
    error: str | None


class Compacted(Struct, frozen=True, tag="compacted"):
    """From here on the model gets `summary` in place of the steps before `start`, and no results before `cleared`.

    The other results so far are cut to `result_budget` tokens, if that is set.
    """

    summary: str = ""
    start: int = 0
    cleared: int = 0
    result_budget: int = 0


class Briefing(Struct, frozen=True, tag="briefing", omit_defaults=True):
    """What holds from here on, as the model is told it."""

    day: str
    schema: Json | None = None  # that its answers must meet
    folder: str = ""
    system: str = ""  # the operating system
    instructions: str = ""  # the folder's AGENTS.md, if the user has accepted it


class Spent(Struct, frozen=True, tag="spent"):
    """What a request used whose reply is no step of its own: a summary, a server's sampling, or a failed try."""

    usage: Usage


class Retried(Struct, frozen=True, tag="retried"):
    """A batch row failed, or lost a script, and goes on from here. No call that ran before this is made again."""


class Undone(Struct, frozen=True, tag="undone"):
    """The model no longer gets the steps from position `start` up to this one. What their calls did still stands."""

    start: int


class UserCall(Struct, frozen=True, tag="user_call"):
    """A call that the user made. The model never gets it."""

    call: Call


Step = (
    User
    | Assistant
    | Briefing
    | Sending
    | NotSent
    | TaskStarted
    | ToolResult
    | ScriptStart
    | ScriptEnd
    | Compacted
    | Spent
    | Retried
    | Undone
    | UserCall
)


def undone_positions(steps: Sequence[Step]) -> set[int]:
    positions: set[int] = set()
    for position, step in enumerate(steps):
        if isinstance(step, Undone):
            positions.update(range(step.start, position))
    return positions


def without_undone(steps: Sequence[Step]) -> list[Step]:
    undone = undone_positions(steps)
    return [step for position, step in enumerate(steps) if position not in undone]


class Storage(Protocol):
    """Where one conversation's steps are kept. Each method may raise StoreError."""

    def load(self) -> list[Step]: ...

    def save(self, position: int, step: Step) -> None: ...

    async def flush(self, *, only_reads: bool = False) -> None:
        """Awaited before a call leaves, to make the steps so far last. `only_reads` is its server's claim about it."""

    def note_model(self, label: str) -> None:
        """The model that the conversation resumes with, saved with the next step."""

    def close(self) -> None: ...


class ToolOutput(Struct, frozen=True):
    """A `ToolResult` as the model gets it."""

    request_id: str
    text: str
    images: list[Image] = []


Message = User | Assistant | ToolOutput


def from_mcp(message: Json) -> User | Assistant:
    """A message of a server's prompt or sampling request."""
    blocks = message["content"]
    if not isinstance(blocks, list):
        blocks = [blocks]
    text = "\n".join(map(block_text, blocks))
    if message["role"] == "user":
        return User(text, block_images(blocks))
    return Assistant(text)


def from_prompt(prompt: Json) -> list[User | Assistant]:
    """The messages of a server's prompt."""
    return joined([from_mcp(message) for message in prompt["messages"]])


def joined(messages: Sequence[User | Assistant]) -> list[User | Assistant]:
    """With each run of the user's messages as one."""
    result: list[User | Assistant] = []
    for message in messages:
        if isinstance(message, User) and result and isinstance(result[-1], User):
            before = result[-1]
            text = f"{before.text}\n\n{message.text}"
            result[-1] = User(text, before.images + message.images, pdfs=before.pdfs + message.pdfs)
        else:
            result.append(message)
    return result

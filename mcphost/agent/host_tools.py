"""The host's own tools. They reach a server only through `Workspace.call`, and so through the gate."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Protocol

from msgspec import Struct

from mcphost.data import Json
from mcphost.events import Emit
from mcphost.models.arguments import what_is_wrong
from mcphost.schema.arguments import coerce_arguments
from mcphost.schema.validation import problems
from mcphost.steps import Step, ToolRequest
from mcphost.tools import Call


class Workspace(Struct, frozen=True, kw_only=True):
    """What such a tool may use while it answers one request."""

    steps: Sequence[Step]
    budget: int  # tokens that its answer may take
    emit: Emit
    call: Callable[[str, Json], Awaitable[Call]]  # takes a tool's name and its arguments


class HostTool(Protocol):
    @property
    def definition(self) -> Json:
        """Its `name`, `description` and `parameters`, as the model gets them."""

    async def run(self, arguments: Json, workspace: Workspace) -> str:
        """The arguments have been checked against the definition."""


def checked_arguments(definition: Json, request: ToolRequest) -> Json:
    """Raises ValueError, which says what is wrong with them."""
    if request.malformed is not None:
        raise ValueError(what_is_wrong(request.malformed))
    arguments = coerce_arguments(request.arguments, definition["parameters"])
    wrong = problems(definition["parameters"], arguments)
    if wrong:
        raise ValueError(wrong)
    return arguments

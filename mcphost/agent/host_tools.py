"""The host's own tools. They reach a server only through `Workspace.caller`, and so through the gate."""

from collections.abc import Callable, Sequence
from typing import Protocol

from msgspec import Struct

from mcphost.agent.caller import Caller
from mcphost.calls.scope import Scope
from mcphost.data import Json
from mcphost.models.arguments import what_is_wrong
from mcphost.schema.arguments import coerce_arguments
from mcphost.schema.validation import problems
from mcphost.steps import Step, ToolRequest, ToolResult


class Workspace(Struct, frozen=True, kw_only=True):
    """What such a tool may use while it answers one request."""

    steps: Sequence[Step]
    budget: int  # tokens that its answer may take
    request_id: str
    scope: Scope
    caller: Caller
    keep: Callable[[Step], None]  # adds a step, which counts even if StoreError is raised

    def result_at(self, position: int) -> ToolResult | None:
        """A result's number is its position among the steps."""
        if not 0 <= position < len(self.steps):
            return None
        step = self.steps[position]
        if isinstance(step, ToolResult):
            return step
        return None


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

"""The host's own tools. They reach a server only through `Workspace.call`, and so through the gate."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Protocol

from msgspec import Struct

from mcphost.data import Json
from mcphost.events import Emit
from mcphost.steps import Step
from mcphost.tools import Call


class Workspace(Struct, frozen=True, kw_only=True):
    """What such a tool may use while it answers one request."""

    steps: Sequence[Step]
    budget: int  # tokens that its answer may take
    emit: Emit
    call: Callable[[str, Json], Awaitable[Call]]  # takes a tool's alias and its arguments


class Output(Struct, frozen=True):
    text: str
    loaded: list[str] = []  # the aliases of tools whose definitions the model gets from now on


class HostTool(Protocol):
    @property
    def definition(self) -> Json:
        """Its `name`, `description` and `parameters`, as the model gets them."""

    async def run(self, arguments: Json, workspace: Workspace) -> Output:
        """The arguments have been checked against the definition."""

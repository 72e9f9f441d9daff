"""What the host may need a person for."""

from collections.abc import Awaitable, Callable
from typing import Literal

from msgspec import Struct

from mcphost.data import Json
from mcphost.tools import Tool

ChoiceKind = Literal["once", "script", "chat", "read-only", "server", "folder", "always", "edit", "no"]


class Question(Struct, frozen=True):
    """May this call run? Only `once`, `edit` and `no` are on offer unless `lasting` is true."""

    tool: Tool
    arguments: Json
    lasting: bool = True
    notes: list[str] = []
    folder: str | None = None  # the one that the answer `folder` would grant
    more_calls: int = 0  # that follow this one in the model's reply
    in_script: bool = False
    sandbox: str | None = None  # what the server can reach, in words, if it has a sandbox
    edited: bool = False  # it is asked again, about the arguments that the last answer gave

    @property
    def choices(self) -> list[ChoiceKind]:
        """The answers that apply. Any other yes counts only once."""
        if not self.lasting:
            return ["once", "edit", "no"]
        kinds: list[ChoiceKind] = ["once"]
        if self.in_script:
            kinds.append("script")
        kinds.append("chat")
        if "read-only" in self.tool.hints:
            kinds.append("read-only")
        kinds.append("server")
        if self.folder:
            kinds.append("folder")
        return [*kinds, "always", "edit", "no"]


class Choice(Struct, frozen=True):
    """An answer to a `Question`. `edit` brings new `arguments`.

    `no` may bring `words` for the model, which also stop the calls that follow in its reply.
    """

    kind: ChoiceKind
    arguments: Json | None = None
    words: str = ""


Approve = Callable[[Question], Awaitable[Choice | bool]]

Respond = Callable[[str, Json], Awaitable[Json | None]]
"""Takes a server's name and the params of its request. Returns the MCP result, or None to decline."""

AllowSampling = Callable[[str, Json, str], Awaitable[bool]]
"""Takes a server's name, the params of its sampling request, and the model that would answer it."""

Browse = Callable[[str], Awaitable[str | None]]
"""Sends the user to a login address. Returns the address that they paste back, if they do."""


class Answerers(Struct, frozen=True):
    """Who answers each kind of question. Where nobody does, the answer is no."""

    approve: Approve | None = None
    elicit: Respond | None = None
    allow_sampling: AllowSampling | None = None

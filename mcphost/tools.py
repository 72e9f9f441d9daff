"""Tools and calls, as plain data. Calls are stored as JSON under these field names."""

import os
from typing import Literal

from msgspec import Struct, field, json, structs

from mcphost.content.results import Content
from mcphost.data import Json, digest, dumps
from mcphost.errors import Failure

RESOURCE_TOOL = "@resource"
READ_ONLY_TOOLS = "@read-only"  # in a rule, the tools that the server marks so
_HINTS = {"readOnlyHint": "read-only", "destructiveHint": "destructive", "openWorldHint": "open-world"}

Decision = Literal["allowed", "approved", "denied"]
Outcome = Literal["ok", "error", "unknown", "not_run"]


def new_id() -> str:
    return os.urandom(5).hex()


def with_label_split(words: list[str]) -> list[str]:
    """People name a tool as SERVER TOOL, or as SERVER:TOOL like a rule. This gives the first form."""
    if not words:
        return []
    return [*words[0].split(":", 1), *words[1:]]


class Tool(Struct, frozen=True):
    """A server's tool. `definition` is the entry of `tools/list`."""

    server: str
    name: str
    definition: Json

    @property
    def label(self) -> str:
        return f"{self.server}:{self.name}"

    @property
    def description(self) -> str:
        return str(self.definition.get("description") or "").strip()

    @property
    def summary(self) -> str:
        return self.description.partition("\n")[0]

    @property
    def schema(self) -> Json:
        return dict(self.definition["inputSchema"])

    @property
    def hints(self) -> list[str]:
        """What the server claims about the tool. No reason to approve it, unless the user says so."""
        claims = self.definition.get("annotations", {})
        hints = [word for key, word in _HINTS.items() if claims.get(key)]
        if "read-only" in hints and claims["readOnlyHint"] is not True:
            hints.remove("read-only")  # such as the text "false"
        if "read-only" in hints and "destructive" in hints:
            hints.remove("destructive")  # the spec gives it no meaning here, and some SDKs set it by default
        return hints

    @property
    def assumed_hints(self) -> list[str]:
        """The spec's defaults, for a tool whose server does not say what it may change."""
        claims = self.definition.get("annotations", {})
        if claims.get("readOnlyHint") or "destructiveHint" in claims:
            return []
        if "openWorldHint" in claims:
            return ["destructive"]
        return ["destructive", "open-world"]

    @property
    def is_for_models(self) -> bool:
        """False for a tool that MCP Apps keeps for the server's own user interface, such as a Confirm button."""
        ui = self.definition.get("_meta", {}).get("ui")
        if not isinstance(ui, dict) or ui.get("visibility") is None:
            return True
        visibility = ui["visibility"]
        if isinstance(visibility, list):
            return "model" in visibility
        return bool(visibility == "model")

    @property
    def needs_task(self) -> bool:
        """Under the 2025-11-25 protocol the client has to ask for a task. Since then the server decides."""
        return bool(self.definition.get("execution", {}).get("taskSupport") == "required")


class CallRequest(Struct, frozen=True):
    """A call that somebody wants made."""

    server: str | None
    tool: str
    arguments: Json | None
    by_user: bool = False  # the user wrote it, and not a model
    mistake: str | None = None  # why it cannot be made. It is logged all the same
    script: str | None = None  # the id of the script that makes it
    id: str = field(default_factory=new_id)


class Call(Struct, frozen=True):
    """One tool call, and what has come of it so far. `error` says why, where there is no result."""

    server: str | None
    tool: str
    arguments: Json | None
    decision: Decision | None = None
    outcome: Outcome = "not_run"
    result: Json | None = None
    error: Failure | None = None
    rule: str | None = None
    edited: bool = False
    seconds: float = 0.0
    id: str = ""
    script: str | None = None
    words: str = ""  # what the user said in denying it

    @property
    def label(self) -> str:
        if self.server is None:
            return self.tool
        return f"{self.server}:{self.tool}"

    @property
    def fingerprint(self) -> str:
        """The same for two calls that a server could not tell apart."""
        return digest(self.server, self.tool, _WHOLE_NUMBERS.decode(dumps(self.arguments)))

    @property
    def text(self) -> str:
        """The result as text, with a note in place of each binary part."""
        return "\n".join(Content(self.result).parts())

    @property
    def whole_text(self) -> str:
        """The same, with any structured content that the text does not already hold."""
        return "\n".join(Content(self.result).all_parts())

    @property
    def failure(self) -> Failure | None:
        """Why the call did not succeed, the tool's own error included."""
        if self.outcome == "error":
            return Failure("tool", self.text or "The tool failed and gave no reason.")
        return self.error

    def interrupted(self) -> "Call":
        """The call as it stands if Ctrl-C or a crash cuts it off now."""
        if self.outcome == "unknown":
            error = Failure("unknown", f"{self.label} was interrupted, and may or may not have run.")
        else:
            error = Failure("interrupted", f"{self.label} was not run: the turn was interrupted.")
        return structs.replace(self, error=error)

    def as_json(self) -> Json:
        keys = ("server", "tool", "arguments", "decision", "outcome", "result", "script")
        return {key: getattr(self, key) for key in keys}


def _whole_if_it_is(text: str) -> int | float:
    number = float(text)
    if number.is_integer():
        return int(number)
    return number


_WHOLE_NUMBERS = json.Decoder(float_hook=_whole_if_it_is)


class TaskHandle(Struct, frozen=True):
    """What it takes to fetch the result of a call that its server runs as a task."""

    id: str
    launch: str  # the fingerprint of the server, since no other may be shown the id
    audit_row: int
    logged: float  # that row's time

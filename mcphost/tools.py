"""Tools and calls, as plain data."""

from typing import Literal

from msgspec import Struct, json

from mcphost.content import block_text, result_blocks
from mcphost.data import Json, digest, dumps
from mcphost.errors import Failure

RESOURCE_TOOL = "@resource"
_HINTS = {"readOnlyHint": "read-only", "destructiveHint": "destructive", "openWorldHint": "open-world"}

_WHOLE_NUMBERS = json.Decoder(float_hook=lambda text: int(number) if (number := float(text)).is_integer() else number)

Decision = Literal["allowed", "approved", "denied"]
Outcome = Literal["ok", "error", "unknown", "not_run"]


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
        """What the server claims about the tool. Never a reason to approve it."""
        claims = self.definition.get("annotations", {})
        return [word for key, word in _HINTS.items() if claims.get(key)]

    @property
    def supported(self) -> bool:
        """False for a tool that runs only through the tasks extension, which the SDK's client lacks."""
        return bool(self.definition.get("execution", {}).get("taskSupport") != "required")


class Call(Struct):
    """One tool call and what came of it. `error` says why, where there is no result."""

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

    @property
    def label(self) -> str:
        return f"{self.server}:{self.tool}" if self.server else self.tool

    @property
    def fingerprint(self) -> str:
        """The same for two calls that a server could not tell apart."""
        return digest(self.server, self.tool, _WHOLE_NUMBERS.decode(dumps(self.arguments)))

    @property
    def text(self) -> str:
        """The result as text, with a note in place of each binary part."""
        return "\n".join(block_text(block) for block in result_blocks(self.result or {}))

    @property
    def failure(self) -> Failure | None:
        """Why the call did not succeed, the tool's own error included."""
        if self.outcome == "error":
            return Failure("tool", self.text or "The tool failed and gave no reason.")
        return self.error

    @property
    def interruption(self) -> Failure:
        """What to say if Ctrl-C or a crash cuts the call off now."""
        if self.outcome == "unknown":
            return Failure("unknown", f"{self.label} was interrupted, and may or may not have run.")
        return Failure("interrupted", f"{self.label} was not run: the turn was interrupted.")

    def as_json(self) -> Json:
        return {key: getattr(self, key) for key in ("server", "tool", "arguments", "decision", "outcome", "result")}

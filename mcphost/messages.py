"""Tools, calls and the steps of a conversation, as plain data.

Steps are stored as JSON under these field names, so renaming one needs a migration.
"""

from typing import Any, Literal

from msgspec import Struct, json, structs

from mcphost.data import Json, digest, dumps
from mcphost.errors import Failure

RESOURCE_TOOL = "@resource"
IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_HINTS = {"readOnlyHint": "read-only", "destructiveHint": "destructive", "openWorldHint": "open-world"}

_WHOLE_NUMBERS = json.Decoder(float_hook=lambda text: int(number) if (number := float(text)).is_integer() else number)

Decision = Literal["allowed", "approved", "denied"]
Outcome = Literal["ok", "error", "unknown", "not_run"]
Status = Literal["ok", "denied", "unknown", "error", "interrupted"]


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


class Usage(Struct, frozen=True):
    input_tokens: int = 0
    output_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(self.input_tokens + other.input_tokens, self.output_tokens + other.output_tokens)


class Answer(Struct):
    """How a question ended. With a schema, `answer` is the validated JSON value; otherwise it is text."""

    answer: Any = None
    error: Failure | None = None
    tool_calls: list[Call] = []
    usage: Usage = Usage()
    conversation: str | None = None

    @property
    def status(self) -> Status:
        if self.error is None:
            return "ok"
        named: dict[str, Status] = {"denied": "denied", "unknown": "unknown", "interrupted": "interrupted"}
        return named.get(self.error.kind, "error")

    @property
    def own_error(self) -> Failure | None:
        """`error`, unless it is just that of a call, which was reported when the call ended."""
        return None if any(call.error is self.error for call in self.tool_calls) else self.error

    @property
    def exit_code(self) -> int:
        return self.error.exit_code if self.error else 0

    def as_json(self) -> Json:
        return {
            "status": self.status,
            "answer": self.answer,
            "error": self.error,
            "tool_calls": [call.as_json() for call in self.tool_calls],
            "usage": self.usage,
            "conversation": self.conversation,
        }


class Image(Struct, frozen=True):
    mime_type: str
    data: str  # base64

    @property
    def url(self) -> str:
        return f"data:{self.mime_type};base64,{self.data}"


class ToolRequest(Struct, omit_defaults=True):
    """A call as the model wrote it. Where its arguments were no JSON object, `malformed` holds their text."""

    id: str
    name: str
    arguments: Json
    malformed: str | None = None
    extras: Json = {}


class User(Struct, tag="user", omit_defaults=True):
    """A question, or with `repair` the host's request to mend the answer to one."""

    text: str
    images: list[Image] = []
    repair: bool = False


class Assistant(Struct, tag="assistant", omit_defaults=True):
    """A model's reply. `extras` are the provider's own fields, which only `source` may be sent again."""

    text: str = ""
    requests: list[ToolRequest] = []
    source: str = ""
    extras: Json = {}
    usage: Usage = Usage()
    cut_off: bool = False


class Sending(Struct, tag="sending"):
    """Written just before a call leaves. With no `Reply` after it, the call's outcome is unknown."""

    request_id: str
    call: Call

    def cut_off(self) -> Call:
        """The call as it stands if no reply ever comes."""
        return structs.replace(self.call, error=self.call.interruption)


class Reply(Struct, tag="reply", omit_defaults=True):
    """The end of one request: a server's `call`, or the `text` of one of the host's own tools."""

    request_id: str
    call: Call | None = None
    text: str = ""
    loaded: list[str] = []


class Compacted(Struct, tag="compacted"):
    """From here on the model gets `summary` in place of the steps before `start`, and no results before `cleared`."""

    summary: str = ""
    start: int = 0
    cleared: int = 0


Step = User | Assistant | Sending | Reply | Compacted


class ToolOutput(Struct):
    """A `Reply` as the model gets it."""

    request_id: str
    text: str
    images: list[Image] = []


Message = User | Assistant | ToolOutput


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def result_blocks(result: Json) -> list[Json]:
    """A result's content, holding its data once: structured content counts only where there is no text."""
    blocks: list[Json] = result.get("content", [])
    structured = result.get("structuredContent")
    if structured is None or any(block.get("text") for block in blocks):
        return blocks
    return [text_block(dumps(structured)), *(block for block in blocks if block["type"] != "text")]


def block_data(block: Json) -> tuple[str, str] | None:
    """The media type and base64 data of a binary block."""
    body = block.get("resource", block)
    data = body.get("blob") if block["type"] == "resource" else body.get("data")
    return None if data is None else (body.get("mimeType", "application/octet-stream"), data)


def block_text(block: Json) -> str:
    if binary := block_data(block):
        return f"[{binary[0]}, {len(binary[1]) * 3 // 4:,} bytes]"
    if block["type"] == "resource_link":
        return f"[resource {block['name']}: {block['uri']}] {block.get('description', '')}".rstrip()
    return str(block.get("resource", block).get("text", ""))


def block_images(blocks: list[Json]) -> list[Image]:
    """The images among `blocks`, in the formats that model APIs take."""
    return [Image(*binary) for block in blocks if (binary := block_data(block)) and binary[0] in IMAGE_TYPES]

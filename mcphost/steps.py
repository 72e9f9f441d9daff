"""The steps of a conversation, as plain data."""

from msgspec import Struct, structs

from mcphost.answers import Usage
from mcphost.content import Image
from mcphost.data import Json
from mcphost.tools import Call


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
    """Written just before a call leaves. With no `ToolResult` after it, the call's outcome is unknown."""

    request_id: str
    call: Call

    def cut_off(self) -> Call:
        """The call as it stands if no reply ever comes."""
        return structs.replace(self.call, error=self.call.interruption)


class ToolResult(Struct, tag="reply", omit_defaults=True):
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


Step = User | Assistant | Sending | ToolResult | Compacted


class ToolOutput(Struct):
    """A `ToolResult` as the model gets it."""

    request_id: str
    text: str
    images: list[Image] = []


Message = User | Assistant | ToolOutput

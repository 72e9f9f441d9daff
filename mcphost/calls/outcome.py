"""What a server's answer, or the lack of one, makes of a call that was sent."""

from collections.abc import Awaitable

from msgspec import structs

from mcphost.calls.scope import Scope
from mcphost.content import text_block
from mcphost.data import Json
from mcphost.errors import Failure, NotSentError, OutcomeUnknownError, RateLimitError, ServerError, UnavailableError
from mcphost.events import Notice
from mcphost.schema.validation import problems
from mcphost.secrets import redact
from mcphost.tools import Call, Tool


async def ended_call(sent: Call, tool: Tool | None, answer: Awaitable[Json], scope: Scope) -> Call:
    try:
        result = await answer
    except ServerError as error:
        result = {"content": [text_block(str(error))], "isError": True}
    except OutcomeUnknownError as error:
        cause, line_break, last_words = str(error).partition("\n")
        message = f"{cause} {sent.label} may or may not have run.{line_break}{last_words}"
        return structs.replace(sent, error=Failure("unknown", message))
    except (RateLimitError, NotSentError):
        raise  # the call has not ended
    except UnavailableError as error:
        return structs.replace(sent, outcome="not_run", error=error.failure)
    kept = {"content": result["content"], "isError": bool(result.get("isError"))}
    if "structuredContent" in result:
        kept["structuredContent"] = result["structuredContent"]
    if kept["isError"]:
        return structs.replace(sent, outcome="error", result=kept)
    if tool:
        _check_output(tool, kept, scope)
    return structs.replace(sent, outcome="ok", result=kept)


def _check_output(tool: Tool, result: Json, scope: Scope) -> None:
    promised = tool.definition.get("outputSchema")
    if not promised:
        return
    wrong = problems(promised, result.get("structuredContent"))
    if wrong:
        scope.emit(Notice(redact(f"{tool.label} ran, but its result does not match its output schema: {wrong}.")))

"""The body of a request: the prompt, its cache marks, and the user's own fields."""

from mcphost.content import text_block
from mcphost.data import Json
from mcphost.models.backend import Request
from mcphost.models.messages import history
from mcphost.models.messages.formats import output_format
from mcphost.models.providers import FIVE_MINUTE_MARK
from mcphost.models.reply_length import held_to
from mcphost.models.wire import with_cache_mark


def build(request: Request, messages: list[Json], settings: Json, max_tokens: int) -> Json:
    """`messages` are the request's own, as written. `settings` are the provider's `request`. They win."""
    settings = held_to(request.max_tokens, settings)
    # Passed on, this would be a fifth mark. So it says how long our own four last.
    mark = settings.pop("cache_control", FIVE_MINUTE_MARK)
    body = _prompt(request, messages)
    _mark_for_cache(body, mark)
    body["max_tokens"] = max_tokens
    body |= settings
    if _cannot_think_on_a_budget(body, request):
        del body["thinking"]
    if request.schema and not _schema_would_hinder_calls(body):
        _ask_for_format(body, request.schema)
    return body


def _prompt(request: Request, messages: list[Json]) -> Json:
    prompt: Json = {}
    if request.tools:
        prompt["tools"] = [_tool(tool) for tool in request.tools]
    if request.system.strip():
        prompt["system"] = [text_block(request.system)]
    prompt["messages"] = messages
    return prompt


def _tool(tool: Json) -> Json:
    written = {"name": tool["name"]}
    if tool.get("description"):
        written["description"] = tool["description"]
    written["input_schema"] = tool["parameters"]
    return written


def _mark_for_cache(prompt: Json, mark: Json) -> None:
    """Four marks, which is the most that the API takes.

    From each mark it looks only 20 blocks back for what it has cached, and one round of calls may add more. So the
    place where the previous request ended has a mark too.
    """
    for part in ("tools", "system"):
        if part in prompt:
            prompt[part] = with_cache_mark(prompt[part], mark)
    messages = prompt["messages"]
    for position in (len(messages) - 1, _end_of_previous_request(messages)):
        if position is not None:
            message = messages[position]
            messages[position] = message | {"content": with_cache_mark(message["content"], mark)}


def _end_of_previous_request(messages: list[Json]) -> int | None:
    """The position of the user's last message before the latest reply."""
    reply_seen = False
    for position in reversed(range(len(messages))):
        if messages[position]["role"] == "assistant":
            reply_seen = True
        elif reply_seen:
            return position
    return None


def _thinking(body: Json) -> Json:
    """Whatever else the user's settings hold there is for the API to refuse."""
    thinking = body.get("thinking")
    if isinstance(thinking, dict):
        return thinking
    return {}


def _cannot_think_on_a_budget(body: Json, request: Request) -> bool:
    """A budget must be below `max_tokens`, and cannot begin in the middle of a tool loop. Adaptive thinking can."""
    budget = _thinking(body).get("budget_tokens")
    if not isinstance(budget, int):
        return False
    if request.max_tokens and request.max_tokens <= budget:
        return True
    return history.continues_without_thinking(body["messages"])


def _schema_would_hinder_calls(body: Json) -> bool:
    """Anthropic warns that with thinking turned off, a model that is held to JSON may skip a call that it needs."""
    return "tools" in body and _thinking(body).get("type") == "disabled"


def _ask_for_format(body: Json, schema: Json) -> None:
    wanted = output_format(schema)
    configured = body.get("output_config", {})
    if wanted and isinstance(configured, dict):
        body["output_config"] = {"format": wanted} | configured

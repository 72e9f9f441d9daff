"""The messages of tasks, which the SDK lacks. Those of the 2025-11-25 protocol get the extension's field names."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NoReturn

import mcp_types as types
from mcp.client import Client
from mcp.client.extension import ClaimContext, ClientExtension, ResultClaim
from pydantic import AliasChoices, BaseModel, Field, RootModel

from mcphost.data import Json
from mcphost.servers.repair import repair


class TaskCreatedError(Exception):
    """Takes a task out of the SDK's `call_tool`, which would otherwise wait for it before its id could be saved."""

    def __init__(self, task_id: str) -> None:
        self.task_id = task_id


class _Created(types.Result):
    result_type: Literal["task"]
    task_id: str


class _Request(types.Request[dict[str, Any], str]):
    name_param = "taskId"  # so that a load balancer finds the instance that holds the task


class _LegacyCreated(BaseModel):
    id: str = Field(alias="taskId")


class _State(BaseModel):
    """Only what is used, so that a slip in the rest cannot cost a result."""

    status: Literal["working", "input_required", "completed", "failed", "cancelled"]
    message: str | None = Field(None, alias="statusMessage")
    interval: float | None = Field(
        None, validation_alias=AliasChoices("pollIntervalMs", "pollInterval"), serialization_alias="pollIntervalMs"
    )
    questions: types.InputRequests | None = Field(None, alias="inputRequests")
    error: types.ErrorData | None = None


class TasksExtension(ClientExtension):
    identifier = "io.modelcontextprotocol/tasks"

    def claims(self) -> Sequence[ResultClaim[Any]]:
        return [ResultClaim(result_type="task", model=_Created, resolve=_hand_over)]


async def _hand_over(created: _Created, context: ClaimContext) -> NoReturn:
    raise TaskCreatedError(created.task_id)


async def call_as_legacy_task(client: Client, params: Json) -> types.CallToolResult:
    """Raises TaskCreatedError, unless the server answers at once after all."""
    request = types.CallToolRequest(params=types.CallToolRequestParams.model_validate(params))
    answer = await _send(client, request)
    if "task" in answer:
        raise TaskCreatedError(_LegacyCreated.model_validate(answer["task"]).id)
    return types.CallToolResult.model_validate(answer)


async def request_about_task(client: Client, method: str, params: Json, warn: Callable[[str], None]) -> Json:
    def checked_result(result: Any) -> Json:
        if isinstance(result, dict):
            result = repair("tools/call", client.protocol_version, result, warn)
        return plain(types.CallToolResult.model_validate(result))

    answer = await _send(client, _Request(method=method, params=params))
    if method == "tasks/result":
        return checked_result(answer)
    if method != "tasks/get":
        return {}
    state = plain(_State.model_validate(answer))
    if answer.get("result") is not None:
        state["result"] = checked_result(answer["result"])
    return state


async def _send(client: Client, request: types.Request[Any, Any]) -> Json:
    answer = await client.session.send_request(request, RootModel[dict[str, Any]])
    return answer.root


def plain(model: BaseModel) -> Json:
    return model.model_dump(by_alias=True, mode="json", exclude_none=True)

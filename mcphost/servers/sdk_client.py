"""One client of the SDK, opened and closed by one task, as its cancel scopes require."""

import asyncio
import dataclasses
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import mcp_types as types
from mcp.client import Client, MCPMessage, SendNext
from mcp.client.subscriptions import SubscriptionLost
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, LATEST_MODERN_VERSION
from pydantic import BaseModel, ValidationError

from mcphost import __version__
from mcphost.config.launch import Launch
from mcphost.data import Json, as_text
from mcphost.errors import ServerError
from mcphost.servers.connection import NEED_A_PERSON, Callbacks, Progress, ServerInfo
from mcphost.servers.input_rounds import InputRounds, current_rounds
from mcphost.servers.logs import ServerLog
from mcphost.servers.repair import first_fault, repair
from mcphost.servers.sdk_tasks import TaskCreatedError, TasksExtension, call_as_legacy_task, plain, request_about_task

# The SDK waits 10 s. A modern server that is slower than this still ends up modern: it refuses `initialize`.
_PROBE_SECONDS = 1.2
_LIST_CHANGES = (
    types.ToolListChangedNotification,
    types.ResourceListChangedNotification,
    types.PromptListChangedNotification,
)
_MAX_WARNINGS = 100
_GOODBYE_SECONDS = 2
_LONGEST_RETRY_PAUSE = 60
_DECLINED = -1  # the code that the spec's example gives for a refused sampling request


async def _cancel(task: asyncio.Task[None]) -> None:
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)


class SdkClient:
    """Raises the SDK's own errors. A subclass knows its transport, and turns them into mcphost's."""

    info: ServerInfo  # known once `open` has returned

    def __init__(self, launch: Launch, callbacks: Callbacks, log: ServerLog) -> None:
        self.launch = launch
        self.log = log
        self._callbacks = callbacks
        self._probed = False
        self._probe_went_unanswered = False
        self._warned: set[str] = set()
        self._owner: asyncio.Task[None] | None = None
        loop = asyncio.get_running_loop()
        self._opened: asyncio.Future[None] = loop.create_future()
        self._ending: asyncio.Future[str] = loop.create_future()

    @property
    def ended(self) -> str | None:
        if not self._ending.done():
            return None
        return self._ending.result()

    def end(self, reason: str) -> None:
        if not self._ending.done():
            self._ending.set_result(reason)

    def when_ended(self, callback: Callable[[], object]) -> None:
        self._ending.add_done_callback(lambda _: callback())

    def warn(self, text: str) -> None:
        if text not in self._warned and len(self._warned) < _MAX_WARNINGS:
            self._warned.add(text)
            self._callbacks.warn(f"Server '{self.launch.name}' {text}.")

    async def open(self, target: Any, transport: str, *, legacy: bool) -> None:
        self._owner = asyncio.create_task(self._hold_open(self._new_client(target, legacy), transport))
        outcomes: list[asyncio.Future[Any]] = [self._opened, self._owner, self._ending]
        await asyncio.wait(outcomes, return_when=asyncio.FIRST_COMPLETED)
        if self._opened.done():
            return
        if self._owner.done():
            self._owner.result()  # raises what went wrong
        raise MCPError(types.CONNECTION_CLOSED, "the connection closed")

    async def close(self, *, unchanged: bool = False) -> None:
        self.end("was closed")
        if not self._owner:
            return
        # An open session gets a moment to say goodbye. One that is still opening has nothing to say.
        patience = 0
        if self._opened.done():
            patience = _GOODBYE_SECONDS
        await asyncio.wait([self._owner], timeout=patience)
        await _cancel(self._owner)

    async def send(self, method: str, params: Json, on_progress: Progress | None) -> Json:
        if method.startswith("tasks/"):
            return await self._send_about_task(method, params)
        token = current_rounds.set(InputRounds())
        try:
            return await self._send(method, params, on_progress)
        except TaskCreatedError as created:
            return {"taskId": created.task_id}
        finally:
            current_rounds.reset(token)

    async def _send_about_task(self, method: str, params: Json) -> Json:
        try:
            return await request_about_task(self._client, method, params, self.warn)
        except ValidationError as error:  # asking again would not help, as it does after other unclear ends
            problem = f"Server '{self.launch.name}' sent an answer that cannot be read"
            raise ServerError(f"{problem}: {first_fault(error)}.") from error

    async def _send(self, method: str, params: Json, on_progress: Progress | None) -> Json:
        async def report(progress: float, total: float | None, message: str | None) -> None:
            if on_progress:
                on_progress(progress, total, message)

        client = self._client
        result: BaseModel
        match method:
            case "tools/call" if "task" in params:
                result = await call_as_legacy_task(client, params)
            case "tools/call":
                result = await client.call_tool(params["name"], params["arguments"], progress_callback=report)
            case "resources/read":
                result = await client.read_resource(params["uri"])
            case "prompts/get":
                result = await client.get_prompt(params["name"], params["arguments"])
            case "completion/complete":
                wanted = types.CompleteRequestParams.model_validate(params)
                result = await client.complete(wanted.ref, params["argument"], params["context"]["arguments"])
            case _:
                lists = {
                    "tools/list": client.list_tools,
                    "resources/list": client.list_resources,
                    "resources/templates/list": client.list_resource_templates,
                    "prompts/list": client.list_prompts,
                }
                result = await lists[method](cursor=params.get("cursor"))
        return plain(result)

    def _new_client(self, target: Any, legacy: bool) -> Client:
        mode = "auto"
        if legacy:
            mode = "legacy"
        list_roots = None
        if self.launch.settings.roots:
            list_roots = self._on_roots
        return Client(
            target,
            mode=mode,
            client_info=types.Implementation(name="mcphost", version=__version__),
            middleware=[self._declare, self._tolerate],
            extensions=[TasksExtension()],
            input_required_max_rounds=sys.maxsize,  # InputRounds counts them
            cache=None,
            validate_tool_results=False,  # the SDK would drop a result that misses its schema, though the tool ran
            log_level="info",
            logging_callback=self._on_log,
            message_handler=self._on_message,
            elicitation_callback=self._on_elicit,
            sampling_callback=self._on_sample,
            list_roots_callback=list_roots,
        )

    async def _hold_open(self, client: Client, transport: str) -> None:
        try:
            async with client:
                self._client = client
                self.info = ServerInfo(
                    transport=transport,
                    protocol=client.protocol_version,
                    legacy=client.protocol_version in HANDSHAKE_PROTOCOL_VERSIONS,
                    capabilities=plain(client.server_capabilities),
                    instructions=client.instructions,
                )
                listener = asyncio.create_task(self._follow_list_changes())
                self._opened.set_result(None)
                try:
                    await asyncio.shield(self._ending)
                finally:
                    await _cancel(listener)
        finally:
            if self._opened.done():
                self.end("dropped the connection")

    async def _follow_list_changes(self) -> None:
        """A modern server tells of list changes only on a stream that the client opens."""
        tools = self._announces_changes("tools")
        resources = self._announces_changes("resources")
        prompts = self._announces_changes("prompts")
        if self.info.legacy or not (tools or resources or prompts):
            return
        pause = 1
        interrupted = False
        while True:
            with suppress(MCPError, SubscriptionLost, ValidationError):
                async with self._client.listen(
                    tools_list_changed=tools, resources_list_changed=resources, prompts_list_changed=prompts
                ) as changes:
                    if interrupted:
                        self._callbacks.lists_changed()  # nothing is replayed after a gap
                    async for _ in changes:
                        self._callbacks.lists_changed()
            interrupted = True
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_RETRY_PAUSE)

    def _announces_changes(self, capability: str) -> bool:
        return bool(self.info.capabilities.get(capability, {}).get("listChanged"))

    async def _declare(self, message: MCPMessage[Any], call_next: SendNext) -> Json:
        """With nobody to ask, a server should know, since it may have another way."""
        if message.method == "initialize":
            params = {**message.params, "capabilities": self._on_offer(message.params["capabilities"])}
            message = dataclasses.replace(message, params=params)
        elif types.CLIENT_CAPABILITIES_META_KEY in message.meta:
            on_offer = self._on_offer(message.meta[types.CLIENT_CAPABILITIES_META_KEY])
            message = message.with_meta({types.CLIENT_CAPABILITIES_META_KEY: on_offer})
        return await call_next(message)

    def _on_offer(self, capabilities: Mapping[str, Any]) -> Json:
        missing = set(NEED_A_PERSON).difference(self._callbacks.capabilities())
        return {name: value for name, value in capabilities.items() if name not in missing}

    async def _tolerate(self, message: MCPMessage[Any], call_next: SendNext) -> Json:
        if message.method == "server/discover":
            return await self._probe(message, call_next)
        if message.method == "initialize":
            result = await self._shake_hands(message, call_next)
        else:
            result = await call_next(message)
        rounds = current_rounds.get(None)
        if rounds and result.get("resultType") == "input_required":
            await rounds.before_next(result)
        return repair(message.method, message.context.protocol_version, result, self.warn)

    async def _probe(self, message: MCPMessage[Any], call_next: SendNext) -> Json:
        """Only the first probe is cut short, and not while a login may happen inside it."""
        seconds = None
        if not self._probed and not self._callbacks.browse:
            seconds = _PROBE_SECONDS
        self._probed = True
        try:
            async with asyncio.timeout(seconds):
                result = await call_next(message)
        except TimeoutError:
            self._probe_went_unanswered = True
            raise MCPError(types.REQUEST_TIMEOUT, "no answer to the discovery probe") from None
        return {"ttlMs": 0, "cacheScope": "private"} | result

    async def _shake_hands(self, message: MCPMessage[Any], call_next: SendNext) -> Json:
        """A server that was too slow for the probe and then refuses this may be modern, whatever its error says."""
        try:
            return await call_next(message)
        except ConnectionClosedError:
            raise
        except MCPError as error:
            if not self._probe_went_unanswered or error.code == types.UNSUPPORTED_PROTOCOL_VERSION:
                raise
            self._probe_went_unanswered = False
            # The one error after which the SDK probes again.
            versions = {"supported": [LATEST_MODERN_VERSION], "requested": message.params["protocolVersion"]}
            raise MCPError(types.UNSUPPORTED_PROTOCOL_VERSION, error.message, versions) from error

    async def _on_log(self, params: types.LoggingMessageNotificationParams) -> None:
        self.log.write(f"{params.level}: {as_text(params.data)}")

    async def _on_message(self, message: Any) -> None:
        if isinstance(message, _LIST_CHANGES):
            self._callbacks.lists_changed()

    async def _on_elicit(self, context: Any, params: types.ElicitRequestParams) -> types.ElicitResult:
        rounds = current_rounds.get(None)
        if rounds and params.mode == "url" and not self.info.legacy:
            return await self._have_page_opened(params, rounds)
        return await self._elicit(params)

    async def _have_page_opened(self, params: types.ElicitRequestURLParams, rounds: InputRounds) -> types.ElicitResult:
        """A server asks for the same page until the person is through with it."""
        if params.url in rounds.pages_opened:
            return types.ElicitResult(action="accept")
        result = await self._elicit(params)
        if result.action == "accept":
            rounds.pages_opened.append(params.url)
        return result

    async def _elicit(self, params: types.ElicitRequestParams) -> types.ElicitResult:
        answer = await self._callbacks.respond("elicitation/create", plain(params))
        return types.ElicitResult.model_validate(answer or {"action": "decline"})

    async def _on_sample(
        self, context: Any, params: types.CreateMessageRequestParams
    ) -> types.CreateMessageResult | types.ErrorData:
        answer = await self._callbacks.respond("sampling/createMessage", plain(params))
        if answer:
            return types.CreateMessageResult.model_validate(answer)
        return types.ErrorData(code=_DECLINED, message="The user declined the sampling request")

    async def _on_roots(self, context: Any) -> types.ListRootsResult:
        return types.ListRootsResult.model_validate({"roots": [{"uri": uri} for uri in self.launch.settings.roots]})

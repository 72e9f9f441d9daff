"""Waiting for a call that its server runs as a task. Asking about one is harmless, so it outlives a connection."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from msgspec import Struct

from mcphost.awake import wait_at_most
from mcphost.data import Json
from mcphost.errors import LoginError, McphostError, OutcomeUnknownError, RateLimitError, ServerError, UnavailableError
from mcphost.servers.clock import Clock
from mcphost.servers.connection import Callbacks, Connection, Progress
from mcphost.servers.rate_limit import Patience, RateLimit
from mcphost.servers.refusals import describe_refusal

# In seconds:
_FIRST_PAUSE = 0.05
_USUAL_INTERVAL = 1.0
_LONGEST_RETRY_PAUSE = 15.0
_ANSWER_PATIENCE = 60.0
_CANCEL_PATIENCE = 3.0

_MAX_REFUSALS = 3  # one may be a hiccup of the server's store


class _LimitedTooLongError(OutcomeUnknownError):
    """Unlike a lost connection, this is not tried again."""


class Link(Struct, frozen=True, kw_only=True):
    """What a server lends to each of its tasks."""

    server: str
    connect: Callable[[], Awaitable[Connection]]
    stopped: asyncio.Event  # set once the server is stopped on purpose, and so must not be started again
    clock: Clock
    rate_limit: RateLimit
    callbacks: Callbacks
    roots: list[str]


class Task:
    def __init__(self, id: str, link: Link, progress: Progress) -> None:
        self._id = id
        self._link = link
        self._progress = progress
        self._server = f"Server '{link.server}'"
        self._is_legacy = False
        self._news: list[str] = []
        self._answered: set[str] = set()
        self._out_of_reach: str | None = None  # why, if the last request got no answer

    async def result(self, before_waiting: Callable[[], Awaitable[None]] | None = None) -> Json:
        """Raises ServerError if the task failed, and otherwise only OutcomeUnknownError. Cancelling cancels it."""
        clock = self._link.clock
        began = clock.now()
        try:
            if before_waiting:
                await before_waiting()
            async with clock.running() as extend:
                return await self._follow(extend)
        except asyncio.CancelledError:
            self._link.callbacks.warn(await self._cancel())
            raise
        except TimeoutError:
            waited = round(clock.now() - began, 1)
            if self._out_of_reach:
                raise OutcomeUnknownError(f"Gave up on a task after {waited:g} s. {self._out_of_reach}") from None
            message = f"A task timed out after {waited:g} s. {await self._cancel()}"
            raise OutcomeUnknownError(f"{message} If it needs longer, raise its `timeout`.") from None

    async def _follow(self, extend: Callable[[], None]) -> Json:
        pause = _FIRST_PAUSE
        while True:
            state = await self._ask("tasks/get")
            status = state["status"]
            if status == "cancelled":
                raise OutcomeUnknownError(f"{self._server} says that the task was cancelled.{_last_words(state)}")
            if self._is_legacy and status != "working":
                return await self._legacy_result(state)
            if status in ("completed", "failed"):
                return self._outcome(state)
            if self._show_news(state):
                extend()
            if await self._answer_questions(state.get("inputRequests", {})):
                pause = _FIRST_PAUSE
            await self._sleep(pause)
            # Servers name intervals of seconds even for tasks that take none, so the first looks come sooner.
            pause = min(2 * pause, self._interval(state))

    def _interval(self, state: Json) -> float:
        asked_for: float = state.get("pollIntervalMs", 0) / 1000 or _USUAL_INTERVAL
        in_time_to_see_progress = self._link.clock.timeout / 2
        return max(_FIRST_PAUSE, min(asked_for, in_time_to_see_progress))

    def _show_news(self, state: Json) -> bool:
        news = state.get("statusMessage") or state["status"].replace("_", " ")
        if self._news[-1:] == [news]:
            return False
        self._news.append(news)
        self._progress(len(self._news), None, news)
        return True

    def _outcome(self, state: Json) -> Json:
        if state["status"] == "failed":
            raise self._failure(state)
        if "result" not in state:
            raise OutcomeUnknownError(f"{self._server} says that the task is complete, but gave no result.")
        result: Json = state["result"]
        return result

    def _failure(self, state: Json) -> ServerError:
        error = state.get("error")
        if not error:
            return ServerError(f"{self._server} says that the task failed.{_last_words(state)}")
        return ServerError(describe_refusal(self._link.server, error["code"], error["message"], error.get("data")))

    async def _legacy_result(self, state: Json) -> Json:
        """The older protocol has a request of its own for this, during which the server asks its questions."""
        try:
            return await self._insist("tasks/result", {}, patience=None)
        except ServerError as error:
            if state["status"] == "completed":
                raise OutcomeUnknownError(f"The task's result could not be fetched. {error}") from error
            raise ServerError(f"{error}{_last_words(state)}") from error

    async def _answer_questions(self, questions: Json) -> bool:
        """Whether any was new. A server may go on listing one that has been answered."""
        answers = {}
        for key, question in questions.items():
            if key not in self._answered:
                answers[key] = await self._answer(question["method"], question.get("params", {}))
        if not answers:
            return False
        await self._ask("tasks/update", inputResponses=answers)
        self._answered.update(answers)
        return True

    async def _answer(self, method: str, params: Json) -> Json:
        if method == "roots/list":
            return {"roots": [{"uri": uri} for uri in self._link.roots]}
        answer = await self._link.callbacks.respond(method, params)
        if answer:
            return answer
        if method == "elicitation/create":
            return {"action": "decline"}
        # The protocol has no way to decline sampling, so the task would wait for ever.
        raise OutcomeUnknownError(f"A task needed the model, which was declined. {await self._cancel()}")

    async def _ask(self, method: str, **more: Json) -> Json:
        refusals = 0
        while True:
            try:
                return await self._insist(method, more, _ANSWER_PATIENCE)
            except ServerError as error:
                refusals += 1
                if refusals == _MAX_REFUSALS:
                    raise OutcomeUnknownError(f"The task's result could not be fetched. {error}") from error
            await self._sleep(refusals * 4 * _FIRST_PAUSE)

    async def _insist(self, method: str, more: Json, patience: float | None) -> Json:
        """Connects again as often as it takes. The call's timeout puts an end to that."""
        pause = 4 * _FIRST_PAUSE
        while not self._link.stopped.is_set():
            try:
                answer = await self._send_between_pauses(method, more, patience)
            except LoginError as error:
                raise OutcomeUnknownError(f"The task's result could not be fetched. {error}") from error
            except _LimitedTooLongError:
                raise
            except (UnavailableError, OutcomeUnknownError) as error:
                self._out_of_reach = str(error)
            except TimeoutError:
                self._out_of_reach = f"{self._server} does not answer."
            else:
                self._out_of_reach = None
                return answer
            self._progress(len(self._news), None, "reconnecting")
            await self._sleep(pause)
            pause = min(2 * pause, _LONGEST_RETRY_PAUSE)
        raise OutcomeUnknownError(f"{self._server} was stopped before its task ended.")

    async def _send_between_pauses(self, method: str, more: Json, patience: float | None) -> Json:
        rate_limit = self._link.rate_limit
        refusals = Patience()
        while True:
            if rate_limit.pace.is_resting:
                with self._link.clock.paused():
                    await rate_limit.wait(self._link.stopped)
            try:
                answer = await self._send(method, more, patience)
            except RateLimitError as refusal:
                self._pause(refusal, refusals)
            else:
                rate_limit.note_answer()
                return answer

    def _pause(self, refusal: RateLimitError, refusals: Patience) -> None:
        try:
            self._link.rate_limit.pause(refusal, refusals)
        except UnavailableError as error:
            raise _LimitedTooLongError(f"The task's result could not be fetched. {error}") from error

    async def _send(self, method: str, more: Json, patience: float | None) -> Json:
        connection = await self._link.connect()
        self._is_legacy = connection.info.legacy
        async with asyncio.timeout(patience):
            return await connection.request(method, {"taskId": self._id, **more})

    async def _cancel(self) -> str:
        """Returns a sentence that says how it went."""
        if not self._link.stopped.is_set():
            with suppress(McphostError, TimeoutError):
                async with asyncio.timeout(_CANCEL_PATIENCE):
                    await self._send("tasks/cancel", {}, patience=None)
                return f"{self._server} was told to cancel the task."
        return f"{self._server} could not be told to cancel the task, so it may still be running."

    async def _sleep(self, seconds: float) -> None:
        await wait_at_most(self._link.stopped, seconds)


def _last_words(state: Json) -> str:
    """Ready to follow a sentence."""
    if state.get("statusMessage"):
        return f" It said: {state['statusMessage']}"
    return ""

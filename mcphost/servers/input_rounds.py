"""A modern server that needs input ends the request, and the SDK sends it again with the answers."""

import asyncio
from contextvars import ContextVar

from mcp.client import InputRequiredRoundsExceededError

from mcphost.data import Json

_MAX_QUESTIONS = 10
_WAITING_PAUSE = 1.0  # seconds


class InputRounds:
    """Those of one request. Rounds that ask something are counted. Rounds that only wait end with its timeout."""

    def __init__(self) -> None:
        self.pages_opened: list[str] = []
        self._questions = 0

    async def before_next(self, result: Json) -> None:
        requests = result.get("inputRequests") or {}
        if not isinstance(requests, dict):
            return  # the SDK will say what is wrong with it
        if not all(map(self._is_page_opened, requests.values())):
            self._count_question()
        elif self.pages_opened:
            await asyncio.sleep(_WAITING_PAUSE)  # the person is still busy in the browser

    def _count_question(self) -> None:
        self._questions += 1
        if self._questions > _MAX_QUESTIONS:
            raise InputRequiredRoundsExceededError(_MAX_QUESTIONS)

    def _is_page_opened(self, request: object) -> bool:
        match request:
            case {"method": "elicitation/create", "params": {"mode": "url", "url": url}}:
                return url in self.pages_opened
        return False


current_rounds: ContextVar[InputRounds] = ContextVar("rounds")

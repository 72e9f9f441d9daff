"""What `ask` does: put the question, show the work, and print the answer."""

import sys
from contextlib import ExitStack

from mcphost.answers import Answer
from mcphost.api.asking import Inquiry, TimeLimit, ask
from mcphost.api.chats import Chat
from mcphost.api.client import Client
from mcphost.chat.welcome import explain_no_model
from mcphost.cli.exit_codes import exit_code
from mcphost.cli.last_event import LastEvent
from mcphost.cli.running import script_screen
from mcphost.data import dumps
from mcphost.errors import Failure
from mcphost.events import TurnEnded
from mcphost.terminal.plain import note, out, out_json


class Answering:
    def __init__(self, *, verbose: bool, as_json: bool) -> None:
        self.screen = script_screen(verbose=verbose)
        self._as_json = as_json
        self._has_schema = False
        is_watched = sys.stderr.isatty() and sys.stdout.isatty()
        self._is_streamed = is_watched and not as_json
        self._end = LastEvent(TurnEnded)

    async def ask(self, client: Client, chat: Chat, inquiry: Inquiry, limit: TimeLimit) -> Answer:
        if not chat.model:
            raise await explain_no_model(client)
        if inquiry.schema is not None:
            self._has_schema = True
            self._is_streamed = False
        with ExitStack() as stack:
            stack.enter_context(chat.events.subscribe(self._end))
            if sys.stderr.isatty():
                stack.enter_context(self.screen.live(answers=self._is_streamed))
                stack.enter_context(self.screen.busy("starting"))
            return await ask(client, chat, inquiry, limit)

    def so_far(self) -> Answer:
        """What there is to report after Ctrl-C."""
        if self._end.event:
            return self._end.event.answer
        return Answer(turn_error=Failure("interrupted", "Interrupted."))

    def print(self, answer: Answer) -> int:
        """Returns the exit code."""
        has_answer = answer.answer is not None
        if self._as_json:
            out_json(answer.as_json())
        elif self._has_schema and (has_answer or not answer.error):  # a schema may allow null
            out(dumps(answer.answer), is_json=True)
        elif answer.answer is not None and not self._is_streamed:
            out(answer.answer)
        if answer.turn_error:  # a call's error was shown when that call ended
            note(f"Error: {answer.turn_error.message}")
        if answer.turn_error and answer.turn_error.kind == "max_cost" and answer.conversation:
            note(f"To go on, ask again with --resume {answer.conversation} and 'Go on.' as the question.")
        return exit_code([answer.error])

"""`!COMMAND`: the user's own shell command, whose output goes with the next message. No model can run one."""

import codecs
import sys

from msgspec import structs

from mcphost import platform
from mcphost.chat.session import Session
from mcphost.errors import UsageError
from mcphost.platform.shell import run_in_shell
from mcphost.secrets import redact
from mcphost.steps import User
from mcphost.text import count, shorten, visible

_KEPT = 20_000  # characters from the start of the output, and as many from its end


class _Output:
    """Shows all of it as it comes, and keeps its two ends."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._start = ""
        self._end = ""
        self._length = 0
        self._open_line = 0  # characters since the last line break

    def add(self, data: bytes) -> None:
        text = self._decoder.decode(data).replace("\r\n", "\n")
        self._length += len(text)
        room = _KEPT - len(self._start)
        self._start += text[:room]
        self._end = (self._end + text[room:])[-_KEPT:]
        self._show(text)

    def _show(self, text: str) -> None:
        sys.stdout.write(visible(text))
        _, line_break, rest = text.rpartition("\n")
        if line_break:
            self._open_line = 0
        self._open_line += len(rest)
        if self._open_line > _KEPT:  # a line is held back until it ends
            self.end_line()

    def end_line(self) -> None:
        if self._open_line:
            sys.stdout.write("\n")
        self._open_line = 0

    @property
    def kept(self) -> str:
        if self._length <= 2 * _KEPT:
            return self._start + self._end
        # At a space or a line break, since half a secret would not be recognised.
        start = "".join(self._start.rsplit(maxsplit=1)[:-1])
        end = "".join(self._end.split(maxsplit=1)[1:])
        left_out = count(self._length - len(start) - len(end), "character")
        return f"{start}\n[… {left_out} left out …]\n{end}"


class Shell:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._reports: list[str] = []
        self._chat = session.chat  # the one that they are for

    async def run(self, command: str) -> None:
        if not command.strip() or "\0" in command:
            raise UsageError("Write: !COMMAND. To begin a message with !, write \\!")
        output = _Output()
        ending = "was interrupted"
        try:
            with self._session.screen.busy(shorten(command, 200)):
                ending = platform.describe_exit(await run_in_shell(command, output.add))
        except OSError as error:
            ending = f"could not be started: {error}"
        finally:
            output.end_line()
            report = f"<shell>\n$ {command}\n{output.kept.rstrip()}\n[The user's command {ending}.]\n</shell>"
            self._unsent().append(redact(report))
            self._session.say(f"It {ending}. Its output goes with your next message.", "dim")

    async def ask_with_output(self, question: User) -> None:
        reports = self._unsent()
        steps_before = len(self._chat.steps)
        try:
            await self._session.ask(structs.replace(question, text="\n\n".join([question.text, *reports])))
        finally:
            added = self._chat.steps[steps_before:]
            if any(isinstance(step, User) and step.begins_a_turn for step in added):
                reports.clear()

    def _unsent(self) -> list[str]:
        if self._chat is not self._session.chat:
            self._chat = self._session.chat
            self._reports = []
        return self._reports

"""What every command does around its own work: signals, errors, the config and the host."""

import asyncio
import logging
import sys
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from mcphost.api.client import Client
from mcphost.api.exiting import leave_readers_to_their_watchdogs
from mcphost.api.options import Options
from mcphost.awake import AwakeLoop
from mcphost.cli import streams
from mcphost.cli.exit_codes import exit_code
from mcphost.cli.options import Asking, Common
from mcphost.cli.signals import Signals
from mcphost.data import Json
from mcphost.errors import Failure, McphostError
from mcphost.secrets import redact
from mcphost.terminal.plain import note, out_json
from mcphost.terminal.screen import Screen


class _Log(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(f"{record.name}: {self.format(record)}")


def run(work: Callable[[], Awaitable[int | None]], common: Common, *, as_json: bool) -> int:
    """Run a command to its exit code. A server that is still running after that is left to its watchdog."""
    handler: logging.Handler = logging.NullHandler()
    if common.verbose:
        handler = _Log()
    logging.basicConfig(handlers=[handler], format="%(message)s")

    async def guarded() -> int:
        signals.listen()
        leave_readers_to_their_watchdogs()
        code = await work()
        return code or 0

    loop = AwakeLoop()
    task = loop.create_task(guarded())
    signals = Signals(task)
    try:
        return loop.run_until_complete(task)
    except asyncio.CancelledError:
        return signals.exit_code
    except Exception as error:  # noqa: BLE001 - the last stop: a user gets a line, and a traceback only by choice
        return _report(error, common, as_json=as_json)


def _report(error: Exception, common: Common, *, as_json: bool) -> int:
    streams.flush_or_discard()
    if isinstance(error, BrokenPipeError):
        return streams.BROKEN_PIPE
    if isinstance(error, OSError) and streams.output_failed():
        return 1  # the reason is given on the way out
    if common.verbose:
        note(traceback.format_exc())
    return fail(_as_failure(error), as_json=as_json)


def _as_failure(error: Exception) -> Failure:
    if isinstance(error, McphostError):
        return error.failure
    if isinstance(error, OSError):
        cause = str(error.strerror or error)
        if error.filename:
            cause += f" ({error.filename})"
        return Failure("system", f"{cause}. Check the path, its permissions and the free space.")
    if isinstance(error, UnicodeEncodeError):  # the text may be a secret, so it is not shown
        return Failure("usage", "A file name or an environment variable holds bytes that are not UTF-8. Correct it.")
    return Failure("bug", redact(f"This is a bug in mcphost: {error!r}. Run with --verbose for the traceback."))


def fail(failure: Failure, *, as_json: bool = False) -> int:
    if as_json:
        with suppress(OSError):
            out_json({"error": failure})
    streams.flush_or_discard()
    note(f"Error: {failure.message}", unmasked=True)  # a tool's own words stay as they are; ours hold no secret
    return exit_code([failure])


def script_screen(*, verbose: bool) -> Screen:
    """For `ask` and `batch`, which show a call only if it is refused, unless asked for more."""
    if verbose:
        return Screen("all")
    return Screen("refused")


@asynccontextmanager
async def opened(
    command: str, common: Common, asking: Asking | None = None, screen: Screen | None = None, *, questions: bool = True
) -> AsyncIterator[Client]:
    asking = asking or Asking(profile="")  # MCPHOST_PROFILE is only for the commands that take --profile
    screen = screen or Screen()
    options = Options(
        config=common.config,
        demo=common.demo,
        profile=asking.profile,
        model=asking.model,
        system=asking.system,
        max_steps=asking.max_steps,
        max_cost=asking.max_cost,
        servers=asking.server or (),
        no_tools=asking.no_tools,
        allow=asking.allow or (),
        deny=asking.deny or (),
        yes=asking.yes,
        require_servers=command != "chat",  # a person sees which server failed, and can go on without it
    )
    answerers = None
    if questions:
        answerers = screen.answerers
    async with Client(options, answerers=answerers, on_event=screen, command=command) as client:
        yield client
        sys.stdout.flush()  # a reader need not wait for the servers to stop


def read_schema(path: str | None) -> Json | None:
    if path is None:
        return None
    from mcphost.api.schemas import read_schema_file

    return read_schema_file(path)

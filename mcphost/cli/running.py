"""What every command does around its own work: signals, errors, the config and the host."""

import asyncio
import logging
import os
import signal
import sys
import threading
import traceback
from collections.abc import AsyncIterator, Coroutine, Iterable
from contextlib import asynccontextmanager, closing
from functools import partial
from typing import Any

from mcphost.api import Client, open_client
from mcphost.cli.options import Asking, Common
from mcphost.config import layers
from mcphost.config.settings import Config
from mcphost.errors import Failure, McphostError, UsageError, worst
from mcphost.store import Store
from mcphost.terminal.plain import note, out_json
from mcphost.terminal.screen import Screen
from mcphost.util import posix
from mcphost.util.data import Json, loads
from mcphost.util.files import read_text
from mcphost.util.secrets import redact

_LAST_CHANCE = 10.0
_BROKEN_PIPE = 128 + signal.SIGPIPE


class _Log(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(f"{record.name}: {self.format(record)}")


def run(work: Coroutine[Any, Any, int | None], common: Common, *, as_json: bool) -> int:
    """Run a command to its exit code. The first signal cancels it; a second kills the servers and leaves at once."""
    logging.basicConfig(handlers=[_Log() if common.verbose else logging.NullHandler()], format="%(message)s")
    signals: list[int] = []

    def leave() -> None:
        posix.kill_all_groups()
        os._exit(128 + signals[0])

    def stop(number: int) -> None:
        signals.append(number)
        if len(signals) > 1:
            leave()
        loop.call_soon_threadsafe(task.cancel)
        threading.Timer(_LAST_CHANCE, leave).start()  # the loop may be blocked on a pipe that nobody reads

    async def guarded() -> int:
        for number in posix.STOP_SIGNALS:
            posix.on_signal(number, partial(stop, number))
        code = await work
        sys.stdout.flush()
        return code or 0

    loop = asyncio.new_event_loop()
    task = loop.create_task(guarded())
    try:
        if any("\ud800" <= char <= "\udfff" for word in sys.argv if not word.isascii() for char in word):
            raise UsageError("The command line holds bytes that are not UTF-8. Pass such text through a file.")
        return loop.run_until_complete(task)
    except asyncio.CancelledError:
        return 128 + signals[0]
    except BrokenPipeError:
        return _BROKEN_PIPE
    except Exception as error:  # noqa: BLE001 - the last stop: a user gets a line, and a traceback only by choice
        if common.verbose:
            note(traceback.format_exc())
        return fail(_as_failure(error), as_json=as_json)
    finally:
        posix.kill_all_groups()


def _as_failure(error: Exception) -> Failure:
    if isinstance(error, McphostError):
        return error.failure
    if isinstance(error, OSError):
        place = f" ({error.filename})" if error.filename else ""
        return Failure(
            "system", f"{error.strerror or error}{place}. Check the path, its permissions and the free space."
        )
    return Failure("bug", redact(f"This is a bug in mcphost: {error!r}. Run with --verbose for the traceback."))


def fail(failure: Failure, *, as_json: bool = False) -> int:
    if as_json:
        out_json({"error": failure})
    note(f"Error: {failure.message}", secrets=True)  # a tool's own words stay as they are; ours hold no secret
    return failure.exit_code


def exit_code(failures: Iterable[Failure]) -> int:
    return worst(failure.exit_code for failure in failures)


def load_config(common: Common, store: Store, *, quiet: bool = False) -> Config:
    config = layers.load(common.config, demo=common.demo, trusts=store.memory.trusts)
    if quiet:
        return config
    if config.untrusted:
        note(layers.untrusted_notice(config.untrusted))
    for text in config.left_out:
        note(text)
    return config


@asynccontextmanager
async def opened(
    command: str,
    common: Common,
    asking: Asking | None = None,
    screen: Screen | None = None,
    config: Config | None = None,
    *,
    questions: bool = True,
) -> AsyncIterator[Client]:
    asking, screen = asking or Asking(), screen or Screen()
    with closing(Store()) as store:
        async with open_client(
            config or load_config(common, store),
            store,
            command,
            model=asking.model,
            system=asking.system,
            max_steps=asking.max_steps,
            allow=asking.allow or (),
            deny=asking.deny or (),
            yes=asking.yes,
            people=screen.people if questions else None,
            emit=screen,
        ) as client:
            screen.client = client
            client.host.keep_only(asking.server or ())
            yield client
            sys.stdout.flush()  # a reader need not wait for the servers to stop


def read_schema(path: str | None) -> Json | None:
    from mcphost.util.schema import schema_fault

    if path is None:
        return None
    try:
        schema = loads(read_text(os.path.expanduser(path)))
    except ValueError as error:
        raise UsageError(f"{path} is not JSON: {error}. --schema takes a file that holds a JSON Schema.") from None
    if fault := schema_fault(schema) if isinstance(schema, dict) else "it is no object":
        raise UsageError(f"{path} is not a JSON Schema that can be used: {fault}.")
    return dict(schema) or {"description": "any JSON value"}
